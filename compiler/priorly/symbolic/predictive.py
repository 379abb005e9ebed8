"""The predictive distribution of a custom density, with the parameter integrated out."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions import Compound
from priorly.distributions.base import Distribution
from priorly.family.density_only import SummedDiscreteCompound, tabulate_compound
from priorly.numerics.arrays import Array
from priorly.numerics.quadrature import integrate_log
from priorly.numerics.special import ignore_float_errors
from priorly.symbolic.mean_function import MeanInterpolant, build_mean_function
from priorly.symbolic.natural_prior import ExponentialFamily
from priorly.symbolic.sampling_distribution import build_sampling_distribution


def build_predictive(family: ExponentialFamily, mixing: Distribution) -> Distribution:
    compound = Compound(mixing, lambda theta, _: build_sampling_distribution(family, theta))
    if family.support.is_integer:
        return _CustomCountPredictive(compound, family)
    return tabulate_compound(compound, family.factors.kinks)


@dataclass(frozen=True, eq=False)
class _CustomCountPredictive(SummedDiscreteCompound):
    family: ExponentialFamily

    @ignore_float_errors
    def mean(self) -> Array:
        """Integrate the mean over the parameter, which handles heavier tails than a sum does."""
        curve, mixing = build_mean_function(self.family), self.compound.mixing
        if not isinstance(curve, MeanInterpolant) or self.family.support.low < 0 or mixing.discrete:
            return super().mean()

        def log_integrand(z: Array, batch_index: Array) -> Array:
            theta, log_density = mixing.take(batch_index).from_unconstrained(z)
            return np.where(log_density == -np.inf, -np.inf, log_density + curve(theta).log)

        infinity = np.full((1, mixing.size), np.inf)
        edges = np.vstack([-infinity, mixing.get_breakpoints() + np.zeros(mixing.size), infinity])
        return np.exp(integrate_log(log_integrand, edges)[0])
