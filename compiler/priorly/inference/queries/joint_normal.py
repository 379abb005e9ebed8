"""The joint normal or Student distribution of one group's mean parameters and draws."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Key
from priorly.inference.queries.variables import RandomVariable
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True)
class JointNormal:
    """Expresses parameters and draws as linear combinations of signal and noise terms."""

    noisy: distributions.Noisy
    signal_keys: tuple[Key, ...]
    labels: tuple[str, ...]
    is_lognormal: bool
    """Whether the logarithm of a draw is normal, rather than the draw itself."""

    @classmethod
    def from_posterior(cls, posterior: ParameterDistribution) -> JointNormal | None:
        if not isinstance(posterior, ConjugateDistribution):
            return None
        family = posterior.family
        if (noisy := family.signal_and_noise(posterior.distribution)) is None:
            return None
        is_lognormal = isinstance(
            posterior.predictive(1.0), distributions.Exp | distributions.LogNormal
        )
        return cls(noisy, family.keys[: noisy.mean.shape[-1]], family.labels, is_lognormal)

    def take(self, index: Index) -> JointNormal:
        return replace(self, noisy=self.noisy.take(index))

    def supports_variables(self, variables: Collection[RandomVariable]) -> bool:
        # Under an unknown covariance matrix, each entry of a vector has a variance of its own.
        one_variance = self.noisy.df is None or len(self.noisy.loadings) == 1
        if not one_variance and len({variable.key[1:] for variable in variables}) > 1:
            return False
        return all(
            variable.kind == "draw" or variable.key in self.signal_keys for variable in variables
        )

    def combine_linear(self, weights: Mapping[RandomVariable, float]) -> Distribution | None:
        if self.is_lognormal or not self.supports_variables(weights):
            return None
        terms = [weights[variable] * row for variable, row in self._build_loadings(weights).items()]
        return self.noisy.build_distribution(np.sum(terms, axis=0))

    def condition_on(
        self, variable: RandomVariable, known: Mapping[RandomVariable, ExtendedFloat]
    ) -> Distribution:
        rows = self._build_loadings([*known, variable])
        values = [(rows[a], x.log if self._is_log_scale(a) else x.value) for a, x in known.items()]
        distribution = self.noisy.build_distribution(rows[variable], values)
        return distributions.Exp(distribution) if self._is_log_scale(variable) else distribution

    def _is_log_scale(self, variable: RandomVariable) -> bool:
        return self.is_lognormal and variable.kind == "draw"

    def _build_loadings(self, variables: Collection[RandomVariable]) -> dict[RandomVariable, Array]:
        """Return each variable's coefficients on the signal and on the noise of each draw."""
        draw_ids = list(dict.fromkeys(a.draw_id for a in variables if a.kind == "draw"))
        entry_count, signal_count = self.noisy.loadings.shape
        rows = {a: np.zeros(signal_count + entry_count * len(draw_ids)) for a in variables}
        for variable, row in rows.items():
            if variable.kind == "parameter":
                row[self.signal_keys.index(variable.key)] = 1
                continue
            entry = self.labels.index(variable.key[1]) if len(variable.key) > 1 else 0
            noise_index = signal_count + entry_count * draw_ids.index(variable.draw_id) + entry
            row[:signal_count] = variable.size * self.noisy.loadings[entry]
            row[noise_index] = np.sqrt(variable.size)
        return rows
