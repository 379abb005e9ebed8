"""Construction of priors on hyperparameters, such as the dispersion between groups."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.domains import Domain
from priorly.family.priors import PriorFamily
from priorly.family.registry import NAMED_PRIORS, Registry
from priorly.family.undeclared import Undeclared
from priorly.model.priors import PriorBuilder
from priorly.spec.model import PriorSpec


def build_hyperprior(registry: Registry, spec: PriorSpec, domain: Domain) -> Distribution:
    name = str(spec.location.path[-1]) if spec.location.path else "theta"
    family = _HyperparameterFamily(name, domain)
    if spec.family in NAMED_PRIORS and spec.family not in family.named_priors():
        raise spec.location.build_error(
            f"`{spec.family}` cannot be the hyperprior of `{name}`",
            f"Use `{'` or `'.join(family.named_priors())}`, or a family with its parameters.",
        )
    return PriorBuilder(family, registry).build_prior(spec, ()).marginal((name,))


class _HyperparameterFamily(Family):
    """A family with no likelihood, which lets `PriorBuilder` build a hyperprior."""

    name = "hierarchical"

    def __init__(self, name: str, domain: Domain):
        super().__init__({})
        self.inferred, self._domain = {name: domain}, domain
        self.prior = PriorFamily("uniform", distributions.Uniform, {}, domain, "", "")

    def named_priors(self) -> dict[str, Any]:
        low, high = self._domain.low, self._domain.high
        if np.isfinite(high):
            return {"uniform": distributions.Uniform(low=low, high=high)}
        if np.isinf(low):
            return {"uniform": distributions.Normal(location=0.0, scale=np.inf)}
        flat = distributions.Gamma(shape=1.0, rate=0.0)
        return {"uniform": flat, "scale_invariant": replace(flat, shape=0.0)}

    def update(self, *_: Any) -> NoReturn:
        raise Undeclared("update")

    def log_likelihood(self, *_: Any, **__: Any) -> NoReturn:
        raise Undeclared("log_likelihood")
