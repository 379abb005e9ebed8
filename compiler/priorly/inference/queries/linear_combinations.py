"""Replace a linear combination of variables by one variable with a closed-form distribution."""

from functools import reduce

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint
from priorly.expressions.nodes import COMPARISONS, Apply, Node, walk_tree
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    get_dependence_keys,
    has_conditional,
    partition_independent,
)
from priorly.inference.queries.rewriting import ZERO, LinearForm, replace_subtree, to_linear_form
from priorly.inference.queries.variables import RandomVariable, apply_op


def is_separable(part: Node, tree: Node, context: EvaluationContext) -> bool:
    """Return whether `part` is independent of what remains of `tree` without it."""
    part_keys = get_dependence_keys(context, part, context.fixed)
    remainder = replace_subtree(tree, part, ZERO)
    return part_keys.isdisjoint(get_dependence_keys(context, remainder, context.fixed))


def get_random_terms(form: LinearForm, context: EvaluationContext) -> dict[Node, float]:
    return {term: w for term, w in form.weights.items() if context.get_free_variables(term)}


def merge_linear_terms(tree: Node, context: EvaluationContext) -> tuple[Node, EvaluationContext]:
    if len(context.get_free_variables(tree)) < 2:
        return tree, context
    for part in walk_tree(tree):
        if not (isinstance(part, Apply) and part.op in ("+", "-", *COMPARISONS)):
            continue
        is_comparison = part.op in COMPARISONS
        form = to_linear_form(apply_op("-", *part.args) if is_comparison else part)
        random_terms = get_random_terms(form, context)
        if len(random_terms) < 2 or not all(isinstance(t, RandomVariable) for t in random_terms):
            continue
        distribution = _build_sum_distribution(random_terms, context)
        if distribution is None or not is_separable(part, tree, context):
            continue
        variable, context = context.add_variable(distribution)
        fixed_terms = {term: w for term, w in form.weights.items() if term not in random_terms}
        merged = LinearForm({variable: 1.0, **fixed_terms}, form.constant).to_tree()
        merged = apply_op(part.op, merged, ZERO) if is_comparison else merged
        return merge_linear_terms(replace_subtree(tree, part, merged), context)
    return tree, context


def _build_sum_distribution(
    weights: dict[Node, float], context: EvaluationContext
) -> Distribution | None:
    """Return the closed-form distribution of the sum with these `weights`, or None."""
    terms: list[tuple[float, Distribution | None]] = []
    for members in partition_independent(context, weights, context.fixed):
        variables = [member for member in members if isinstance(member, RandomVariable)]
        if len(variables) == 1 and has_conditional(context, variables[0], context.fixed):
            terms.append((weights[variables[0]], context.get_distribution(variables[0])))
        else:
            group_weights = {variable: weights[variable] for variable in variables}
            terms.append((1.0, _build_group_sum(group_weights, context)))
        if len(members) == len(weights):
            return terms[0][1]
        if not isinstance(terms[-1][1], distributions.Normal):
            return None
    normals = [(weight, distribution) for weight, distribution in terms if distribution is not None]
    total: Distribution = distributions.Normal(
        reduce(np.add, (weight * distribution.mean() for weight, distribution in normals)),
        reduce(np.hypot, (weight * distribution.sd() for weight, distribution in normals)),
    )
    return total


def _build_group_sum(
    weights: dict[RandomVariable, float], context: EvaluationContext
) -> Distribution | None:
    first = next(iter(weights))
    if any(a.source != first.source or a.kind == "component" for a in weights):
        return None
    if any(a.source == first.source for a in context.fixed if a.kind in ("parameter", "draw")):
        return None
    posterior = context.posteriors[first.source]
    if len({(variable.kind, variable.draw_id) for variable in weights}) > 1:
        joint_normal = posterior.apply_index(posterior.joint_normal)
        return joint_normal.combine_linear(weights) if joint_normal else None
    is_draw = first.kind == "draw"
    joint = (
        context.get_predictive(first) if is_draw else posterior.apply_index(posterior.get_joint())
    )
    by_key = {variable.key: weight for variable, weight in weights.items()}
    return joint.linear(by_key) if isinstance(joint, Joint) else None
