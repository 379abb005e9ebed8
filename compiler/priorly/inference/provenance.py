"""A result's provenance: the inputs to recompute it, without timestamps, paths or passwords."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy

from priorly.data.statistics_table import Reduction, StatisticsTable
from priorly.family.statistics import Statistics
from priorly.result.lazy_columns import LazyMapping
from priorly.result.table import SUBANALYSIS_COLUMNS
from priorly.spec.masking import mask_spec
from priorly.spec.model import Spec


def build_provenance(
    spec: Spec, reductions: Mapping[str | None, Reduction], versions: Mapping[str, str]
) -> LazyMapping:
    """`versions` are the plugins'. `reductions` are keyed by analysis name, or None."""
    return LazyMapping(
        {
            "spec": lambda: mask_spec(spec.text),
            "spec_file": spec.name,
            "versions": lambda: _collect_versions(versions),
            "data": lambda: [
                _serialize_reduction(name, reduction) for name, reduction in reductions.items()
            ],
        }
    )


def _collect_versions(plugins: Mapping[str, str]) -> dict[str, str]:
    return {
        "priorly": version("priorly"),
        **{name: plugins[name] for name in sorted(plugins)},
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        # These are slow to import, and most runs do without them.
        "polars": version("polars"),
        "duckdb": version("duckdb"),
        "sympy": version("sympy"),
    }


def list_plugin_names(versions: Mapping[str, str]) -> list[str]:
    return sorted(versions.keys() - _collect_versions({}).keys())


def _serialize_reduction(analysis: str | None, reduction: Reduction) -> dict[str, Any]:
    return {
        "analysis": analysis,
        "source": reduction.source,
        "notes": reduction.notes,
        "statistics": _serialize_table(reduction.overall),
        "segments": {name: _serialize_table(table) for name, table in reduction.segments.items()},
        "history": {name: _serialize_table(table) for name, table in reduction.history.items()},
    }


def _serialize_table(table: StatisticsTable) -> dict[str, Any]:
    return {
        "groups": np.array(table.groups, dtype=object),
        "labels": table.statistics.labels,
        "columns": table.statistics.columns,
        "rows_skipped": table.rows_skipped,
    }


def deserialize_reduction(saved: Mapping[str, Any]) -> Reduction:
    """Rebuild the statistics from a JSON entry of `provenance.data`."""
    return Reduction(
        _deserialize_table(saved["statistics"]),
        **{kind: _deserialize_tables(saved[kind] or {}) for kind in SUBANALYSIS_COLUMNS},
        source=saved["source"],
        notes=tuple(saved["notes"]),
    )


def _deserialize_tables(saved: Mapping[str, Any]) -> Any:
    return {name: _deserialize_table(table) for name, table in saved.items()}


def _deserialize_table(saved: Mapping[str, Any]) -> StatisticsTable:
    # NumPy reads null as NaN, and "inf" as infinity.
    columns = {name: np.array(values, dtype=float) for name, values in saved["columns"].items()}
    skipped = np.array(saved["rows_skipped"], dtype=float)
    if any(len(column) != len(saved["groups"]) for column in (skipped, *columns.values())):
        raise ValueError("a statistic for each group")
    statistics = Statistics(columns, tuple(map(str, saved["labels"])))
    return StatisticsTable(list(map(str, saved["groups"])), statistics, skipped)
