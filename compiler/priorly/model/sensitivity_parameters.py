"""Scalar parameters that control a prior's strength: effective sample size, scale or weight."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from priorly.distributions.derived.composite import normalize_log_weights
from priorly.family.registry import Registry
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution
from priorly.model.circular import CircularDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.effective_sample_size import compute_effective_sample_size
from priorly.model.likelihood import get_scalar_parameter
from priorly.model.mixture import MixtureDistribution
from priorly.model.nonconjugate import NonconjugateDistribution
from priorly.model.truncation import TruncatedConjugate
from priorly.numerics.quadrature import log_sum_exp

_MAX_LOGIT = float(np.log(1e6))
_SCALE_PARAMETERS = ("sd", "log_sd", "logit_sd", "scale")


@dataclass(frozen=True)
class SensitivityParameter:
    """A prior's strength on an unconstrained scale: log sample size, log scale or logit weight."""

    component: str | None
    """The mixture component, if the parameter is a weight."""
    position: float
    grid: list[float]
    """Increasing, widely spaced positions that span the search range."""
    build_at: Callable[[float], tuple[ParameterDistribution, ParameterDistribution]]
    """The prior and the posterior at a position."""
    scale_name: str | None = None
    """The name of the prior's parameter, if it is a scale."""

    def to_value(self, position: float) -> float:
        return float(np.exp(position) if self.component is None else expit(position))


def find_sensitivity_parameters(
    prior: ParameterDistribution, posterior: ParameterDistribution, data: Statistics
) -> Iterator[SensitivityParameter]:
    """Yield the sensitivity parameters of a `prior` that all groups in `data` share."""
    if isinstance(prior, CircularDistribution) and isinstance(posterior, CircularDistribution):
        for parameter in find_sensitivity_parameters(prior.base, posterior.base, data):
            yield _wrap_parameter(parameter, data)
    if isinstance(prior, MixtureDistribution) and isinstance(posterior, MixtureDistribution):
        weight_count = 1 if len(prior.names) == 2 else len(prior.names)
        weights = prior.log_weights[:, 0]
        yield from (
            _build_weight_parameter(prior, posterior, i)
            for i in range(weight_count)
            if -np.inf < weights[i] < 0
        )
    base = prior.base if isinstance(prior, TruncatedConjugate) else prior
    if (
        not isinstance(base, ConjugateDistribution | NonconjugateDistribution)
        or not base.proper.all()
    ):
        return

    def build_parameter(
        current: float, grid: Any, rescale: Callable[[float], Any], scale_name: str | None = None
    ) -> SensitivityParameter:
        def build_at(position: float) -> tuple[ParameterDistribution, ParameterDistribution]:
            changed = rescale(np.exp(position) / current)
            if isinstance(prior, TruncatedConjugate):
                changed = replace(prior, base=changed)
            return changed, changed.update(data)

        positions = np.log(grid).tolist()
        return SensitivityParameter(None, float(np.log(current)), positions, build_at, scale_name)

    prior_size = compute_effective_sample_size(base).item()
    if (
        isinstance(base, ConjugateDistribution)
        and 0 < prior_size < np.inf
        and (rescale := _find_size_scaling(base))
    ):
        data_size = prior.family.observations(data).max() or prior_size
        smaller, larger = sorted((prior_size, data_size))
        grid = [smaller / 1000, data_size / 10, data_size * 10, larger * 1000]
        yield build_parameter(prior_size, grid, rescale)
    elif scale := _find_scale_parameter(base):
        name, current, widen = scale
        max_factor = 1000 if isinstance(base, ConjugateDistribution) else 20
        grid = [current * factor for factor in (1 / max_factor, 1 / 3, 3, max_factor)]
        yield build_parameter(current, grid, widen, name)


def _wrap_parameter(parameter: SensitivityParameter, data: Statistics) -> SensitivityParameter:
    def build_at(position: float) -> tuple[ParameterDistribution, ParameterDistribution]:
        prior, posterior = map(CircularDistribution, parameter.build_at(position))
        # A rescaled prior must be wrapped before its update.
        return prior, prior.update(data) if parameter.component is None else posterior

    return replace(parameter, build_at=build_at)


def _find_scale_parameter(
    prior: ConjugateDistribution | NonconjugateDistribution,
) -> tuple[str, float, Callable[[float], ParameterDistribution]] | None:
    """Return the scale parameter's name, its value, and a function that multiplies it, or None."""
    attribute = "distribution" if isinstance(prior, ConjugateDistribution) else "prior"
    distribution, serialized = getattr(prior, attribute), prior.to_spec() or {}
    name = next((name for name in _SCALE_PARAMETERS if name in serialized), None)
    # With a shape parameter, the scale also moves the prior's location.
    if name is None or "shape" in serialized or not get_scalar_parameter(prior.family):
        return None
    prior_family = Registry.load_installed().priors.get(serialized["family"], prior.family.prior)
    if not hasattr(distribution, field := prior_family.fields.get(name, name)):
        return None

    def widen_prior(factor: float) -> ParameterDistribution:
        widened = replace(distribution, **{field: getattr(distribution, field) * factor})
        changes: Any = {attribute: widened}
        return replace(prior, **changes)

    return name, np.ravel(serialized[name])[0].item(), widen_prior


def _build_weight_parameter(
    prior: MixtureDistribution, posterior: MixtureDistribution, i: int
) -> SensitivityParameter:
    """Vary the weight of component `i`, keeping the others' ratios and reusing the evidence."""
    is_selected = np.arange(len(prior.names))[:, None] == i
    log_rest = log_sum_exp(np.where(is_selected, -np.inf, prior.log_weights))
    current = (prior.log_weights[i] - log_rest).item()

    def reweight_mixture(mixture: MixtureDistribution, position: float) -> ParameterDistribution:
        log_weights = mixture.log_weights + is_selected * (position - current)
        return replace(mixture, log_weights=normalize_log_weights(log_weights))

    grid = [-_MAX_LOGIT, -3.0, 0.0, 3.0, _MAX_LOGIT]
    return SensitivityParameter(
        prior.names[i],
        current,
        grid,
        lambda position: (reweight_mixture(prior, position), reweight_mixture(posterior, position)),
    )


def _find_size_scaling(
    prior: ConjugateDistribution,
) -> Callable[[float], ConjugateDistribution] | None:
    """Return a function that multiplies the effective sample size at a fixed median, or None.

    Each parameter scales with the size to the power 1 (a count), -0.5 (a dispersion) or 0 (a
    location). Combinations are tried in order of the number of nonzero powers.
    """
    prior_family = prior.family.prior
    names = [prior_family.fields.get(name, name) for name in prior_family.parameters]
    if not all(hasattr(prior.distribution, name) for name in names):
        return None

    def get_medians(candidate: ConjugateDistribution) -> Any:
        return [candidate.marginal(key).ppf(0.5) for key in prior.family.keys]

    for powers in sorted(product((0, 1, -0.5), repeat=len(names)), key=np.count_nonzero):

        def rescale_prior(
            factor: float, powers: tuple[float, ...] = powers
        ) -> ConjugateDistribution:
            pairs = zip(names, powers, strict=True)
            changes = {name: getattr(prior.distribution, name) * factor**p for name, p in pairs}
            return ConjugateDistribution(prior.family, replace(prior.distribution, **changes))

        doubled, expected = map(compute_effective_sample_size, (rescale_prior(2), prior))
        if np.allclose(doubled, 2 * expected, rtol=1e-9, atol=0):
            medians = [get_medians(rescale_prior(factor)) for factor in (1e6, 1e8)]
            if np.allclose(medians[0], medians[1], rtol=0.01, atol=0):
                return rescale_prior
    return None
