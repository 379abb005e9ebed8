"""The unconstrained parameter space of a prior family, for elicitation.

It is independent of the family: parameters are transformed according to their domains, and searches
start from the generic location, scale and shape guesses that fit best.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.family.base import Family
from priorly.family.domains import POSITIVE, Domain
from priorly.family.priors import PriorFamily
from priorly.model.elicitation.constraints import PriorConstraints, get_constraint_keys
from priorly.model.elicitation.transforms import (
    ElicitedQuantity,
    TransformedQuantity,
    from_unconstrained,
    to_unconstrained,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.optimize import sum_squares
from priorly.spec.model import PriorSpec

_START_COUNT = 3


class PriorSearchSpace:
    """The search space for a batch of specs with the same constraint keys."""

    def __init__(self, specs: Sequence[PriorSpec], prior: PriorFamily, family: Family):
        spec, ((name, domain),) = specs[0], family.inferred.items()
        assert prior.support is not None
        self.specs, self.prior, self.family = specs, prior, family
        support = domain if domain.is_integer else prior.support
        keys = get_constraint_keys(spec, prior)
        provided = [key for key in spec.parameters if key not in keys]
        self.fixed = {key: np.array([s.parameters[key] for s in specs], float) for key in provided}
        fixed_names = {
            prior.alternatives[k].instead_of if k in prior.alternatives else k for k in provided
        }
        self.free = {
            key: self._get_search_domain(key) for key in prior.parameters if key not in fixed_names
        }
        quantity = ElicitedQuantity(name, support)
        if spec.of:
            quantity = TransformedQuantity(spec.of, family, support)
        self.constraints = PriorConstraints(specs, keys, quantity, family)
        self._check_constraint_count()
        self.is_overdetermined = len(self.constraints.all) > len(self.free)

    def _get_search_domain(self, name: str) -> Domain:
        """Return the domain of `name`; `POSITIVE` if negative values give improper priors."""
        probe = dict.fromkeys(self.prior.parameters, np.ones(1)) | {name: -np.ones(1)}
        domain = self.prior.parameters[name]
        try:
            keeps_domain = domain.low >= 0 or bool(
                self.prior.build_distribution(probe, self.family).proper.all()
            )
        except ValueError:
            keeps_domain = False
        return domain if keeps_domain else POSITIVE

    def _check_constraint_count(self) -> None:
        spec, constraints = self.specs[0], self.constraints.all
        if not self.free:
            cause = f"this `{spec.family}` prior has both its parameters and a belief"
            raise constraints[0].get_location(spec).key.build_error(cause, "Give one or the other.")
        if (missing_count := len(self.free) - len(constraints)) > 0:
            names = ", ".join(f"`{name}`" for name in self.free)
            raise spec.location.build_error(
                f"this belief is too little to settle a `{spec.family}` prior ({names})",
                f"State {missing_count} more of: a parameter, `mean`, `sd`, a quantile.",
            )

    def is_location(self, name: str) -> bool:
        """Return whether `name` is unbounded, and so is scaled by the constraints' `width`."""
        return bool(np.isinf(self.free[name].low) and np.isinf(self.free[name].high))

    def to_parameters(self, u: Array, spec_index: Index) -> dict[str, Array]:
        """Map points `u` of shape (P, free) to parameters; `spec_index` gives each row's spec."""
        values = {name: column[spec_index] for name, column in self.fixed.items()}
        for (name, domain), z in zip(self.free.items(), u.T, strict=True):
            scale = self.constraints.width[spec_index] if self.is_location(name) else 1.0
            values[name] = from_unconstrained(z * scale, domain.low, domain.high)
        return values

    def compute_residuals(self, u: Array, spec_index: Index, include_last: bool = True) -> Array:
        values = self.to_parameters(u, spec_index)
        return self.compute_parameter_residuals(values, spec_index, include_last)

    def compute_parameter_residuals(
        self, values: Mapping[str, Array], spec_index: Index, include_last: bool = True
    ) -> Array:
        """Return residuals of shape (P, constraints); infinite where the prior is improper."""
        constraints = self.constraints.all if include_last else self.constraints.all[:-1]
        residuals = np.full((len(spec_index), len(constraints)), np.inf)
        prior, rows = self._build_proper_priors(values)
        if len(rows) and constraints:
            residuals[rows] = self.constraints.compute_residuals(
                prior, spec_index[rows], constraints
            )
        return residuals

    def evaluate_constraints(self, values: Mapping[str, Array], spec_index: Index) -> list[Array]:
        prior, _ = self._build_proper_priors(values)
        return self.constraints.evaluate_quantities(prior, spec_index, self.constraints.all)

    def _build_proper_priors(self, values: Mapping[str, Array]) -> tuple[Any, Index]:
        """Return the priors for the rows of `values` that are proper, and those rows' indices."""
        rows = np.flatnonzero(np.isfinite(list(values.values())).all(axis=0))
        finite = {name: column[rows] for name, column in values.items()}
        prior = self.prior.build_distribution(finite, self.family)
        proper = np.flatnonzero(np.broadcast_to(prior.proper, len(rows)))
        return prior.take(proper), rows[proper]

    def select_starts(self, spec_index: Index) -> Array:
        """Return starting points of shape (starts, specs, free), ranked on the first spec.

        Guesses are ranked by location and width only. A mean and a quantile often have two
        solutions, and this favours the bell-shaped one over a spike with a long tail.
        """
        guesses = [
            self._to_search_coordinate(name, self._build_guesses(spec_index), spec_index)
            for name in self.free
        ]
        usable = [np.unique(guess[:, 0], return_index=True) for guess in guesses]
        choices = np.array(list(product(*(first[np.isfinite(u)] for u, first in usable))))
        starts = np.stack([g[c, 0] for g, c in zip(guesses, choices.T, strict=True)], axis=1)
        first_spec = np.full(len(starts), spec_index[0])
        prior, rows = self._build_proper_priors(self.to_parameters(starts, first_spec))
        quantity, width = self.constraints.quantity, self.constraints.width[spec_index[0]]
        low, high = quantity.to_unconstrained(prior.ppf(np.array([[0.25], [0.75]])))
        location = quantity.to_unconstrained(self.constraints.location[spec_index[0]])
        location_error = np.arcsinh(((low + high) / 2 - location) / width)
        costs = np.full(len(starts), np.inf)
        width_error = np.log((high - low) / width / 2 / ndtri(0.75))
        costs[rows] = sum_squares(np.stack([location_error, width_error], 1))
        # Prefer moderate shapes: at extremes, such as `df` = 1e5, the gradient vanishes.
        costs += 0.02 * np.abs(starts[:, [not self.is_location(n) for n in self.free]]).sum(axis=1)
        order = np.argsort(costs, kind="stable")[: 8 * _START_COUNT]
        undefined = np.isinf(sum_squares(self.compute_residuals(starts[order], first_spec[order])))
        best = choices[order[np.argsort(undefined, kind="stable")[:_START_COUNT]]]
        return np.stack([g[c] for g, c in zip(guesses, best.T, strict=True)], axis=-1)

    def _build_guesses(self, spec_index: Index) -> Array:
        """Return candidate values for any parameter, shape (k, specs)."""
        quantity, constraints = self.constraints.quantity, self.constraints
        center, sd = constraints.location[spec_index], constraints.dispersion[spec_index]
        width, ones = constraints.width[spec_index], np.ones_like(center)
        fraction = center / quantity.support.high if quantity.support.is_integer else center
        gamma_shape = (center / sd) ** 2
        shapes = [3 * ones, gamma_shape, gamma_shape * (1 - fraction), width**-2, 1 / width]
        basic = [center, sd, center / 4, quantity.to_unconstrained(center), width, ones, 0.3 * ones]
        rates = [k * factor for k in shapes[:2] for factor in (center, 1 / center)]
        failures = [k * (1 - fraction) / fraction for k in (shapes[0], shapes[2])]
        return np.array([*basic, *shapes, *rates, *failures])

    def _to_search_coordinate(self, name: str, value: Array, spec_index: Index) -> Array:
        scale = self.constraints.width[spec_index] if self.is_location(name) else 1.0
        return to_unconstrained(value, self.free[name].low, self.free[name].high) / scale
