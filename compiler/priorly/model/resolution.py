"""Selection of a spec's family and validation of its priors, before any data are read."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from priorly.data.request import DataRequest
from priorly.errors import DiagnosticCollector
from priorly.expressions.nodes import Name, walk_tree
from priorly.family.base import Family
from priorly.family.priors import RANK_BY_SHAPE
from priorly.family.registry import POOLED_PRIORS, Registry
from priorly.model.base import ParameterDistribution
from priorly.model.hyperpriors import build_hyperprior
from priorly.model.priors import PriorBuilder, locate_errors
from priorly.spec.model import PriorSpec, Spec
lazy from priorly.model import pooling


def resolve_model(spec: Spec, registry: Registry) -> Model:
    """Build the `Model` of `spec`, raising the errors of its prior and sensitivity priors."""
    model = Model(spec, registry)
    diagnostics = DiagnosticCollector()
    for prior in (spec.prior, *spec.sensitivity.values()):
        if prior is not None:
            with diagnostics.catch_errors():
                model.validate_prior(prior)
    diagnostics.raise_if_any()
    return model


class Model:
    """A spec's likelihood and priors, cached across segments and history steps."""

    def __init__(self, spec: Spec, registry: Registry):
        assert spec.likelihood is not None
        self.spec, self.registry, self.likelihood = spec, registry, spec.likelihood
        self.build_hyperprior = partial(build_hyperprior, registry)
        with locate_errors(self.likelihood.location):
            self.family_class = registry.select_family(
                self.likelihood.family, self.likelihood.known
            )
        self._families: dict[tuple[str, ...], Family] = {}
        self._priors: dict[Hashable, tuple[PriorSpec, ParameterDistribution, tuple[str, ...]]] = {}
        unlabelled = self.get_family(())
        candidates = (
            unlabelled.get_declared_labels(parameters)
            for parameters in _walk_parameters(spec.prior)
        )
        labels = next(filter(None, candidates), None) or unlabelled.get_declared_labels({})
        self._has_labels = any(domain.shape != "one" for domain in unlabelled.inferred.values())
        self.request = DataRequest(
            spec.data,
            unlabelled.forms,
            unlabelled.values,
            labels,
            self._get_default_groups(unlabelled),
        )

    def get_family(self, labels: tuple[str, ...]) -> Family:
        if labels not in self._families:
            with locate_errors(self.likelihood.location):
                self._families[labels] = self.family_class(self.likelihood.known, labels)
        return self._families[labels]

    def get_prior(
        self, spec: PriorSpec, labels: tuple[str, ...], groups: Sequence[str]
    ) -> tuple[ParameterDistribution, tuple[str, ...]]:
        """Return the cached, unpooled prior for `spec`, and its notes."""
        key = id(spec), labels, tuple(groups) if spec.groups else None
        if key not in self._priors:
            builder = PriorBuilder(self.get_family(labels), self.registry)
            # The reference to `spec` prevents reuse of its id.
            self._priors[key] = spec, builder.build_prior(spec, groups), tuple(builder.notes)
        return self._priors[key][1:]

    def validate_prior(self, prior: PriorSpec) -> None:
        """Raise the errors in `prior` that can be detected without data."""
        labels = self.request.labels
        if prior.family in POOLED_PRIORS:
            pooling.validate_pooled_prior(prior, self.get_family(labels), self.build_hyperprior)
        elif not self._has_labels or (labels and self.spec.data is None):
            self.get_prior(prior, labels, list(prior.groups))
        elif not labels and self.spec.data is None:
            raise self.likelihood.location.build_error(
                f"the entries of `{next(iter(self.get_family(()).inferred))}` are not named",
                "Add `data`, or list them under `likelihood` or in the prior's parameters.",
            )
        elif not any(isinstance(v, Mapping) for p in _walk_parameters(prior) for v in p.values()):
            # The data will supply the labels. A prior without labels is valid for any labels or
            # none.
            self.get_prior(prior, labels or ("first", "second"), list(prior.groups))

    def _get_default_groups(self, family: Family) -> tuple[str, ...]:
        """Return the group labels to use when there are no data."""
        spec = self.spec
        named = [*spec.prior.groups] if spec.prior else []
        if design := spec.design:
            sizes = (size for size in (design.size, *design.looks) if isinstance(size, Mapping))
            ratio = design.find_size.ratio if design.find_size else {}
            scenarios = (scenario.groups for scenario in design.scenarios.values())
            named += [label for part in (*sizes, ratio, *scenarios) for label in part]
        return tuple(dict.fromkeys(named or self._find_referenced_groups(family))) or ("all",)

    def _find_referenced_groups(self, family: Family) -> Iterator[str]:
        """Yield the groups in the decision and questions: `b` in `p[b]` or `p[b][red]`."""
        for expression in (*self.spec.decision.values(), *self.spec.questions.values()):
            for node in walk_tree(expression.tree):
                if isinstance(node, Name):
                    domain = family.inferred.get(node.name)
                    rank = RANK_BY_SHAPE[domain.shape] if domain else int(self._has_labels)
                    yield from node.labels[:1] if len(node.labels) > rank else ()


def _walk_parameters(prior: PriorSpec | None) -> Iterator[Mapping[str, Any]]:
    """Yield the parameters of `prior` and its nested priors, except the unlabelled `quantiles`."""
    if prior is not None:
        yield {key: value for key, value in prior.parameters.items() if key != "quantiles"}
        for nested in (*prior.groups.values(), *prior.components.values()):
            yield from _walk_parameters(nested)
