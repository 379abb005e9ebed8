"""Contexts at fixed hyperparameter nodes, where hierarchical groups are independent."""

from dataclasses import replace
from typing import cast

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.variables import RandomVariable
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
lazy from priorly.model.pooling.nodes import QuadratureNodes


def get_hyperparameter_rule(
    variable: RandomVariable, context: EvaluationContext
) -> QuadratureNodes:
    """Return the quadrature rule of the population that `variable` belongs to."""
    analysis = variable.source.analysis
    posterior = next(p for source, p in context.posteriors.items() if source.analysis == analysis)
    return cast(QuadratureNodes, posterior.shared)


def get_pooled_variables(tree: Node, context: EvaluationContext) -> list[RandomVariable]:
    """Return the free variables of `tree` that have a hierarchical prior."""
    variables = context.get_free_variables(tree)
    return [v for v in variables if v.kind != "extra" and context.posteriors[v.source].shared]


def condition_on_first_node(
    context: EvaluationContext, variable: RandomVariable
) -> EvaluationContext:
    """Fix the hyperparameters of `variable` at one node, to inspect the conditional structure."""
    return context.condition_on(get_node_variable(variable), ExtendedFloat(0.0))


def refine_context(context: EvaluationContext) -> EvaluationContext | None:
    """Return `context` with finer hyperparameter rules; None if none can be refined."""
    shared = (posterior.shared for posterior in context.posteriors.values())
    rules = {id(rule): rule.refine_rule() for rule in shared if rule}
    if not any(rules.values()):
        return None
    posteriors = {
        source: replace(posterior, shared=rules.get(id(posterior.shared)) or posterior.shared)
        for source, posterior in context.posteriors.items()
    }
    return replace(context, posteriors=posteriors, plan_cache={})


def condition_on_hyperparameters(
    context: EvaluationContext,
    node: RandomVariable,
    locations: Array,
    dispersions: Array,
    index: Index,
) -> EvaluationContext:
    """Return the batch elements at `index`, each at its own location and dispersion."""
    context, nodes = context.take(index), get_hyperparameter_rule(node, context)
    explicit_nodes = nodes.with_values(locations, dispersions)
    posteriors = {
        source: replace(p, shared=explicit_nodes) if p.shared is nodes else p
        for source, p in context.posteriors.items()
    }
    node_index = ExtendedFloat(np.arange(len(index)))
    return replace(context, posteriors=posteriors).condition_on(node, node_index)
