"""Updates a model's prior with a table of statistics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from priorly.data.statistics_table import StatisticsTable
from priorly.errors import Diagnostic, SourceLocation, suggest_choices
from priorly.family.base import Family
from priorly.family.registry import POOLED_PRIORS
from priorly.family.statistics import Statistics
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.estimate import QUADRATURE_RTOL
from priorly.model import Model
from priorly.model.base import ImproperPosterior, ParameterDistribution
from priorly.model.likelihood import mask_groups
from priorly.model.priors import check_groups
from priorly.numerics.arrays import Index
from priorly.spec.model import PriorSpec
lazy from priorly.model import pooling

MAX_CELLS = 50_000_000
"""The limit on a discrete prior's support size times the number of groups."""
_MAX_LISTED_GROUPS = 5


def fit_model(model: Model, table: StatisticsTable, prior: PriorSpec | None = None) -> Fit:
    """Fit under `prior`, by default the spec's. An empty group keeps its prior, proper or not."""
    assert model.spec.prior is not None
    spec = prior or model.spec.prior
    labels = table.statistics.labels
    family = model.get_family(labels)
    _check_group_rules(family, table, (model.spec.data or model.spec).location)
    check_groups(model.spec.prior, table.groups)
    table, empty_group_notes = _add_empty_groups(family, table, list(model.spec.prior.groups))
    for label in sorted(spec.groups.keys() - set(table.groups if spec.groups else ())):
        location = spec.location["groups"][label].key
        raise location.build_error(
            f"there is no group `{label}`", suggest_choices(label, table.groups)
        )
    groups, data, skipped = table.groups, table.statistics, table.rows_skipped
    if spec.family in POOLED_PRIORS:
        pooled = pooling.fit_pooled_prior(spec, family, data, model.build_hyperprior)
        fit = Fit(family, groups, pooled.prior, pooled.posterior, data, skipped, prior_spec=spec)
        notes = (*empty_group_notes, *pooled.notes)
        return replace(fit, pooled=True, hyperparameters=pooled.hyperparameters, notes=notes)
    _check_cell_limit(spec, len(groups))
    group_prior, notes = model.get_prior(spec, labels, groups)
    posterior = group_prior.update(data)
    if len(failed := np.flatnonzero(~posterior.proper & (data.rows > 0))):
        raise _build_improper_posterior_error(spec, posterior, groups, failed)
    notes = (*empty_group_notes, *notes, *_describe_precision_loss(posterior, data, groups))
    return Fit(family, groups, group_prior, posterior, data, skipped, notes=notes, prior_spec=spec)


def _check_group_rules(family: Family, table: StatisticsTable, location: SourceLocation) -> None:
    for rule in family.group_rules:
        holds = rule.is_satisfied({**family.values, **table.statistics.columns})
        for i in np.flatnonzero(~holds & (table.statistics.rows > 0)).tolist():
            raise location.build_error(
                f"{rule.cause}{_format_group_suffix(table.groups, i)}", rule.fix
            )


def _add_empty_groups(
    family: Family, table: StatisticsTable, labels: Sequence[str]
) -> tuple[StatisticsTable, tuple[str, ...]]:
    """Add the groups that have a prior but no data, and return a note about them."""
    observed = set(table.groups) if labels else set()
    if not (missing := [label for label in labels if label not in observed]):
        return table, ()
    group_count = len(table.groups)
    has_data = np.arange(group_count + len(missing)) < group_count
    padded = table.statistics.take(np.pad(np.arange(group_count), (0, len(missing))))
    data = mask_groups(family, padded, has_data)
    skipped = np.pad(table.rows_skipped, (0, len(missing)))
    note = f"There are no data for {_format_labels(missing)}: what is shown there is the prior."
    return StatisticsTable([*table.groups, *missing], data, skipped), (note,)


def _describe_precision_loss(
    posterior: ParameterDistribution, data: Statistics, groups: Sequence[str]
) -> tuple[str, ...]:
    """Return a note if the rounding error is large relative to the sd of one observation."""
    family = posterior.family
    rounding_error = posterior.estimate_rounding_error() / np.sqrt(1 + family.observations(data))
    if not rounding_error.max() > QUADRATURE_RTOL:
        return ()
    digits = max(int(-np.log10(rounding_error.max())), 0)
    where = _format_group_suffix(groups, int(rounding_error.argmax()))
    return (family.rounding_note.format(where=where, digits=digits),)


def _check_cell_limit(spec: PriorSpec, group_count: int) -> None:
    for component in spec.components.values():
        _check_cell_limit(component, group_count)
    if (value_count := len(spec.parameters.get("values", ()))) * group_count > MAX_CELLS:
        raise spec.location["values"].build_error(
            f"{value_count:,} values for each of {group_count:,} groups exceed the limit of "
            f"{MAX_CELLS:,} in all",
            "Use fewer values, or a continuous prior.",
        )


def _build_improper_posterior_error(
    spec: PriorSpec, posterior: ParameterDistribution, groups: Sequence[str], failed: Index
) -> ImproperPosterior:
    diagnostics: list[Diagnostic] = []
    for i in failed[:_MAX_LISTED_GROUPS]:
        group_suffix = _format_group_suffix(groups, i)
        if i == failed[:_MAX_LISTED_GROUPS][-1] and len(failed) > _MAX_LISTED_GROUPS:
            group_suffix += f" (and {len(failed) - _MAX_LISTED_GROUPS:,} more)"
        if remedy := posterior.take(np.array([i])).describe_required_data():
            cause = (
                f"the posterior is improper{group_suffix}: this prior needs more than these data"
            )
            fix = f"It would be proper with {remedy}. Or use a proper prior."
        else:
            cause = f"the data{group_suffix} are impossible under this prior"
            fix = "Let the prior allow a value of the parameter that could have given these data."
        diagnostics += spec.groups.get(groups[i], spec).location.build_error(cause, fix).problems
    return ImproperPosterior(*diagnostics)


def _format_group_suffix(groups: Sequence[str], i: int) -> str:
    return "" if len(groups) == 1 and groups[0] == "all" else f" in the group `{groups[i]}`"


def _format_labels(labels: Sequence[str]) -> str:
    omitted_count = len(labels) - _MAX_LISTED_GROUPS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(f"`{label}`" for label in labels[:_MAX_LISTED_GROUPS]) + suffix
