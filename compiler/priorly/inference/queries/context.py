"""The joint distribution of a query's random variables, for a whole batch.

A batch element is a group or, inside an integral, a group at one quadrature node. Variables are
fixed one at a time, and the context gives the conditional distributions of the others.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint
from priorly.expressions.nodes import Node
from priorly.family.base import Family
from priorly.inference.queries.bound_posterior import BoundPosterior, get_component_names
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.joint_normal import JointNormal
from priorly.inference.queries.variables import GroupRef, RandomVariable, count_variables
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat

CLIP_BOUNDS = (1e-285, 1e285)
_OMITTED_HYPERPARAMETER_MASS = 1e-16
"""The posterior mass outside the range of a hyperparameter quadrature rule."""


def _clip_to_bounds(value: ExtendedFloat) -> ExtendedFloat:
    """Clip `value` to `CLIP_BOUNDS`, except where it is exactly 0 or infinite."""
    clipped = np.clip(value.value, *CLIP_BOUNDS)
    if (clipped == value.value).all():
        return value
    is_clipped = (clipped != value.value) & np.isfinite(value.log)
    return ExtendedFloat.where(is_clipped, ExtendedFloat(clipped), value)


@dataclass(frozen=True)
class EvaluationContext:
    """The posteriors of a batch of `size` elements, and the variables fixed so far."""

    size: int
    posteriors: Mapping[GroupRef, BoundPosterior]
    fixed: Mapping[RandomVariable, ExtendedFloat] = field(default_factory=dict)
    extras: Mapping[RandomVariable, Distribution] = field(default_factory=dict)
    plan_cache: dict[Hashable, Any] = field(default_factory=dict)
    """Integration plans, which depend on which variables are fixed but not on their values."""
    clipped_parameters: frozenset[RandomVariable] = frozenset()
    """Positive parameters that other distributions take as float64, so within `CLIP_BOUNDS`."""
    input_method: Method = Method.CLOSED_FORM
    """The least exact method behind the values in `fixed` and the distributions in `extras`."""
    input_error: float = 0.0
    """The largest absolute error of a probability of the distributions in `extras`."""
    rounds_outward: bool = False
    """Whether interval bounds are rounded outward, to measure the sensitivity to rounding."""

    def get_free_variables(self, tree: Node) -> list[RandomVariable]:
        return [variable for variable in count_variables(tree) if variable not in self.fixed]

    @property
    def probability_error(self) -> float:
        """The absolute error that the variables' distributions add to any probability."""
        is_pooled = any(posterior.shared for posterior in self.posteriors.values())
        return max(self.input_error, _OMITTED_HYPERPARAMETER_MASS if is_pooled else 0.0)

    @property
    def rounding_displacement(self) -> float:
        """The largest rounding error of the posteriors, in units of their standard deviation."""
        errors = (posterior.estimate_rounding_error() for posterior in self.posteriors.values())
        return max((float(error.max()) for error in errors), default=0.0)

    def take(self, index: Index) -> EvaluationContext:
        return EvaluationContext(
            len(index),
            {source: posterior.take(index) for source, posterior in self.posteriors.items()},
            {variable: v[index] if v.value.size > 1 else v for variable, v in self.fixed.items()},
            {variable: distribution.take(index) for variable, distribution in self.extras.items()},
            self.plan_cache,
            self.clipped_parameters,
            self.input_method,
            self.input_error,
            self.rounds_outward,
        )

    def condition_on(self, variable: RandomVariable, value: ExtendedFloat) -> EvaluationContext:
        """Return the context with `variable` fixed at `value`. Fixing a node unpools its groups."""
        if variable in self.clipped_parameters:
            value = _clip_to_bounds(value)
        context = replace(self, fixed={**self.fixed, variable: value})
        if variable.kind != "node":
            return context
        posteriors = dict(self.posteriors)
        nodes = np.broadcast_to(value.value, self.size).astype(int)
        for source, posterior in self.posteriors.items():
            shared, groups = posterior.shared, posterior.groups
            if source.analysis == variable.source.analysis and shared and groups is not None:
                groups = groups if posterior.index is None else groups[posterior.index]
                conditional = shared.condition_on(nodes, np.broadcast_to(groups, self.size))
                posteriors[source] = BoundPosterior(conditional)
        return replace(context, posteriors=posteriors, plan_cache={})

    def add_constant(self, value: ExtendedFloat) -> tuple[RandomVariable, EvaluationContext]:
        """Return a new auxiliary variable, and the context in which it is fixed at `value`."""
        variable = self._create_variable()
        return variable, self.condition_on(variable, value)

    def add_variable(self, distribution: Distribution) -> tuple[RandomVariable, EvaluationContext]:
        """Return a new independent variable with `distribution`, and the context that has it."""
        variable = self._create_variable()
        extras = {**self.extras, variable: distribution}
        return variable, replace(self, extras=extras, plan_cache={})

    def include_input(self, method: Method, error: float = 0.0) -> EvaluationContext:
        """Return the context with an input of this `method` and absolute probability `error`."""
        method, error = max(self.input_method, method), max(self.input_error, error)
        return replace(self, input_method=method, input_error=error)

    def _create_variable(self) -> RandomVariable:
        return RandomVariable("extra", size=len({*self.fixed, *self.extras}))

    def iter_components(
        self, variable: RandomVariable
    ) -> Iterator[tuple[Array, EvaluationContext]]:
        """Yield each mixture component's log weight, and the context conditioned on it."""
        source, posterior = variable.source, self.posteriors[variable.source]
        names = get_component_names(posterior.base)
        for component in posterior.get_components():
            nested_names = get_component_names(component.distribution)
            fixed = {}
            for name in names:
                if name == component.name or name not in nested_names:
                    indicator = RandomVariable("component", source, (name,))
                    fixed[indicator] = ExtendedFloat(float(name == component.name))
            fixed |= self.fixed
            selected = BoundPosterior(component.distribution, posterior.index)
            posteriors = {**self.posteriors, source: selected}
            log_weight = component.log_weight
            if posterior.index is not None and log_weight.size > 1:
                log_weight = log_weight[posterior.index]
            yield log_weight, replace(self, posteriors=posteriors, fixed=fixed, plan_cache={})

    def get_fixed_siblings(
        self, variable: RandomVariable, kind: str, fixed: Collection[RandomVariable]
    ) -> list[RandomVariable]:
        """Return the variables in `fixed` of this `kind` with the same source as `variable`."""
        return [other for other in fixed if other.kind == kind and other.source == variable.source]

    def get_normal_conditions(
        self, variable: RandomVariable, fixed: Collection[RandomVariable]
    ) -> list[RandomVariable]:
        """Return the group's fixed variables if conditioning needs `JointNormal`, else []."""
        posterior = self.posteriors[variable.source]
        parameters = self.get_fixed_siblings(variable, "parameter", fixed)
        draws = self.get_fixed_siblings(variable, "draw", fixed)
        known = [*parameters, *draws]
        involves_draw = draws or variable.kind == "draw"
        if known and involves_draw and len(posterior.base.family.keys) > max(len(parameters), 1):
            joint_normal = posterior.joint_normal
            if joint_normal and joint_normal.supports_variables([variable, *known]):
                return known
        return []

    def get_distribution(self, variable: RandomVariable) -> Distribution:
        """Return the distribution of `variable` given `fixed`. Requires `has_conditional`."""
        if variable.kind == "extra":
            return self.extras[variable]
        if variable.kind == "node":
            analysis = variable.source.analysis
            shared = next(p.shared for s, p in self.posteriors.items() if s.analysis == analysis)
            assert shared is not None
            nodes = np.arange(len(shared.log_weights), dtype=float)
            finite: Distribution = distributions.Finite(nodes, shared.log_weights.reshape(-1, 1))
            return finite
        posterior = self.posteriors[variable.source]
        if known := self.get_normal_conditions(variable, self.fixed):
            joint_normal: JointNormal = posterior.apply_index(posterior.joint_normal)
            return joint_normal.condition_on(variable, {a: self.fixed[a] for a in known})
        if variable.kind == "draw":
            joint = self.get_predictive(variable)
            draws = self.get_fixed_siblings(variable, "draw", self.fixed)
            peers = [draw for draw in draws if draw.draw_id == variable.draw_id]
        elif draws := self.get_fixed_siblings(variable, "draw", self.fixed):
            return self._condition_on_draw(variable, draws[0])
        elif peers := self.get_fixed_siblings(variable, "parameter", self.fixed):
            joint = posterior.apply_index(posterior.get_joint())
        else:
            marginal: Distribution = posterior.apply_index(posterior.get_marginal(variable.key))
            return marginal
        if not isinstance(joint, Joint):
            return joint
        if not peers:
            return joint.marginal(variable.key)
        distribution = joint.condition_on(variable.key, {a.key: self.fixed[a] for a in peers})
        assert distribution is not None
        return distribution

    def get_predictive(self, variable: RandomVariable) -> Any:
        """Return the predictive distribution of a draw; a `Joint` if it is an entry of a vector."""
        posterior = self.posteriors[variable.source]
        known = self.get_fixed_siblings(variable, "parameter", self.fixed)
        if not known:
            return posterior.apply_index(posterior.get_predictive(variable.size))
        family = posterior.base.family
        values = family.stack_parameters({other.key: self.fixed[other].value for other in known})
        if family.experiments and not family.experiments[0].independent:
            marginal = posterior.apply_index(posterior.get_marginal(known[0].key))
            return family.further_outcome(marginal, variable.size, **values)
        return family.outcome(variable.size, **values)

    def _condition_on_draw(self, parameter: RandomVariable, draw: RandomVariable) -> Distribution:
        """Return the distribution of a family's only `parameter`, given the value of `draw`."""
        posterior = self.posteriors[parameter.source]
        prior: Distribution = posterior.apply_index(posterior.get_marginal(parameter.key))
        observed, family = np.broadcast_to(self.fixed[draw].value, self.size), posterior.base.family
        # By default, a family's sufficient statistic is the drawn total.
        if family.experiments and type(family).statistic_given is Family.statistic_given:
            data = family.statistics_of(family.experiments[0], observed, np.array(draw.size))
            return posterior.apply_index(posterior.base).update(data).marginal(parameter.key)

        def log_kernel(theta: ExtendedFloat, batch_index: Index) -> Array:
            outcome: Any = family.outcome(draw.size, **{parameter.key[0]: theta.value})
            log_likelihood = outcome.logpdf(observed[batch_index])
            log: Array = prior.take(batch_index).logpdf(theta) + log_likelihood
            return log

        low, high = (np.broadcast_to(bound, self.size) for bound in prior.support())
        hints = prior.from_unconstrained(prior.get_breakpoints())[0].value
        updated: Distribution = distributions.TabulatedDistribution(
            log_kernel, low, high, np.broadcast_to(hints, (len(hints), self.size))
        )
        return updated
