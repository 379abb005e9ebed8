"""Power curves: verdict probabilities against the true parameter and the sample size."""

from typing import NamedTuple

import numpy as np

from priorly.family.undeclared import Undeclared
from priorly.inference.design.boundary import COARSE_TAIL_MASS
from priorly.inference.design.methods import DesignEvaluator
from priorly.inference.design.plan import DesignPlan, ceil_sizes
from priorly.inference.design.sample_size.power import PowerFunction
from priorly.inference.design.true_parameters import (
    FixedParameters,
    ScenarioParameters,
    is_same_parameters,
)
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors
from priorly.result.plot_data import PowerCurve

_PARAMETER_POINTS, _SIMULATED_PARAMETER_POINTS = 61, 9
_VECTORIZED_SIZE_POINTS, _SIZE_POINTS, _SIMULATED_SIZE_POINTS = 300, 10, 8
_RANGE_SDS = 3.5
_MIN_PROBABILITY_CHANGE = 1e-3
"""Ranges in which no probability changes more between adjacent points are trimmed."""


class PowerCurves(NamedTuple):
    by_parameter: PowerCurve | None
    by_size: PowerCurve | None


@ignore_float_errors
def compute_power_by_parameter(
    plan: DesignPlan, evaluator: DesignEvaluator, scenario: str | None
) -> PowerCurve | None:
    """Vary the parameter of the first non-control group. `evaluator` starts from no data."""
    study, true_parameters = evaluator.study, evaluator.scenarios[0]
    if len(study.family.keys) > 1 or not study.active_groups:
        return None
    if len(study.active_groups) > 1 and not scenario:
        return None
    group = study.pairs[0][0] if study.pairs else study.active_groups[0]
    ((name, domain),) = study.family.inferred.items()
    true_parameters = plan.scenarios[scenario] if scenario else true_parameters
    scenario_values = [s[group].get_median().values[name] for s in plan.scenarios.values()]
    transitions = _find_transition_values(evaluator, true_parameters, name)
    anchors = np.concatenate([*scenario_values, transitions])
    anchors = anchors[np.isfinite(anchors)]
    if len(np.unique(anchors)) < 2:
        return None

    def build_evaluator(values: Array) -> DesignEvaluator:
        varied = {**true_parameters, group: FixedParameters(study.family, {name: values})}
        return DesignEvaluator(study, evaluator.looks, [varied], COARSE_TAIL_MASS)

    def compute_probabilities(values: Array) -> Array:
        return build_evaluator(values).characteristics[0].probabilities

    def build_grid(anchors: Array, point_count: int) -> Array:
        values = np.linspace(anchors.min(), anchors.max(), point_count)
        values = np.unique(values.round() if domain.is_integer else values)
        return values[[domain.contains_value(value) for value in values]]

    values = build_grid(anchors, _PARAMETER_POINTS)
    if exact := build_evaluator(values).exact_characteristics:
        probabilities = exact[0].probabilities
        changes = np.abs(np.diff(probabilities.sum(axis=0))).max(axis=0)
        changing = np.flatnonzero(changes > _MIN_PROBABILITY_CHANGE)
        anchors = np.concatenate([values[changing], values[changing + 1], *scenario_values])
        if len(changing) and np.ptp(anchors) < 0.6 * np.ptp(values):
            values = build_grid(anchors, _PARAMETER_POINTS)
            probabilities = compute_probabilities(values)
    else:
        values = build_grid(anchors, _SIMULATED_PARAMETER_POINTS)
        probabilities = np.dstack([compute_probabilities(value) for value in values[:, None]])
    verdicts = dict(zip(study.verdicts, probabilities.sum(axis=0), strict=True))
    others = [other for other in study.active_groups if other != group]
    markers = {
        label: parameters.values[name].item()
        for label, candidate in plan.scenarios.items()
        if isinstance(parameters := candidate[group], FixedParameters)
        and not plan.continuation_masks[label][plan.referenced_groups].any()
        and all(is_same_parameters(candidate[other], true_parameters[other]) for other in others)
    }
    reference = scenario if others else None
    return PowerCurve(values, verdicts, reference, plan.groups[group], name, markers)


def _find_transition_values(
    evaluator: DesignEvaluator, true_parameters: ScenarioParameters, name: str
) -> Array:
    """Return parameter values around the final cutoffs, with the other group at its median."""
    study, experiment = evaluator.study, evaluator.study.experiment
    if not evaluator.boundaries or experiment is None or evaluator.exact_characteristics is None:
        return np.zeros(0)
    boundary, row = evaluator.boundaries[-1], np.zeros(1)
    if (other := boundary.other_group) is not None:
        size = boundary.sizes[[other]]
        median = true_parameters[other].build_statistic_distribution(experiment, size).ppf(0.5)
        row = boundary.row_axis[0].to_position(median)
    cutoffs, extent = boundary.get_intervals(row).edges[:, 0], boundary.extent
    cutoffs = cutoffs[np.isfinite(cutoffs)]
    positions = np.r_[cutoffs - _RANGE_SDS * extent.sd, cutoffs + _RANGE_SDS * extent.sd]
    statistics = boundary.scale.to_statistic(extent.clip_to_support(positions))
    try:
        data = study.family.statistics_of(experiment, statistics, boundary.sizes[[boundary.group]])
        return study.family.mle(data)[name]
    except Undeclared:
        return np.zeros(0)


def compute_power_by_size(plan: DesignPlan, scenario: str) -> PowerCurve | None:
    """Compute power up to twice the planned size of the smallest group."""
    final = plan.looks[-1]
    if len(plan.looks) > 1 or not final[plan.referenced_groups].all():
        return None
    size = final[plan.referenced_groups].min()

    def scale_looks(min_size: float) -> Array:
        sizes = final[None] * min_size / size
        return ceil_sizes(sizes) if plan.has_integer_sizes else sizes

    power_function = PowerFunction(plan, scenario, scale_looks)
    if power_function.is_vectorized:
        point_count = _VECTORIZED_SIZE_POINTS
    else:
        point_count = _SIZE_POINTS if plan.study.pairs else _SIMULATED_SIZE_POINTS
    sizes = 2 * size * np.arange(1, point_count + 1) / point_count
    sizes = np.unique(np.ceil(sizes)) if plan.has_integer_sizes else sizes
    group_sizes = np.vstack([scale_looks(min_size) for min_size in sizes])
    sizes = sizes[plan.is_reachable(scenario, group_sizes)]
    probabilities = power_function.evaluate_sizes(sizes, lambda _: None).verdicts
    return PowerCurve(sizes, dict(zip(plan.study.verdicts, probabilities, strict=True)), scenario)
