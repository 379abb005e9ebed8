"""Rejects a numeric column whose cells are not all in one unit."""

from collections.abc import Callable, Sequence
from itertools import combinations

from priorly.data import cells
from priorly.data.diagnostics import quote_cell
from priorly.errors import Diagnostic, SourcePosition, SpecError


def are_units_compatible(first: float, second: float) -> bool:
    """Whether two unit indexes may share a column: `15` may be dollars, but 15% or 1500%."""
    units = {first, second}
    return len(units) == 1 or (cells.NO_UNIT in units and cells.PERCENT not in units)


def reject_mixed_units(
    column: str, examples: Sequence[str], locate: Callable[[str, str], SourcePosition]
) -> None:
    """`examples` has a nonzero cell for each unit in the used rows of `column`."""
    for first, second in combinations(examples, 2):
        units = cells.get_unit_index(first), cells.get_unit_index(second)
        if are_units_compatible(*units):
            continue
        both = f"{quote_cell(first)} and {quote_cell(second)}"
        if cells.PERCENT in units:
            cause = f"{quote_cell(column)} has numbers with and without a percent sign: {both}"
            fix = "Give every cell the sign, or write them all as fractions: 12% is 0.12."
        else:
            cause = f"{quote_cell(column)} has more than one currency sign or code: {both}"
            fix = "Convert the amounts to one currency, or select the rows of one with `where`."
        raise SpecError(Diagnostic(cause, fix, locate(column, second)))
