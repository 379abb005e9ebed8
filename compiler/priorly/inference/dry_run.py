"""Validation of queries and designs on fits to no rows, with placeholders for invalid sections.

A section of a partly loaded spec may be None because it is invalid, so nothing is inferred from it.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from priorly.data import reduce_data
from priorly.errors import SpecError
from priorly.expressions.nodes import CONNECTIVES, Apply, Name, walk_tree
from priorly.family.registry import POOLED_PRIORS
from priorly.inference.analysis import Analysis
from priorly.inference.fit import fit_model
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.binding import Fits
from priorly.model import Model
from priorly.spec.model import CompareSpec, Expression, PriorSpec, Spec
lazy from priorly.inference.design import Design

_EVENT_OPS = ("P", "BF", *CONNECTIVES)
_PLACEHOLDER_GROUPS = ("another group", "yet another")


def fit_placeholder(model: Model, top_level: Spec) -> Fit | None:
    """Fit `model` to no rows, under a flat prior if its own is unusable. None if that fails too."""
    if _needs_labels_from_data(model):
        return None
    spec, prior = model.spec, model.spec.prior
    if spec.data is None or spec.data.by:
        # The groups are unknown, so any that the spec names are assumed to exist.
        groups = [*_list_named_groups(top_level), *_PLACEHOLDER_GROUPS]
    else:
        groups = [*spec.data.groups, *(prior.groups if prior else ())] or ["all"]
    if prior and prior.family not in POOLED_PRIORS:
        with suppress(SpecError):
            return _fit_without_rows(model, groups)
    flat = PriorSpec("uniform", spec.location["prior"])
    with suppress(SpecError):
        return _fit_without_rows(Model(replace(spec, prior=flat), model.registry), groups)
    return None


def validate_queries(spec: Spec, fits: Fits) -> None:
    """Bind the questions, comparison and decision of `spec` to fits from `fit_placeholder`."""
    has_specified_priors = all(fits[n].prior_spec is part.prior for n, part in spec.parts.items())

    def select_checkable(expressions: Mapping[str, Expression]) -> Mapping[str, Expression]:
        if has_specified_priors:
            return expressions
        return {name: e for name, e in expressions.items() if not _may_name_component(e)}

    questions, decision = select_checkable(spec.questions), select_checkable(spec.decision)
    compare = _complete_split(spec, fits)
    Analysis(replace(spec, questions=questions, decision=decision, compare=compare), fits)


def validate_design(model: Model) -> None:
    """Validate the design of a valid spec with a data source, on its named groups and no rows."""
    spec = model.spec
    if spec.design is None or spec.prior is None or spec.prior.family in POOLED_PRIORS:
        return
    if _needs_labels_from_data(model):
        return
    named = [*model.request.groups, *_list_named_groups(spec, model.request.labels)]
    fit = _fit_without_rows(model, named if spec.data and spec.data.by else ["all"])
    if fit.posterior.proper.all() or not spec.design.continues_from_data:
        rules = Analysis(replace(spec, questions={}, compare=None), {None: fit}).rules
        Design(spec.design, model, fit, rules, None)


def _fit_without_rows(model: Model, groups: Sequence[str]) -> Fit:
    request = replace(model.request, data=None, groups=tuple(dict.fromkeys(groups)))
    (empty,) = reduce_data([request], model.spec.directory)
    return fit_model(model, empty.overall)


def _needs_labels_from_data(model: Model) -> bool:
    domains = model.family_class.inferred.values()
    return not model.request.labels and any(domain.shape != "one" for domain in domains)


def _complete_split(spec: Spec, fits: Fits) -> CompareSpec | None:
    """Return `spec.compare` with a weight in `split` for each group that may not exist."""
    compare = spec.compare
    if compare is None or not compare.split:
        return compare
    first = next(iter(fits.values()))
    if any(fit.groups != first.groups for fit in fits.values()):
        return None if compare.is_split_only else replace(compare, split={})
    if _PLACEHOLDER_GROUPS[0] not in first.groups:
        return compare
    # Only a group that this spec names is certain to exist, and to need a weight.
    certain_groups = () if spec.analyses else _list_named_groups(spec, first.data.labels)
    defaults = {group: 1.0 for group in first.groups if group not in certain_groups}
    return replace(compare, split={**defaults, **compare.split})


def _may_name_component(expression: Expression) -> bool:
    """Return whether a name is used as an event, as a mixture component is."""
    calls = (n for n in walk_tree(expression.tree) if isinstance(n, Apply) and n.op in _EVENT_OPS)
    return any(isinstance(argument, Name) for call in calls for argument in call.args)


def _list_named_groups(spec: Spec, element_labels: Sequence[str] = ()) -> list[str]:
    """`element_labels` index a vector parameter, in the same syntax as a group label."""
    compare = spec.compare
    expressions = [*spec.questions.values(), *spec.decision.values(), compare and compare.of]
    names = (
        node
        for expression in expressions
        if expression
        for node in walk_tree(expression.tree)
        if isinstance(node, Name)
    )
    labels = [label for name in names for label in name.labels[:1] if label not in element_labels]
    labels += [compare.baseline] if compare and compare.baseline else []
    labels += [label for label, weight in compare.split.items() if weight] if compare else []
    labels += list(spec.prior.groups) if spec.prior else []
    return labels + [label for part in spec.analyses.values() for label in _list_named_groups(part)]
