"""Verdict probabilities by seeded quasi-Monte Carlo, where no exact method applies."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import METHODS
from priorly.family.aggregation import concatenate_statistics, merge_statistics
from priorly.family.statistics import Statistics
from priorly.inference.design.methods.surrogate import (
    SimulatedData,
    classify_with_surrogate,
    compute_posteriors,
)
from priorly.inference.design.study import OperatingCharacteristics, PowerTarget, Study
from priorly.inference.design.true_parameters import ScenarioParameters
from priorly.inference.queries.qmc import PROBABILITY_ERROR
from priorly.inference.queries.scalars import evaluate_scalar
from priorly.inference.queries.variables import get_args, has_op
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array
from priorly.numerics.qmc import (
    SCRAMBLES,
    QmcEstimate,
    ScrambledSobol,
    Uniforms,
    count_dimensions,
    floor_power_of_two,
    integrate_qmc,
    iter_checkpoints,
)
from priorly.numerics.special import ignore_float_errors

MAX_DIMENSIONS = 20_000
_MAX_STUDIES = {"closed form": 2**21, "sum": 2**18, "quadrature": 2**18}
"""By the method that evaluates the rules, which determines the cost of one study."""
_MIN_POINTS, _POINT_CHUNK_SIZE = 2**4, 2**12
"""In studies per scramble."""
_UNIFORM_CHUNK_SIZE = 4_000_000


class SimulationLimitError(Exception):
    """The design cannot be simulated. The arguments are the cause and the fix."""


@ignore_float_errors
def simulate_design(
    study: Study,
    looks: Array,
    scenario: ScenarioParameters,
    budget_fraction: float,
    target: PowerTarget | None,
) -> OperatingCharacteristics:
    """Simulate studies until the error target, or `budget_fraction` of the usual limit.

    With a `target`, stop as soon as it is resolved whether the target is reached.
    """
    dimension, (*_, pilot) = count_dimensions(
        lambda uniforms: list(_simulate_data(study, looks, scenario, uniforms, 1))
    )
    if dimension > MAX_DIMENSIONS:
        cause = f"simulating one study needs more than the limit of {MAX_DIMENSIONS:,} numbers"
        raise SimulationLimitError(cause, "Plan a smaller study.")
    study_limit = _select_study_limit(study, compute_posteriors(study, pilot, np.zeros(1, int)))
    max_studies = study_limit * budget_fraction / len(looks) / max(1, dimension / 8)
    max_points = max(_MIN_POINTS, floor_power_of_two(max_studies / SCRAMBLES))
    first_checkpoint = _MIN_POINTS if target else _POINT_CHUNK_SIZE
    checkpoints = iter_checkpoints(first_checkpoint, max_points, quadruple_below=_POINT_CHUNK_SIZE)
    chunk_size = min(_POINT_CHUNK_SIZE, _UNIFORM_CHUNK_SIZE // (dimension * SCRAMBLES))
    sobol = ScrambledSobol(dimension)

    def count_stops(point_count: int) -> Array:
        stopped = _simulate_stopping(study, looks, scenario, sobol.draw_points(point_count))
        counts: Array = stopped.reshape(len(looks), -1, SCRAMBLES, point_count).sum(axis=-1)
        return counts

    def is_converged(estimate: QmcEstimate) -> bool:
        error = _bound_error(estimate)
        is_resolved = target is not None and target.is_resolved(estimate.mean.sum(axis=0), error)
        return bool(is_resolved or error <= PROBABILITY_ERROR)

    estimate = integrate_qmc(count_stops, checkpoints, chunk_size, is_converged)
    return OperatingCharacteristics(estimate.mean[..., None], "qmc", _bound_error(estimate))


def _bound_error(by_look: QmcEstimate) -> float:
    """Bound the error of each verdict's probability, both at one look and over all looks."""
    overall = QmcEstimate(by_look.replicates.sum(axis=0), by_look.point_count)
    # If every scramble misses a rare verdict, their variance understates the error.
    rare_event_error = 7 / (SCRAMBLES * by_look.point_count)
    return float(max(overall.error.max(), by_look.error.max()) + rare_event_error)


def _select_study_limit(study: Study, distributions: dict[int, ParameterDistribution]) -> int:
    batch = study.build_query_batch(distributions)
    sides = [side for c in study.comparisons if not has_op(c, "prior") for side in get_args(c)]
    method = METHODS[
        max((int(evaluate_scalar(side, batch).method.max()) for side in sides), default=0)
    ]
    if method not in _MAX_STUDIES:
        cause = "each simulated study would need a simulation of its own to reach a verdict"
        fix = "Let each `P(…)` in the rules join fewer random quantities."
        raise SimulationLimitError(cause, fix)
    # A posterior that itself needs quadrature is more expensive still.
    marginals = [p.marginal(key) for p in distributions.values() for key in study.family.keys]
    is_closed_form = all(marginal.method != "quadrature" for marginal in marginals)
    return _MAX_STUDIES[method] if is_closed_form else _MAX_STUDIES["quadrature"] // 4


def _simulate_stopping(
    study: Study, looks: Array, scenario: ScenarioParameters, uniforms: Array
) -> Array:
    """Return a mask `(looks, verdicts, studies)` of where and how each study stops."""
    study_count = uniforms.shape[1]
    stopped = np.zeros((len(looks), len(study.verdicts), study_count), bool)
    active_index = np.arange(study_count)
    data_by_look = _simulate_data(study, looks, scenario, iter(uniforms), study_count)
    for look, data in enumerate(data_by_look):
        if not len(active_index):
            break
        holds = {
            c: classify_with_surrogate(study, c, data, active_index) for c in study.comparisons
        }
        verdict = study.select_verdict(holds)
        stops = study.stop_mask[verdict] | (look == len(looks) - 1)
        stopped[look, verdict[stops], active_index[stops]] = True
        active_index = active_index[~stops]
    return stopped


def _simulate_data(
    study: Study,
    looks: Array,
    scenario: ScenarioParameters,
    uniforms: Uniforms,
    study_count: int,
) -> Iterator[SimulatedData]:
    """Yield the cumulative data of `study_count` studies at each look."""
    family, experiment = study.family, study.experiment
    groups = study.active_groups
    values = {group: scenario[group].draw_values(uniforms, study_count) for group in groups}
    observed: dict[int, list[Statistics]] = {group: [] for group in groups}
    for sizes, steps in zip(looks, np.diff(looks, axis=0, prepend=0), strict=True):
        for group in (group for group in groups if steps[group]):
            step, parameters, previous = steps[[group]], values[group], observed[group]
            if experiment is None:
                rows = np.array(list(islice(uniforms, family.simulation_dimension(int(step[0])))))
                data = family.simulate(rows, int(step[0]), **parameters)
                if previous:
                    both = concatenate_statistics([*previous, data])
                    study_index = np.tile(np.arange(study_count), 2)
                    data = merge_statistics(family.forms[0], both, study_index, study_count)
                observed[group] = [data]
            elif previous and experiment.additive:
                distribution = family.further_statistic(experiment, step, previous[0], **parameters)
                increment = _draw_by_inversion(distribution, next(uniforms))
                total = previous[0].columns[experiment.statistic] + increment
                observed[group] = [family.statistics_of(experiment, total, sizes[[group]])]
            else:
                distribution = family.statistic_given(experiment, step, **parameters)
                statistic = _draw_by_inversion(distribution, next(uniforms))
                observed[group] = [*previous, family.statistics_of(experiment, statistic, step)]
        yield dict(observed)


def _draw_by_inversion(distribution: Distribution, uniforms: Array) -> Array:
    """Invert the CDF at `uniforms`, with a lookup table for a single discrete distribution."""
    if distribution.discrete and distribution.size == 1:
        low, high = distribution.ppf(np.array([[uniforms.min()], [uniforms.max()]])).ravel()
        if high - low < len(uniforms):
            cdf = distribution.cdf(np.arange(low, high)[:, None])[:, 0]
            return low + np.searchsorted(cdf, uniforms)
    return distribution.ppf(uniforms)
