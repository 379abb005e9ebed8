"""Symbolic derivations from the density that a family declares."""

import textwrap

from priorly.distributions.base import Distribution
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Apply, Name, Node, Number, substitute_nodes, walk_tree
from priorly.expressions.parser import parse_expression
from priorly.family.base import Family, get_known_numbers
from priorly.symbolic.messages import (
    DensitySpec,
    DensityVariable,
    DerivationStep,
    check_identifiers,
)
from priorly.symbolic.natural_prior import get_exponential_family
from priorly.symbolic.subprocess_runner import run_with_timeout


def build_natural_prior(family: Family, size: float, total: float) -> Distribution:
    """Return the prior A(θ)^size exp(total B(θ)), as a named distribution if it is one.

    Raises ValueError(cause, fix).
    """
    if len(family.keys) != 1 or family.density is None or has_parameter_dependent_support(family):
        raise ValueError(
            f"the `{family.name}` likelihood is not a one-parameter exponential family with a "
            "declared density, so it has no natural prior",
            f"Use its conjugate prior, `{family.prior.name}`.",
        )
    return get_exponential_family(build_density_spec(family)).build_prior(size, total)


def derive_steps(family: Family, of: str | None = None) -> list[DerivationStep]:
    """Return the steps from `family`'s density to its Jeffreys prior, reparametrized by `of`.

    Raises ExpressionError for an invalid name in `of`, and otherwise ValueError(cause, fix).
    """
    if family.density is None:
        raise ValueError(
            f"the `{family.name}` likelihood declares no density of one observation to derive from",
            f"`priorly families {family.name}` shows its conjugate prior and its named priors.",
        )
    note = family.prior_notes.get("jeffreys")
    notes = [DerivationStep("Note", tuple(textwrap.wrap(note, 96)))] if note else []
    if has_parameter_dependent_support(family):
        low, high = family.density.support
        lines = (
            f"f(x) = {family.density.formula}, for x from {low} to {high}",
            "The support moves with the parameter, so the model is not regular: it has no natural",
            "prior, Fisher information or Jeffreys prior of its own.",
            f"Its conjugate prior is {family.prior.name}.",
        )
        return [DerivationStep("Not an exponential family", lines), *notes]
    spec = build_density_spec(family)
    transform = None if of is None else parse_expression(of)
    if transform is not None:
        names = [v.name for v in spec.parameters] + [name for name, _ in spec.known]
        if len(spec.parameters) == 1 and "theta" not in names:
            names.append("theta")
        check_identifiers(transform, names)
    steps: list[DerivationStep] = run_with_timeout("derivation", "generate_steps", spec, transform)
    return steps + notes


def has_parameter_dependent_support(family: Family) -> bool:
    assert family.density is not None
    used = (node for bound in family.density.support for node in walk_tree(parse_expression(bound)))
    return any(isinstance(node, Name) and node.name in family.inferred for node in used)


def build_density_spec(family: Family) -> DensitySpec:
    density = family.density
    assert density is not None
    tree = parse_expression(density.formula)
    if density.per_label:
        return _build_categorical_spec(tree, family)
    numbers = get_known_numbers(family)
    used = {node.name for node in walk_tree(tree) if isinstance(node, Name)}
    bounds = map(parse_expression, density.support)
    low, high = (float(evaluate_expression(bound, numbers)) for bound in bounds)
    parameters = tuple(DensityVariable(name, d.low, d.high) for name, d in family.inferred.items())
    known = tuple((name, value) for name, value in numbers.items() if name in used)
    x = DensityVariable("x", low, high, density.discrete)
    return DensitySpec(tree, (x,), parameters, known)


def _build_categorical_spec(tree: Node, family: Family) -> DensitySpec:
    """Build the product over labels; the last proportion and indicator are 1 minus the others."""
    (name,) = family.inferred
    free = family.labels[:-1]
    observed = tuple(DensityVariable(f"x[{label}]", 0, 1, is_integer=True) for label in free)
    proportions = tuple(DensityVariable(f"{name}[{label}]", 0, 1 / len(free)) for label in free)
    product: Node = Number(1.0)
    remainder: list[Node] = [Number(1.0), Number(1.0)]
    for x, proportion in zip(observed, proportions, strict=True):
        pair_nodes = [Name(x.name), Name(proportion.name)]
        factor = substitute_nodes(tree, {"x": pair_nodes[0], name: pair_nodes[1]})
        product = Apply("*", (product, factor))
        remainder = [Apply("-", pair) for pair in zip(remainder, pair_nodes, strict=True)]
    last = substitute_nodes(tree, {"x": remainder[0], name: remainder[1]})
    return DensitySpec(Apply("*", (product, last)), observed, proportions)
