"""Encodes the cells of a label field as categories."""

from collections.abc import Callable, Sequence

import numpy as np

from priorly.data import cells
from priorly.data.columns import Column, ColumnConversion
from priorly.data.diagnostics import MAX_REPORTED_ROWS, quote_cell
from priorly.data.group_keys import GroupKey, encode_key
from priorly.data.plan import ScanPlan
from priorly.errors import Diagnostic, SourcePosition, SpecError, suggest_choices
from priorly.numerics.arrays import Array

MAX_CATEGORIES = 10_000


def find_missing_categories(plan: ScanPlan, column: Column) -> Array:
    """Return the mask of blank cells. `NA` is blank unless the model declares it a category."""
    is_blank = column.convert_cells(ColumnConversion("blank", ""), "plain") != 0
    declared = tuple(label for label in plan.declared_labels if cells.is_blank(label))
    return (
        is_blank & (column.convert_cells(ColumnConversion("is", "", declared), "plain") == 0)
        if declared
        else is_blank
    )


def encode_categories(
    plan: ScanPlan,
    column: Column,
    row_counts: Array,
    locate: Callable[[str], SourcePosition],
    declared: Sequence[str],
) -> GroupKey:
    """Index each cell into the `declared` categories or, if there are none, the observed ones."""
    ignore_case = plan.data.ignore_case
    observed = encode_key(
        column, row_counts, bool(ignore_case) if declared else ignore_case, locate
    )
    if not declared:
        if len(observed.labels) > MAX_CATEGORIES:
            raise plan.data.fields[plan.field_names[0]].location.build_error(
                f"there are {len(observed.labels):,} categories, and the limit is "
                f"{MAX_CATEGORIES:,}",
                "Check that this is the column of categories.",
            )
        return observed
    get_index = cells.index_labels(declared, ignore_case)
    if unknown := [label for label in observed.labels if get_index(label) is None]:
        raise SpecError(
            *(
                Diagnostic(
                    f"{quote_cell(label)} is not a category",
                    suggest_choices(label, declared),
                    locate(label),
                )
                for label in unknown[:MAX_REPORTED_ROWS]
            )
        )
    category_index = np.array(list(map(get_index, observed.labels)), np.intp)
    return GroupKey(declared, category_index[observed.index])
