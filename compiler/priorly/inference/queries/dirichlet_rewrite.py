"""Replace the entries of a normalized vector by independent variables where the sum cancels.

`p[a] / p[b]` and `p[a] > max(p[b], p[c])` are unchanged if Dirichlet entries become gammas.
"""

from priorly.expressions.nodes import Node
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.rewriting import compute_homogeneity_degree, replace_subtree
from priorly.inference.queries.variables import count_variables


def remove_normalization(tree: Node, context: EvaluationContext) -> tuple[Node, EvaluationContext]:
    variables = [
        variable
        for variable in count_variables(tree)
        if variable.kind in ("parameter", "draw", "component")
    ]
    for source in dict.fromkeys(variable.source for variable in variables):
        entries = [variable for variable in variables if variable.source == source]
        if len(entries) < 2 or any(entry.kind != "parameter" for entry in entries):
            continue
        if any(other.source == source for other in context.fixed if other.kind != "extra"):
            continue
        posterior = context.posteriors[source]
        joint = posterior.apply_index(posterior.get_joint())
        if joint is None or compute_homogeneity_degree(tree, entries, is_positive=True) != 0:
            continue
        if joint.get_unnormalized(entries[0].key) is not None:
            for entry in entries:
                unnormalized, context = context.add_variable(joint.get_unnormalized(entry.key))
                tree = replace_subtree(tree, entry, unnormalized)
    return tree, context
