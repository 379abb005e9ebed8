"""A user's custom density, validated and adapted to the `Family` interface."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.evaluation import FUNCTIONS, OPERATORS, evaluate_expression
from priorly.expressions.nodes import Apply, Name, Node, substitute_nodes, walk_tree
from priorly.expressions.printing import to_latex, to_text
from priorly.family.domains import Domain
from priorly.numerics.arrays import Array
from priorly.symbolic.evaluation import fold_constants
from priorly.symbolic.mean_function import MeanInterpolant, build_mean_function
from priorly.symbolic.messages import DensitySpec, DensityVariable, check_identifiers
from priorly.symbolic.natural_prior import ExponentialFamily, get_exponential_family
from priorly.symbolic.predictive import build_predictive
from priorly.symbolic.sampling_distribution import build_sampling_distribution, check_normalized


class CustomDensity:
    def __init__(
        self, density: Node, support: Sequence[float], domain: Sequence[float], discrete: bool
    ):
        """Raise ExpressionError for an unknown identifier, and otherwise ValueError(cause, fix)."""
        check_identifiers(density, ["x", "theta"])
        low, high = map(float, support)
        if discrete and not all(math.isinf(bound) or bound.is_integer() for bound in (low, high)):
            raise ValueError(
                "the `support` of a discrete density must end at whole numbers",
                "Give the least and the greatest value of `x`, as in `[1, inf]`.",
            )
        theta = DensityVariable("theta", float(domain[0]), float(domain[1]))
        x = DensityVariable("x", low, high, discrete)
        self.model = _build_checked_family(DensitySpec(density, (x,), (theta,)))
        self.domain = _build_domain(theta.low, theta.high, False, False, is_integer=False)
        factors = self.model.factors
        self._row_trees = [_rewrite_gamma(fold_constants(f)) for f in (factors.t, factors.log_psi)]
        if unsupported := [op for tree in self._row_trees for op in _find_unsupported_ops(tree)]:
            raise ValueError(
                f"`{unsupported[0]}` of x cannot be computed over data",
                f"Use `{unsupported[0]}` of theta alone, or write the family as a plugin.",
            )
        # A bound belongs to the support if T and log Ψ are finite there.
        bounds = np.array([low, high])
        t, log_psi = (evaluate_expression(tree, {"x": bounds}) for tree in self._row_trees)
        with_low, with_high = (np.isfinite(bounds) & np.isfinite(t) & np.isfinite(log_psi)).tolist()
        self.support = _build_domain(low, high, with_low, with_high, is_integer=discrete)

    def format_row_formulas(self, field: str) -> list[str]:
        """Return the formulas of T and log Ψ in terms of the data field `field`."""
        return [to_text(substitute_nodes(tree, {"x": Name(field)})) for tree in self._row_trees]

    def expected(self) -> str | None:
        mean = build_mean_function(self.model)
        return to_text(mean) if isinstance(mean, Node) else None

    def expected_curve(self) -> MeanInterpolant | None:
        mean = build_mean_function(self.model)
        return mean if isinstance(mean, MeanInterpolant) else None

    def outcome(self, theta: Array) -> Distribution:
        return build_sampling_distribution(self.model, theta)

    def predictive(self, belief: Distribution) -> Distribution:
        return build_predictive(self.model, belief)

    def latex(self) -> str:
        factors = self.model.factors
        density = to_latex(self.model.density_spec.density)
        log_a, t, b = map(to_latex, (factors.log_a, factors.t, factors.b))
        return (
            rf"\begin{{gathered}} f(x \mid \theta) = {density} \\ \log A(\theta) = {log_a}, "
            rf"\quad T(x) = {t}, \quad B(\theta) = {b} \end{{gathered}}"
        )


@lru_cache(maxsize=64)
def _build_checked_family(spec: DensitySpec) -> ExponentialFamily:
    model = get_exponential_family(spec)
    check_normalized(model)
    return model


def _rewrite_gamma(node: Node) -> Node:
    """Rewrite gamma(u) as exp(lgamma(u)), since row formulas and queries have no `gamma`."""
    if not isinstance(node, Apply):
        return node
    args = tuple(map(_rewrite_gamma, node.args))
    return Apply("exp", (Apply("lgamma", args),)) if node.op == "gamma" else Apply(node.op, args)


def _find_unsupported_ops(tree: Node) -> list[str]:
    used = (node.op for node in walk_tree(tree) if isinstance(node, Apply))
    return [op for op in used if op not in FUNCTIONS and op not in OPERATORS]


def _build_domain(
    low: float, high: float, with_low: bool, with_high: bool, is_integer: bool
) -> Domain:
    limits = []
    if math.isfinite(low):
        limits.append(f"{low:.12g} or more" if with_low else f"above {low:.12g}")
    if math.isfinite(high):
        limits.append(f"at most {high:.12g}" if with_high else f"below {high:.12g}")
    kind = "a whole number" if is_integer else "a number" if limits else "a finite number"
    description = f"{kind}, {' and '.join(limits)}" if limits else kind
    return Domain(description, low, high, with_low, with_high, is_integer)
