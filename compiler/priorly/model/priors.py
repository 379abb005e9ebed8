"""Construction of priors from their specs, with validation against the likelihood.

Groups whose priors differ only in numeric values are built together, as one batch.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from priorly.distributions.derived.composite import normalize_log_weights
from priorly.errors import DiagnosticCollector, SourceLocation, SpecError, suggest_choices
from priorly.family.base import Family
from priorly.family.priors import PriorFamily
from priorly.family.registry import NAMED_PRIORS, POOLED_PRIORS, Registry
from priorly.model import prior_validation
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.discrete import DiscreteDistribution
from priorly.model.elicitation.constraints import get_constraint_keys
from priorly.model.elicitation.search import elicit_parameters
from priorly.model.heterogeneous import concatenate_priors
from priorly.model.likelihood import Likelihood, get_periods
from priorly.model.mixture import MixtureDistribution
from priorly.model.nonconjugate import NonconjugateDistribution
from priorly.model.scalar import TruncationBounds
from priorly.model.truncation import truncate_prior
from priorly.spec.model import PriorSpec
lazy from priorly.model import circular
lazy from priorly.symbolic.family_density import build_natural_prior

type PriorSpecs = Sequence[PriorSpec]


def check_groups(spec: PriorSpec, groups: Sequence[str]) -> None:
    """Raise if `spec` has per-group priors and lacks one for a label in `groups`."""
    if spec.groups and (missing := [label for label in groups if label not in spec.groups]):
        fix = f"Add `{missing[0]}` under `groups`."
        if unused := sorted(spec.groups.keys() - set(groups)):
            fix += f" There is a prior, but no data, for `{'`, `'.join(unused[:5])}`."
        raise spec.location["groups"].key.build_error(f"the group `{missing[0]}` has no prior", fix)


@contextmanager
def locate_errors(location: SourceLocation) -> Iterator[None]:
    """Convert a family's `ValueError(cause, fix)` into a `SpecError` at `location`."""
    try:
        yield
    except ValueError as error:
        raise location.build_error(*map(str, error.args[:2])) from None


class PriorBuilder:
    def __init__(self, family: Family, registry: Registry):
        self.family, self.registry = family, registry
        self.notes: list[str] = []
        """Report notes on the priors built so far."""

    def build_prior(self, spec: PriorSpec, groups: Sequence[str]) -> ParameterDistribution:
        """Return a prior of size 1 if all groups share it, else one batched over `groups`."""
        if not spec.groups:
            return self._build_outermost([spec])
        check_groups(spec, groups)
        group_specs = [spec.groups[label] for label in groups]
        batches: dict[Hashable, list[int]] = {}
        for position, group_spec in enumerate(group_specs):
            batches.setdefault(self._get_batch_key(group_spec), []).append(position)
        diagnostics, partitions = DiagnosticCollector(), []
        for positions in batches.values():
            with diagnostics.catch_errors():
                distribution = self._build_outermost([group_specs[i] for i in positions])
                partitions.append((np.array(positions), distribution))
        diagnostics.raise_if_any()
        return concatenate_priors(partitions)

    def _build_outermost(self, specs: PriorSpecs) -> ParameterDistribution:
        prior = self._build_batch(specs, TruncationBounds.create_unbounded())
        if isinstance(prior, ConjugateDistribution) or not get_periods(self.family):
            return prior
        return circular.wrap_prior(prior, specs[0])

    def _build_batch(
        self, specs: PriorSpecs, enclosing_bounds: TruncationBounds
    ) -> ParameterDistribution:
        """Build `specs` of one structure. `enclosing_bounds` come from the mixtures around them."""
        spec = specs[0]
        if spec.family in POOLED_PRIORS or spec.groups:
            raise spec.location.build_error(
                f"`{spec.family or 'groups'}` is about all the groups, so it cannot stand here",
                "Make it the whole `prior`.",
            )
        bounds = TruncationBounds(
            np.array([-np.inf if s.lower is None else s.lower for s in specs]),
            np.array([np.inf if s.upper is None else s.upper for s in specs]),
        )
        if bounds:
            key = "upper" if spec.lower is None else "lower"
            prior_validation.require_scalar_parameter(self.family, spec.location[key])
        distribution = self._build_untruncated(specs, bounds & enclosing_bounds)
        return truncate_prior(distribution, bounds, specs) if bounds else distribution

    def _build_untruncated(
        self, specs: PriorSpecs, bounds: TruncationBounds
    ) -> ParameterDistribution:
        name = specs[0].family
        if name in NAMED_PRIORS:
            return self._build_named(specs[0])
        if name in ("point", "discrete"):
            return self._build_discrete(specs)
        if name == "mixture":
            return self._build_mixture(specs, bounds)
        if name == self.family.prior.name:
            conjugate = self._build_distribution(specs, self.family.prior)
            return ConjugateDistribution(self.family, conjugate)
        if name == "natural":
            return self._build_natural(specs[0])
        prior = self.registry.priors[name]
        prior_validation.check_support(prior, self.family, self.registry, specs, bounds)
        if "size" in get_constraint_keys(specs[0], prior):
            cause = f"only a conjugate prior, here `{self.family.prior.name}`, has a `size`"
            fix = "State `sd` or a quantile in place of `size`."
            raise specs[0].location["size"].key.build_error(cause, fix)
        distribution: Any = self._build_distribution(specs, prior)
        serialized = prior.serialize_distribution(distribution)
        return NonconjugateDistribution(
            self.family, distribution, serialized, Likelihood(self.family)
        )

    def _build_named(self, spec: PriorSpec) -> ConjugateDistribution:
        named = self.family.named_priors()
        if spec.family not in named:
            raise spec.location.build_error(
                f"the `{self.family.name}` likelihood has no `{spec.family}` prior",
                suggest_choices("", [*named, self.family.prior.name]),
            )
        note = self.family.prior_notes.get(spec.family)
        if note and note not in self.notes:
            self.notes.append(note)
        return ConjugateDistribution(self.family, named[spec.family])

    def _build_distribution(self, specs: PriorSpecs, prior: PriorFamily) -> Any:
        """Build a distribution of the family `prior`, from its parameters or by elicitation."""
        spec = specs[0]
        values: Mapping[str, Any] = spec.parameters
        if get_constraint_keys(spec, prior) or spec.of:
            prior_validation.check_elicitation(prior, self.family, spec)
            with locate_errors(spec.location):
                values, notes = elicit_parameters(specs, prior, self.family)
            self.notes += notes
        elif len(specs) > 1:
            labelled = {key for key, domain in prior.parameters.items() if domain.shape != "one"}
            values = {
                key: value if key in labelled else np.array([s.parameters[key] for s in specs])
                for key, value in values.items()
            }
        try:
            with locate_errors(spec.location):
                return prior.build_distribution(values, self.family)
        except SpecError:
            if len(specs) > 1:
                for group_spec in specs:  # Raises at the invalid group's location.
                    self._build_distribution([group_spec], prior)
            raise

    def _build_natural(self, spec: PriorSpec) -> ParameterDistribution:
        prior_validation.require_scalar_parameter(self.family, spec.location)
        size, total = spec.parameters["size"], spec.parameters["total"]
        if isinstance(total, Mapping):
            raise spec.location["total"].build_error(
                "`total` must be one number", "Write it as `total: 2`."
            )
        with locate_errors(spec.location):
            distribution = build_natural_prior(self.family, size, total)
        if type(distribution) is self.family.prior.distribution:
            return ConjugateDistribution(self.family, distribution)
        serialized = {"family": "natural", "size": size, "total": total}
        return NonconjugateDistribution(
            self.family, distribution, serialized, Likelihood(self.family)
        )

    def _build_discrete(self, specs: PriorSpecs) -> DiscreteDistribution:
        spec = specs[0]
        key = "value" if spec.family == "point" else "values"
        values = np.atleast_1d(np.asarray(spec.parameters[key], dtype=float))
        values = prior_validation.validate_discrete_values(values, self.family, spec.location[key])
        equal_weights = np.ones(len(values))
        weights = np.array([s.parameters.get("weights", equal_weights) for s in specs], float).T
        with np.errstate(divide="ignore"):
            return DiscreteDistribution(self.family, values, normalize_log_weights(np.log(weights)))

    def _build_mixture(self, specs: PriorSpecs, bounds: TruncationBounds) -> MixtureDistribution:
        diagnostics, components = DiagnosticCollector(), []
        names = tuple(specs[0].components)
        for name in names:
            with diagnostics.catch_errors():
                component_specs = [spec.components[name] for spec in specs]
                components.append(component := self._build_batch(component_specs, bounds))
                for i in np.flatnonzero(~component.proper).tolist():
                    raise component_specs[i].location.build_error(
                        f"the component `{name}` is improper, so its weight would mean nothing",
                        f"Give it a proper `{self.family.prior.name}` prior over the plausible "
                        "values. The wider it is, the less weight it keeps after the data.",
                    )
        diagnostics.raise_if_any()
        weights = np.array([[spec.components[name].weight for spec in specs] for name in names])
        for i in np.flatnonzero(~weights.any(axis=0)).tolist():
            location = specs[i].location["components"].key
            raise location.build_error("every weight is 0", "Make one above 0.")
        with np.errstate(divide="ignore"):
            log_weights = normalize_log_weights(np.log(weights))
        return MixtureDistribution(self.family, names, log_weights, tuple(components))

    def _get_batch_key(self, spec: PriorSpec) -> Hashable:
        """Return a key that is equal for specs that differ only in values that can be batched."""
        domains = self.family.prior.parameters if spec.family == self.family.prior.name else {}

        def get_value_key(key: str, value: Any) -> Hashable:
            if key == "quantiles":
                return tuple(sorted(value))
            if key in ("value", "values"):
                return np.asarray(value, dtype=float).tobytes()
            if spec.family == "natural" or (key in domains and domains[key].shape != "one"):
                return repr(value)
            return None

        return (
            spec.family,
            frozenset((key, get_value_key(key, value)) for key, value in spec.parameters.items()),
            spec.of and spec.of.tree,
            spec.lower is None,
            spec.upper is None,
            tuple((name, self._get_batch_key(part)) for name, part in spec.components.items()),
        )
