"""A Spark DataFrame, reduced on its own cluster."""

from typing import Any
from uuid import uuid4

from pyspark.errors import PySparkException
from pyspark.sql.types import DataType, DecimalType

from priorly.data.columns import Column
from priorly.data.engines.sql.dialects import SPARK
from priorly.data.engines.sql.relation import DOUBLE_DIGITS, SqlColumn, describe_primitive
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.sql_source import SqlSource, get_first_line, rows_to_columns


class SparkSource(SqlSource):
    kind = "spark"
    name = "the Spark frame"
    dialect = SPARK

    def __init__(self, frame: Any, options: SourceOptions):
        self.options = options
        self._session = frame.sparkSession
        self.columns = [
            _describe_column(field.name, f"column{i}", field.dataType)
            for i, field in enumerate(frame.schema)
        ]
        self.sql = f"priorly_{uuid4().hex}"
        frame.toDF(*(f"column{i}" for i in range(len(self.columns)))).createTempView(self.sql)
        options.cleanup.callback(self._session.catalog.dropTempView, self.sql)

    def run_query(self, query: str) -> list[Column]:
        try:
            result = self._session.sql(query)
            return rows_to_columns(result.collect(), len(result.columns))
        except PySparkException as error:
            cause = f"Spark failed: {get_first_line(error)}"
            raise self.options.data.location.build_error(cause) from None


def _describe_column(name: str, x: str, data_type: DataType) -> SqlColumn:
    kind = data_type.simpleString()
    if primitive := describe_primitive(SPARK, name, x, kind):
        return primitive
    if isinstance(data_type, DecimalType):
        # Outside ANSI mode, a cast to STRING may give scientific notation.
        text = f"replace(format_number({x}, {data_type.scale}), ',', '')"
        exact_text = text if data_type.precision > DOUBLE_DIGITS else None
        return SqlColumn(name, f"CAST({x} AS DOUBLE)", "number", exact_text)
    if kind.startswith("string collate"):
        return SqlColumn(name, f"({x} COLLATE UTF8_BINARY)", "text")
    seconds = {
        "date": f"unix_date({x}) * 8.64e4",
        "timestamp": f"unix_micros({x}) / 1e6",
        "timestamp_ntz": f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {x}) / 1e6",
    }
    if kind in seconds:
        return SqlColumn(name, seconds[kind], "time")
    return SqlColumn(name, f"CAST({x} AS STRING)", "text")
