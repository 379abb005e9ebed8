"""Tipping points: the prior size, dispersion or weight at which a conclusion changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.errors import SpecError
from priorly.expressions.nodes import Apply
from priorly.inference.analysis import evaluate_analysis
from priorly.inference.decision import BLOCKED
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.binding import Fits
from priorly.model.base import ParameterDistribution
from priorly.model.heterogeneous import concatenate_priors
from priorly.model.sensitivity_parameters import SensitivityParameter, find_sensitivity_parameters
from priorly.numerics.arrays import Index
from priorly.numerics.roots import find_root
from priorly.result import to_json_value
from priorly.result.tipping_points import Conclusion, ConclusionChange, TippingPoint, TippingResult
from priorly.spec.model import Spec

MAX_GROUPS = 20
"""With more groups than this, tipping points are not computed."""
MAX_CONCLUSIONS = 4
MAX_PARAMETERS = 60
"""The limit on sensitivity parameters: three for each of `MAX_GROUPS` groups."""
_TOLERANCE = 1e-3
"""Relative, on a prior size or on a weight's odds."""
_EXTREME_PROBABILITY, _MIN_CHANGE = 1e-6, 1e-12


class _NoAnswerError(Exception):
    """The question has no answer under the modified prior."""


def search_tipping_points(spec: Spec, fits: Fits, tree: Mapping[str, Any]) -> TippingResult:
    """Search for the decision and the `P(…)` questions in `tree`, the result of `fits`."""
    if any(len(fit.groups) > MAX_GROUPS for fit in fits.values()):
        return TippingResult()
    if not any(fit.data.rows.any() for fit in fits.values()):
        return TippingResult()
    conclusions = list(_iterate_conclusions(spec, tree))
    parameters = list(_iterate_parameters(fits)) if conclusions else []
    points = [
        point
        for analysis, group, parameter in parameters[:MAX_PARAMETERS]
        for point in _vary_parameter(
            spec, fits, conclusions[:MAX_CONCLUSIONS], analysis, group, parameter
        )
    ]
    return TippingResult(
        points, len(conclusions[MAX_CONCLUSIONS:]), len(parameters[MAX_PARAMETERS:])
    )


def _vary_parameter(
    spec: Spec,
    fits: Fits,
    conclusions: Sequence[Conclusion],
    analysis: str | None,
    group: str | None,
    parameter: SensitivityParameter,
) -> Iterator[TippingPoint]:
    @cache
    def evaluate_at(position: float) -> Any:
        refitted = _replace_distributions(fits[analysis], group, *parameter.build_at(position))
        return evaluate_analysis(spec, {**fits, analysis: refitted})

    lower_grid = [point for point in reversed(parameter.grid) if point < parameter.position - 0.1]
    upper_grid = [point for point in parameter.grid if point > parameter.position + 0.1]
    current_value = parameter.to_value(parameter.position)

    def is_affected(conclusion: Conclusion) -> bool:
        """False for another group or analysis. A probability near 0 or 1 counts as affected."""
        if group is not None and conclusion.group not in (None, group):
            return False
        if conclusion.question is None or (analysis, group) == (None, None):
            return True
        if not _EXTREME_PROBABILITY < conclusion.answer < 1 - _EXTREME_PROBABILITY:
            return True
        perturbed_tree = evaluate_at([*upper_grid, *lower_grid][0])
        perturbed = _get_answers(perturbed_tree, conclusion.question)[conclusion.group]
        return perturbed is None or abs(perturbed - conclusion.answer) > _MIN_CHANGE

    for conclusion in conclusions:
        if is_affected(conclusion):
            low, lower = _search_grid(conclusion, parameter, lower_grid, evaluate_at)
            high, higher = _search_grid(conclusion, parameter, upper_grid, evaluate_at)
            varied = analysis, group, parameter.component, parameter.scale_name
            yield TippingPoint(conclusion, *varied, current_value, (low, high), lower, higher)


def _iterate_conclusions(spec: Spec, tree: Mapping[str, Any]) -> Iterator[Conclusion]:
    if spec.decision:
        for group, verdict in _get_answers(tree, None).items():
            if verdict not in (None, BLOCKED):
                yield Conclusion(None, group, verdict)
    for name, question in spec.questions.items():
        if isinstance(question.tree, Apply) and question.tree.op == "P":
            for group, p in _get_answers(tree, name).items():
                if p is not None and abs(p - 0.5) > 1e-6:
                    yield Conclusion(name, group, p, _select_threshold(p, spec.level))


def _select_threshold(probability: float, level: float) -> float:
    upper = max(level, 1 - level)
    if probability >= upper:
        return upper
    return 1 - upper if probability <= 1 - upper else 0.5


def _get_answers(tree: Mapping[str, Any], question: str | None) -> dict[str | None, Any]:
    key = "verdict" if question is None else "value"
    node = to_json_value(tree["decision"] if question is None else tree["answers"][question])
    if key in node:
        return {None: node[key]}
    return {group: answer[key] for group, answer in node["groups"].items()}


def _iterate_parameters(
    fits: Fits,
) -> Iterator[tuple[str | None, str | None, SensitivityParameter]]:
    for name, fit in fits.items():
        if fit.pooled:
            continue
        if fit.prior_spec is None or not fit.prior_spec.groups:
            parameters = find_sensitivity_parameters(fit.prior, fit.posterior, fit.data)
            yield from ((name, None, parameter) for parameter in parameters)
            continue
        for i, group in zip(_get_group_indices(fit), fit.groups, strict=True):
            parameters = find_sensitivity_parameters(
                fit.prior.take(i), fit.posterior.take(i), fit.data.take(i)
            )
            yield from ((name, group, parameter) for parameter in parameters)


def _get_group_indices(fit: Fit) -> Index:
    return np.arange(len(fit.groups))[:, None]


def _replace_distributions(
    fit: Fit, group: str | None, prior: ParameterDistribution, posterior: ParameterDistribution
) -> Fit:
    def replace_group(
        original: ParameterDistribution, replacement: ParameterDistribution
    ) -> ParameterDistribution:
        if group is None:
            return replacement
        pairs = zip(_get_group_indices(fit), fit.groups, strict=True)
        return concatenate_priors(
            [(i, replacement if label == group else original.take(i)) for i, label in pairs]
        )

    return replace(
        fit,
        prior=replace_group(fit.prior, prior),
        posterior=replace_group(fit.posterior, posterior),
    )


def _search_grid(
    conclusion: Conclusion,
    parameter: SensitivityParameter,
    grid: Sequence[float],
    evaluate_at: Callable[[float], Any],
) -> tuple[float, ConclusionChange | None]:
    """Return the last value of `parameter` reached along `grid`, and the first change, if any."""

    def get_answer(position: float) -> Any:
        value = _get_answers(evaluate_at(position), conclusion.question)[conclusion.group]
        if value is None:
            raise _NoAnswerError
        return value

    def measure_change(value: Any) -> float:
        """Return a value that is positive once the conclusion has changed."""
        if conclusion.threshold is None:
            return 1.0 if value != conclusion.answer else -1.0
        difference = float(np.clip(ndtri(value), -40, 40) - ndtri(conclusion.threshold))
        return -difference if conclusion.answer >= conclusion.threshold else difference

    previous = parameter.position
    try:
        for point in grid:
            if measure_change(get_answer(point)) > 0:
                root, past_root = _find_crossing(
                    lambda position: measure_change(get_answer(position)), previous, point
                )
                verdict = get_answer(past_root) if conclusion.threshold is None else None
                change = ConclusionChange(parameter.to_value(root), verdict)
                return parameter.to_value(point), change
            previous = point
    except SpecError, _NoAnswerError:
        pass  # No answer under this prior: the search ends here.
    return parameter.to_value(previous), None


def _find_crossing(
    measure_change: Callable[[float], float], start: float, stop: float
) -> tuple[float, float]:
    """Return the root of `measure_change`, and the nearest evaluated position past it."""
    past_root, direction = [stop], np.sign(stop - start)

    def compute_residual(positions: Any, _: Any) -> Any:
        if (value := measure_change(positions.item())) > 0:
            past_root.append(positions.item())
        return np.array([direction * value])

    # Shift away from 0, so that the solver bisects linearly instead of geometrically.
    shift = 1000.0
    low, high = sorted((start + shift, stop + shift))
    root = find_root(
        lambda x, i: compute_residual(x - shift, i), low, high, (low + high) / 2, atol=_TOLERANCE
    )
    return root.item() - shift, past_root[-1]
