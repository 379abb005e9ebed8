"""The natural conjugate prior A(θ)^size · exp(total · B(θ)), and the families that use it."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly.family import NONNEGATIVE, Array, Family, PriorFamily, Statistics, read_array
from priorly_families.priors import VECTOR
lazy from priorly_families.natural.distributions import (
    BivariateNaturalDistribution,
    ScalarNaturalDistribution,
)

MIN_DISPERSION = 1e-14
"""The relative dispersion that rounding alone can give to identical values."""
_UNIT_ROUNDOFF = 1e-16
_BASE_ROUNDING_COUNT = 20
"""The number of roundings in a log kernel that is independent of the sample size."""


@dataclass(frozen=True)
class NaturalPrior(PriorFamily):
    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        total, names = values["total"], family.totals
        if isinstance(total, Mapping):
            total = read_array("total", total, VECTOR, names)
        elif len(names) > 1 and total != 0:
            template = ", ".join(f"{name}: …" for name in names)
            raise ValueError(
                "`total` needs a number for each statistic", f"Write `{{{template}}}`."
            )
        if values["size"] < 0:
            raise ValueError("`size` is below 0", "It is the prior's worth in observations.")
        return family.build_distribution(
            np.atleast_1d(values["size"]), np.full((1, len(names)), total)
        )

    def serialize_distribution(self, distribution: Any) -> dict[str, Any] | None:
        if distribution.base_prior != "uniform":
            return None
        totals_by_name = dict(zip(distribution.family.totals, distribution.totals.T, strict=True))
        total = totals_by_name if len(totals_by_name) > 1 else distribution.totals[:, 0]
        return {"family": self.name, "size": distribution.count, "total": total}


def _build_natural_distribution(**fields: Any) -> Any:
    if len(fields["family"].inferred) == 1:
        return ScalarNaturalDistribution(**fields)
    return BivariateNaturalDistribution(**fields)


NATURAL = NaturalPrior(
    "natural",
    _build_natural_distribution,
    {"size": NONNEGATIVE, "total": replace(VECTOR, shorthand=True)},
    None,
    r"\mathrm{Natural}",
    r"A(\theta)^{<size>} \exp(<total> \cdot B(\theta))",
)


class NaturalFamily(Family):
    """A family whose sufficient statistics are the count `n` and the sums named in `totals`.

    A prior or posterior is the named prior `base_prior` times the likelihood of `count`
    observations or pseudo-observations.
    """

    prior = NATURAL
    totals: tuple[str, ...]
    base_prior_names: tuple[str, ...] = ("uniform", "jeffreys", "reference", "scale_invariant")
    lacking = "at least one observation"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Derive `update_latex` from `totals`."""
        super().__init_subclass__(**kwargs)
        if "totals" in vars(cls):
            placeholders = ", ".join(f"<{name}>" for name in cls.totals)
            increment = placeholders if len(cls.totals) == 1 else f"({placeholders})"
            cls.update_latex = {
                "size": "<prior.size> + <n>",
                "total": f"<prior.total> + {increment}",
            }

    @abstractmethod
    def log_kernel(self, size: Array, *args: Any, **kwargs: Any) -> Array:
        """Return size · log A(θ) + total · B(θ), minus the constant `compute_log_offset`.

        The arguments are `size`, then the totals, then the parameters.
        """

    def compute_log_offset(self, size: Array, *args: Any, **kwargs: Any) -> Array | float:
        """Return the term that `log_kernel` omits to avoid cancellation, from size and totals."""
        return 0.0

    @abstractmethod
    def log_fisher_determinant(self, *args: Any, **kwargs: Any) -> Array:
        """Return the log determinant of one observation's Fisher information at the parameters."""

    @abstractmethod
    def is_integrable(self, size: Array, *args: Any, **kwargs: Any) -> Array:
        """Return whether the kernel has a finite integral, given `size` and the totals."""

    def compute_relative_dispersion(self, size: Array, *args: Any, **kwargs: Any) -> Array:
        """Return the relative distance of the totals from those of identical values."""
        return np.ones(len(size))

    def lost_to_rounding(self, belief: Any) -> Array:
        with np.errstate(all="ignore"):
            dispersion = self.compute_relative_dispersion(belief.count, *belief.totals.T)
            error = _UNIT_ROUNDOFF * (_BASE_ROUNDING_COUNT + belief.count) / dispersion
        return np.where((belief.count > 0) & belief.proper, error, 0.0)

    def log_base_prior(self, base_prior: str, *parameters: Array) -> Array | float:
        """Return the unnormalized log density of the named prior `base_prior` at `parameters`."""
        if base_prior == "uniform":
            return 0.0
        if base_prior == "scale_invariant":
            return -np.log(parameters[0])
        return self.log_fisher_determinant(*parameters) / 2

    def build_distribution(self, count: Array, totals: Array, base_prior: str = "uniform") -> Any:
        """Build a prior or posterior from `count` (groups,) and `totals` (groups, k)."""
        count = np.broadcast_to(np.asarray(count, dtype=float), len(totals))
        return self.prior.distribution(
            family=self, count=count, totals=totals, base_prior=base_prior
        )

    def update(self, belief: Any, data: Statistics) -> Any:
        totals = np.stack([data.columns[name] for name in self.totals], axis=-1)
        count = belief.count + data.n
        return self.build_distribution(count, belief.totals + totals, belief.base_prior)

    def log_likelihood(self, data: Statistics, **parameters: Array) -> Array:
        totals = (data.columns[name] for name in self.totals)
        with np.errstate(all="ignore"):
            log = self.log_kernel(data.n, *totals, *(parameters[name] for name in self.inferred))
        return np.where(data.n > 0, np.where(np.isnan(log), -np.inf, log), 0.0)

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        with np.errstate(invalid="ignore"):
            posterior = self.update(belief, data)
            after, before = (
                self.compute_log_offset(part.count, *part.totals.T) for part in (posterior, belief)
            )
            offset = after - before - self._compute_data_offset(data)
            return posterior.log_normaliser - belief.log_normaliser + offset

    def log_base(self, data: Statistics) -> Array:
        return super().log_base(data) + self._compute_data_offset(data)

    def _compute_data_offset(self, data: Statistics) -> Array | float:
        return self.compute_log_offset(data.n, *(data.columns[name] for name in self.totals))

    def named_priors(self) -> Mapping[str, Any]:
        empty_data = np.zeros(1), np.zeros((1, len(self.totals)))
        return {name: self.build_distribution(*empty_data, name) for name in self.base_prior_names}

    def remedy(self, posterior: Any) -> str:
        return self.lacking
