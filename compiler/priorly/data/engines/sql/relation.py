"""The interface to a table or query in an SQL engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from priorly.data.columns import Column
from priorly.data.diagnostics import Locator, quote_cell
from priorly.data.engines.sql.dialects import Dialect
from priorly.errors import SourcePosition

DOUBLE_DIGITS = 15
"""Decimals with up to this many significant digits convert to distinct doubles."""

type ColumnKind = Literal["text", "number", "decimal", "integer", "boolean", "time"]


@dataclass(frozen=True)
class SqlColumn:
    """SQL for a column. A boolean is 0 or 1, and a time is seconds since 1970.

    A decimal is the text of a number in fixed-point notation, without trailing zeros.
    """

    name: str
    sql: str
    kind: ColumnKind
    exact_text: str | None = None
    """For a number with more digits than a double holds, SQL for its fixed-point text."""
    typed_number: str | None = None
    """For text, SQL for those cells that are stored as numbers, and so have no decimal mark."""

    def as_label(self, dialect: Dialect) -> SqlColumn:
        """Return this column in a form that keeps distinct cells distinct."""
        if (text := self.exact_text) is None:
            return self
        has_point = dialect.matches.format(text, dialect.format_pattern("[.]"))
        stripped = dialect.remove.format(text, dialect.format_pattern("[.]?0*$"))
        sql = f"CASE WHEN {has_point} THEN {stripped} ELSE {text} END"
        return SqlColumn(self.name, sql, "decimal")


def describe_primitive(dialect: Dialect, name: str, x: str, type_name: str) -> SqlColumn | None:
    """Describe a boolean, integer or floating-point column `x`; return None for other types.

    `type_name` is DuckDB's, PostgreSQL's or Spark's name for the type.
    """
    match type_name.lower().removeprefix("u"):  # DuckDB's unsigned integers start with U.
        case "bool" | "boolean":
            return SqlColumn(name, f"CAST({x} AS INTEGER)", "boolean")
        case "tinyint" | "smallint" | "int" | "integer" | "bigint" | "int2" | "int4" | "int8":
            return SqlColumn(name, x, "integer")
        case "float" | "float4":  # 0.1, not 0.10000000149
            return SqlColumn(name, dialect.double.format(dialect.text.format(x)), "number")
        case "double" | "float8":
            return SqlColumn(name, x, "number")
    return None


class Relation(ABC):
    dialect: Dialect
    sql: str
    """What follows FROM."""
    columns: Sequence[SqlColumn]
    name: str
    ordered = False
    """Whether rows come in file order, so that a row number identifies one."""

    @property
    def ignores_empty_rows(self) -> bool:
        """Whether an all-blank row is dropped, rather than read as a missing value."""
        return len(self.columns) > 1

    @abstractmethod
    def run_query(self, query: str) -> list[Column]: ...

    def create_locators(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> list[Locator]:
        """Return a locator for each of `rows`, given as its zero-based index and its cells."""
        return [self._create_locator(row_index, cells) for row_index, cells in rows]

    def _create_locator(self, row_index: int, cells: Mapping[str, Any]) -> Locator:
        cells_text = ", ".join(f"{name} {quote_cell(cell)}" for name, cell in cells.items())
        name = f"{self.name}, row {row_index + 1}" if self.ordered else self.name
        return lambda column: SourcePosition(name, text=f"the row with {cells_text}")
