"""Dependence analysis: which variables are independent, and which can be integrated out next.

The functions take the `fixed` variables as an argument, so that integration can be planned before
any value is computed.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TypeGuard

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint
from priorly.expressions.nodes import Node
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.variables import GroupRef, RandomVariable, count_variables

type FixedVariables = Collection[RandomVariable]


def get_node_variable(variable: RandomVariable) -> RandomVariable:
    """Return the variable that indexes the hyperparameter nodes of `variable`'s analysis."""
    return RandomVariable("node", GroupRef(variable.source.analysis, None))


def _get_dependence_key(
    context: EvaluationContext, variable: RandomVariable, fixed: FixedVariables
) -> Hashable:
    """Return a key such that variables with different keys are independent given `fixed`."""
    if variable.kind in ("extra", "node"):
        return variable
    posterior = context.posteriors[variable.source]
    if posterior.shared and get_node_variable(variable) not in fixed:
        return get_node_variable(variable)
    if variable.kind == "draw" and not get_free_parameters(context, variable, fixed):
        return variable.source, variable.draw_id
    return variable.source


def get_free_parameters(
    context: EvaluationContext, variable: RandomVariable, fixed: FixedVariables
) -> list[RandomVariable]:
    keys = context.posteriors[variable.source].base.family.keys
    parameters = (RandomVariable("parameter", variable.source, key) for key in keys)
    return [parameter for parameter in parameters if parameter not in fixed]


def get_dependence_keys(
    context: EvaluationContext, tree: Node, fixed: FixedVariables
) -> set[Hashable]:
    free = (variable for variable in count_variables(tree) if variable not in fixed)
    return {_get_dependence_key(context, variable, fixed) for variable in free}


def partition_independent(
    context: EvaluationContext, trees: Iterable[Node], fixed: FixedVariables
) -> list[list[Node]]:
    """Partition `trees` into sets that are mutually independent given `fixed`."""
    sets: list[tuple[set[Hashable], list[Node]]] = []
    for tree in trees:
        keys, members = get_dependence_keys(context, tree, fixed), [tree]
        for other in [s for s in sets if s[0] & keys]:
            sets.remove(other)
            keys, members = keys | other[0], other[1] + members
        sets.append((keys, members))
    return [members for _, members in sets]


def spans_pooled_groups(context: EvaluationContext, tree: Node) -> bool:
    """Return whether `tree` has free variables of several groups that share hyperparameters."""
    pooled = {
        variable.source
        for variable in context.get_free_variables(tree)
        if variable.kind not in ("extra", "node") and context.posteriors[variable.source].shared
    }
    return len(pooled) > len({source.analysis for source in pooled})


def has_conditional(
    context: EvaluationContext, variable: RandomVariable, fixed: FixedVariables
) -> bool:
    """Return whether the context can give the distribution of `variable` given `fixed`."""
    if variable.kind not in ("parameter", "draw"):
        return variable.kind != "component"
    parameters = context.get_fixed_siblings(variable, "parameter", fixed)
    draws = context.get_fixed_siblings(variable, "draw", fixed)
    posterior = context.posteriors[variable.source]
    if not (parameters or draws) or context.get_normal_conditions(variable, fixed):
        return True
    if variable.kind == "parameter":
        if draws:
            return len(draws) == 1 and len(posterior.base.family.keys) == 1
        return _can_condition(_get_joint(context, variable), variable, parameters)
    peers = [draw for draw in draws if draw.draw_id == variable.draw_id]
    if parameters:
        return not peers and not get_free_parameters(context, variable, fixed)
    predictive = posterior.get_predictive(variable.size)
    return len(draws) == len(peers) and _can_condition(predictive, variable, peers)


def _get_joint(context: EvaluationContext, variable: RandomVariable) -> Joint | None:
    posterior = context.posteriors[variable.source].base
    while components := posterior.get_components():
        posterior = components[0].distribution
    return posterior.get_joint()


def _can_condition(
    joint: object, variable: RandomVariable, conditions: Sequence[RandomVariable]
) -> bool:
    if not isinstance(joint, Joint):
        return False
    element = joint.take(np.zeros(1, int))
    level = 0.5 / len(conditions)
    known = {other.key: element.marginal(other.key).quantile(level) for other in conditions}
    return element.condition_on(variable.key, known) is not None


def get_marginal(context: EvaluationContext, variable: RandomVariable) -> Distribution:
    """Return the unconditional distribution of `variable`, without the batch index applied."""
    if variable.kind in ("extra", "node"):
        return context.get_distribution(variable)
    posterior = context.posteriors[variable.source]
    if variable.kind == "parameter":
        return posterior.get_marginal(variable.key)
    predictive = posterior.get_predictive(variable.size)
    return predictive.marginal(variable.key) if isinstance(predictive, Joint) else predictive


def has_finite_support(distribution: Distribution) -> TypeGuard[distributions.Finite]:
    return distribution.discrete and isinstance(distribution, distributions.Finite)


def is_continuous(distribution: Distribution) -> bool:
    return not any(part.discrete for _, part in distribution.get_components())


def is_smooth_unimodal(distribution: Distribution) -> bool:
    """Return whether the unconstrained density is analytic, with no tail that can hide a mode."""
    smooth_types = (distributions.Beta, distributions.Gamma, distributions.Normal)
    return isinstance(distribution, smooth_types) or getattr(
        distribution, "is_smooth_unimodal", False
    )


def find_outer_candidates(
    context: EvaluationContext, variables: Sequence[RandomVariable], fixed: FixedVariables
) -> list[RandomVariable]:
    """Return the variables, in `variables` or latent, that can be integrated out first."""
    clusters: dict[Hashable, list[RandomVariable]] = {}
    for variable in variables:
        clusters.setdefault(_get_dependence_key(context, variable, fixed), []).append(variable)
    candidates = []
    for key, cluster in clusters.items():
        first = cluster[0]
        if len({variable.source for variable in cluster}) > 1:
            assert isinstance(key, RandomVariable)
            return [key]
        if indicators := [variable for variable in cluster if variable.kind == "component"]:
            return indicators[:1]
        if len(cluster) == 1 and has_conditional(context, first, fixed):
            candidates.append(first)
            continue
        mixture = RandomVariable("component", first.source)
        if context.posteriors[first.source].get_components() and mixture not in fixed:
            return [mixture]
        group_candidates = _find_group_candidates(context, cluster, fixed)
        candidates += [a for a in group_candidates if has_conditional(context, a, fixed)]
    return candidates


def _find_group_candidates(
    context: EvaluationContext, cluster: list[RandomVariable], fixed: FixedVariables
) -> list[RandomVariable]:
    parameters = [variable for variable in cluster if variable.kind == "parameter"]
    draws = [variable for variable in cluster if variable.kind == "draw"]
    unknown = get_free_parameters(context, cluster[0], fixed)
    has_one_parameter = len(context.posteriors[cluster[0].source].base.family.keys) == 1
    is_pair = parameters and has_one_parameter and len(draws) == 1
    if is_pair and get_marginal(context, draws[0]).discrete:
        # In the other order, the integrand would be a step function of the parameter.
        return draws if is_continuous(get_marginal(context, parameters[0])) else parameters
    if not parameters and len(draws) > 1 and len({draw.draw_id for draw in draws}) == 1:
        return draws
    joint_normal = None if has_one_parameter else context.posteriors[cluster[0].source].joint_normal
    normal = draws[:2] if joint_normal and joint_normal.supports_variables(cluster) else []
    return [*(parameters or (unknown[::-1] if len(unknown) <= 2 else [])), *normal]
