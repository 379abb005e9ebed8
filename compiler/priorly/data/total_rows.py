"""Detects a row labelled Total, which would count every other row twice."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from priorly.data import cells
from priorly.data.diagnostics import format_yaml_text, quote_cell
from priorly.data.group_keys import GroupKey, LabelArray
from priorly.data.plan import ScanPlan
from priorly.errors import Diagnostic, SourcePosition, SpecError
from priorly.family.statistics import Moments, Statistics, Sums
from priorly.numerics.arrays import Array, Index

MAX_SHORT_TABLE_ROWS = 2_000
"""Up to this many rows, a table may be a summary with totals anywhere in it."""
_TOTAL_LABELS = {*cells.TOTALS, *cells.AMBIGUOUS_TOTALS}
_QUALIFIERS = _TOTAL_LABELS | {
    *("grand", "sub", "net", "for", "of", "the", "general", "général", "geral", "complessivo")
}
_HINTS = sorted(
    word for word in _TOTAL_LABELS if not any(part in word for part in _TOTAL_LABELS - {word})
)
HINT_PATTERN = "|".join(_HINTS)
"""A regex that matches within every total's label, in lower case."""


def select_label_columns(names: Sequence[str]) -> list[str]:
    """Return the text columns of a short table that are checked for total labels."""
    return [name for name in names[:5] if names.count(name) == 1]


def _find_total_labels(key: GroupKey) -> list[int]:
    labels = key.labels
    if isinstance(labels, LabelArray) and labels.values.dtype != object:
        return []
    text = "\n".join(key.unsorted or labels).lower()
    if not any(hint in text for hint in _HINTS):
        return []
    return [i for i, label in enumerate(labels) if cells.may_be_total(label)]


def reject_total_rows(
    plan: ScanPlan,
    keys: Mapping[str, GroupKey],
    aggregate: Callable[[Index, int], tuple[Statistics, Array]],
    locate: Callable[[str, str], SourcePosition],
) -> None:
    """Raise if rows with the label of a total are counted beside other rows."""
    for column, key in keys.items():
        suspects = _find_total_labels(key)
        if not suspects:
            continue
        partition = np.zeros(len(key.labels), np.intp)
        partition[suspects] = np.arange(1, len(suspects) + 1)
        statistics, _ = aggregate(partition[key.index], len(suspects) + 1)
        labels = [key.labels[i] for i in suspects]
        sums, row_counts = _compute_field_sums(plan, statistics), statistics.rows
        # Subtotals match the other rows only when taken together, without a grand total.
        all_suspects = list(range(len(suspects)))
        grand_total = int(np.argmax(sums[0][1:])) if sums else 0
        subtotals = all_suspects[:grand_total] + all_suspects[grand_total + 1 :]
        for subset in filter(None, (*([i] for i in all_suspects), all_suspects, subtotals)):
            label, subset_index = labels[subset[0]], np.add(subset, 1)
            pairs = [(field[subset_index].sum(), field[0]) for field in sums]
            counts = row_counts[subset_index].sum(), row_counts[0]
            if all(counts) and _is_total(label, len(subset), counts, pairs, column in plan.keys):
                cause = f"the row labelled {quote_cell(label)} is taken for the total of the others"
                fix = suggest_exclusion(column, list(filter(is_certain_total, labels)) or [label])
                raise SpecError(Diagnostic(cause, fix, locate(column, label)))


def _is_total(
    label: str,
    label_count: int,
    row_counts: tuple[float, float],
    field_sums: Sequence[tuple[float, float]],
    is_key: bool,
) -> bool:
    """Return whether the rows of `label_count` labels such as `label` are totals of the others.

    Each pair holds a figure for those rows, then for the others. `is_key` is whether the spec
    groups by the labels' column.
    """
    row_count, other_count = row_counts
    is_frequent = row_count > max(other_count / 2, label_count)
    if is_certain_total(label):
        # Frequent rows of ordinary size, in a column that is not used, are a category.
        is_larger = any(a / row_count > 1.5 * b / other_count for a, b in field_sums)
        return is_key or not is_frequent or is_larger
    if is_frequent or not field_sums:
        return False
    matches = [_matches_total(*pair) for pair in field_sums]
    if not cells.has_total_word(label):
        return all(matches)
    return any(matches) or (other_count > 1 and all(a >= b > 0 for a, b in field_sums))


def suggest_exclusion(column: str, labels: Sequence[str]) -> str:
    """Return the fix for summary rows that have these `labels` in `column`."""
    entries = ", ".join(map(format_yaml_text, labels))
    condition = f"{format_yaml_text(column)}: {{not: {f'[{entries}]' if labels[1:] else entries}}}"
    return (
        f"Delete it, or leave it out with `where: {{{condition}}}`. "
        "If it is data, add `summary_rows: false`."
    )


def is_certain_total(label: str) -> bool:
    """Return True for Grand Total or North Total, but False for Total hip replacement."""
    if not cells.has_total_word(label):
        return False
    tokens = re.findall(r"[^\W\d]+", label.lower().partition("(")[0])
    return _QUALIFIERS.issuperset(tokens) or (tokens[-1] in cells.TOTALS and "," not in label)


def _matches_total(total: float, others: float) -> bool:
    """Compare integers exactly, and other sums to 0.1%, since they may be rounded for display."""
    tolerance = 0 if total % 1 == others % 1 == 0 else 1e-3
    return others != 0 and abs(total - others) <= tolerance * abs(others)


def _compute_field_sums(plan: ScanPlan, statistics: Statistics) -> list[Array]:
    """Return the sum by group of each data field that `statistics` determine."""
    field_sums = []
    for statistic in plan.form.statistics:
        if isinstance(statistic, Sums):
            field_sums += [
                statistics.columns[n]
                for n, f in statistic.formulas.items()
                if f in plan.field_names
            ]
        elif isinstance(statistic, Moments) and statistic.weight in plan.field_names:
            field_sums.append(statistics.columns[statistic.names[0]])
        elif isinstance(statistic, Moments) and statistic.formula in plan.field_names:
            weights, means = (statistics.columns[name] for name in statistic.names[:2])
            field_sums.append(weights * means)
    return [sums.reshape(len(sums), -1).sum(axis=1) for sums in field_sums]
