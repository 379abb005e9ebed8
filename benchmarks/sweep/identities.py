"""Expressions that are known to have a named distribution, which priorly must compute.

The function names are the topic names of the sweep.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from sweep.continuous import mp
from sweep.subjects import ParameterSampler

type Spec = dict[str, Any]
_MAX_TABULATED_SHAPE = 1e7


class Identity(NamedTuple):
    spec: Spec
    quantity: str
    name: str
    """The distribution's key in `subjects.NAMED`."""
    parameters: tuple[Any, ...]
    offset: float = 0.0
    """The quantity is this plus the named distribution."""


def build_grouped_spec(
    likelihood: Any, family: str, fields: str, *groups: tuple[float, ...]
) -> Spec:
    """Groups a, b, c… with these priors and no data."""
    priors = (
        {"family": family, **dict(zip(fields.split(), values, strict=True))} for values in groups
    )
    labels = [chr(97 + i) if len(groups) <= 26 else f"g{i}" for i in range(len(groups))]
    return {"likelihood": likelihood, "prior": {"groups": dict(zip(labels, priors, strict=True))}}


def build_beta_spec(*groups: tuple[float, ...]) -> Spec:
    return build_grouped_spec("binomial", "beta", "alpha beta", *groups)


def build_gamma_spec(*groups: tuple[float, ...]) -> Spec:
    return build_grouped_spec("poisson", "gamma", "shape rate", *groups)


def build_normal_spec(*groups: tuple[float, ...]) -> Spec:
    return build_grouped_spec("normal", "normal_inverse_gamma", "mean kappa shape scale", *groups)


def build_dirichlet_spec(*alpha: float) -> Spec:
    prior = {"family": "dirichlet", "alpha": dict(zip("abcdefgh", alpha, strict=False))}
    return {"likelihood": "categorical", "prior": prior}


def _draw_cumulative_shapes(r: ParameterSampler, count: int, maximum: float = 1e15) -> list[float]:
    """Draw cumulative sums of shapes that are distinct as doubles."""
    sums = [r.shape(maximum)]
    while len(sums) < count:
        sums.append(sums[-1] + max(r.shape(maximum), sums[-1] * 1e-9))
    return sums


def rate_ratio(r: ParameterSampler) -> Identity:
    a, b, unit = r.shape(), r.shape(), r.unit()
    other = r.draw_near(unit * b / a)
    spec = build_gamma_spec((a, unit), (b, other))
    return Identity(spec, "rate[a] / rate[b]", "beta prime", (a, b, mp.mpf(other) / unit))


def lift(r: ParameterSampler) -> Identity:
    return rate_ratio(r)._replace(quantity="rate[a] / rate[b] - 1", offset=-1.0)


def rate_share(r: ParameterSampler) -> Identity:
    # Under a smaller shape the share has mass within 1e-308 of 1, and its mode is not given.
    a, b, unit = r.shape(), max(r.shape(), 0.05), r.unit()
    return Identity(
        build_gamma_spec((a, unit), (b, unit)), "rate[a] / (rate[a] + rate[b])", "beta", (a, b)
    )


def rate_sum(r: ParameterSampler) -> Identity:
    a, b, unit = r.shape(), r.shape(), r.unit()
    return Identity(
        build_gamma_spec((a, unit), (b, unit)), "rate[a] + rate[b]", "gamma", (mp.mpf(a) + b, unit)
    )


def sum_of_three(r: ParameterSampler) -> Identity:
    shapes, unit = [r.shape() for _ in range(3)], r.unit()
    spec = build_gamma_spec(*((shape, unit) for shape in shapes))
    return Identity(spec, "rate[a] + rate[b] + rate[c]", "gamma", (mp.fsum(shapes), unit))


def product_of_proportions(r: ParameterSampler) -> Identity:
    a, second, last = _draw_cumulative_shapes(r, 3)
    spec = build_beta_spec((a, second - a), (second, last - second))
    return Identity(spec, "p[a] * p[b]", "beta", (a, mp.mpf(second - a) + (last - second)))


def either_of_two(r: ParameterSampler) -> Identity:
    b, second, last = _draw_cumulative_shapes(r, 3)
    spec = build_beta_spec((second - b, b), (last - second, second))
    total = mp.mpf(second - b) + (last - second)
    return Identity(spec, "1 - (1 - p[a]) * (1 - p[b])", "beta", (total, b))


def revenue(r: ParameterSampler) -> Identity:
    (a, total), unit = _draw_cumulative_shapes(r, 2), r.unit()
    spec = {
        "analyses": {"x": build_beta_spec((a, total - a)), "y": build_gamma_spec((total, unit))}
    }
    return Identity(spec, "x.p[a] * y.rate[a]", "gamma", (a, unit))


def odds(r: ParameterSampler) -> Identity:
    a, b = r.shape(), r.shape()
    return Identity(build_beta_spec((a, b)), "p[a] / (1 - p[a])", "beta prime", (a, b, 1))


def complement(r: ParameterSampler) -> Identity:
    a, b = r.shape(), r.shape()
    return Identity(build_beta_spec((a, b)), "1 - p[a]", "beta", (b, a))


def trials_for_one(r: ParameterSampler) -> Identity:
    a, b = r.shape(), r.shape()
    return Identity(build_beta_spec((a, b)), "1 / p[a]", "beta prime", (b, a, 1), 1.0)


def waiting_time(r: ParameterSampler) -> Identity:
    shape, unit = r.shape(), r.unit()
    return Identity(build_gamma_spec((shape, unit)), "1 / rate[a]", "inverse gamma", (shape, unit))


def survival(r: ParameterSampler) -> Identity:
    rate = r.shape()
    return Identity(build_gamma_spec((1, rate)), "exp(-rate[a])", "beta", (rate, 1))


def any_of_many(r: ParameterSampler) -> Identity:
    b, n = r.shape(), r.count(1e9)
    return Identity(build_beta_spec((1, b)), f"1 - (1 - p[a]) ** {n}", "beta", (1, mp.mpf(b) / n))


def larger_of_two(r: ParameterSampler) -> Identity:
    a, b = r.shape(), r.shape()
    return Identity(build_beta_spec((a, 1), (b, 1)), "max(p[a], p[b])", "beta", (mp.mpf(a) + b, 1))


def variance_ratio(r: ParameterSampler) -> Identity:
    a, b, unit = r.shape(), r.shape(), r.unit()
    other = r.draw_near(unit * b / a)
    spec = build_normal_spec((0, 1, a, unit), (0, 1, b, other))
    return Identity(spec, "variance[a] / variance[b]", "beta prime", (b, a, mp.mpf(unit) / other))


def cauchy_difference(r: ParameterSampler) -> Identity:
    (mean, unit), times = r.draw_location_scale(), r.log_uniform(1e-4, 1e4)
    spec = build_normal_spec((mean, 1, 0.5, unit**2 / 2), (0, 1, 0.5, (times * unit) ** 2 / 2))
    return Identity(spec, "mean[a] - mean[b]", "Student", (1, mean, unit * (1 + mp.mpf(times))))


def effect_size(r: ParameterSampler) -> Identity:
    kappa, shape, unit = r.shape(), r.shape(), r.unit()
    spec = build_normal_spec((0, kappa, shape, unit))
    return Identity(spec, "mean[a] / sqrt(variance[a])", "normal", (0, 1 / mp.sqrt(kappa)))


def residual(r: ParameterSampler) -> Identity:
    # Under a smaller shape the interval is infinite, and gives no width to judge the median by.
    (mean, unit), kappa, shape = r.draw_location_scale(), r.shape(), max(r.shape(), 0.01)
    spec = build_normal_spec((mean, kappa, shape, shape * unit**2))
    return Identity(spec, "next[a] - mean[a]", "Student", (2 * shape, 0, unit))


def residual_of_known_spread(r: ParameterSampler) -> Identity:
    mean, unit = r.draw_location_scale()
    spec = build_grouped_spec(
        {"family": "normal", "sd": unit}, "normal", "mean sd", (mean, unit * r.shape())
    )
    return Identity(spec, "next(4)[a] / 4 - mean[a]", "normal", (0, mp.mpf(unit) / 2))


def difference_of_draws(r: ParameterSampler) -> Identity:
    spec, _, name, (df, _, unit), _ = residual(r)
    return Identity(spec, "next(3)[a] - 3 * next[a]", name, (df, 0, unit * mp.sqrt(12)))


def ratio_of_draws(r: ParameterSampler) -> Identity:
    """The variance cancels, and two correlated normals about 0 have a Cauchy ratio."""
    kappa, shape, unit = mp.mpf(r.shape()), r.shape(), r.unit()
    spec = build_normal_spec((0, float(kappa), shape, shape * unit**2))
    slope = 2 / (kappa + 1)
    scale = mp.sqrt((2 * kappa + 4) / (kappa + 1) - slope**2)
    return Identity(spec, "next(2)[a] / next[a]", "Student", (1, slope, scale))


def standardised_draw(r: ParameterSampler) -> Identity:
    kappa, shape, unit = r.shape(), r.shape(), r.unit()
    spec, scale = build_normal_spec((0, kappa, shape, unit)), mp.sqrt(1 + 1 / mp.mpf(kappa))
    return Identity(spec, "next[a] / sqrt(variance[a])", "normal", (0, scale))


def sum_of_five(r: ParameterSampler) -> Identity:
    shapes, unit = [r.shape(_MAX_TABULATED_SHAPE) for _ in range(5)], r.unit()
    spec, total = (
        build_gamma_spec(*((s, unit) for s in shapes)),
        " + ".join(f"rate[{g}]" for g in "abcde"),
    )
    return Identity(spec, total, "gamma", (mp.fsum(shapes), unit))


def ratio_of_sums(r: ParameterSampler) -> Identity:
    (a, b, c, d), unit = (r.shape(_MAX_TABULATED_SHAPE) for _ in range(4)), r.unit()
    spec, quantity = build_gamma_spec(*((s, unit) for s in (a, b, c, d))), "(rate[a] + rate[b]) / "
    parameters = mp.mpf(a) + b, mp.mpf(c) + d, 1
    return Identity(spec, quantity + "(rate[c] + rate[d])", "beta prime", parameters)


def funnel(r: ParameterSampler) -> Identity:
    # Under a smaller first shape the product has mass below 1e-308, and its mode is not given.
    steps = list(
        pairwise(0.1 + total for total in _draw_cumulative_shapes(r, 5, _MAX_TABULATED_SHAPE))
    )
    spec = build_beta_spec(*((a, total - a) for a, total in steps))
    remainder = mp.fsum(total - a for a, total in steps)
    return Identity(spec, "p[a] * p[b] * (p[c] * p[d])", "beta", (steps[0][0], remainder))


def share_ratio(r: ParameterSampler) -> Identity:
    a, b, c = r.shape(), r.shape(), r.shape()
    return Identity(build_dirichlet_spec(a, b, c), "p[a] / p[b]", "beta prime", (a, b, 1))


def share_sum(r: ParameterSampler) -> Identity:
    a, b, c = r.shape(), r.shape(), r.shape()
    return Identity(build_dirichlet_spec(a, b, c), "p[a] + p[b]", "beta", (mp.mpf(a) + b, c))


def exposure_left(r: ParameterSampler) -> Identity:
    """A lifetime times its own rate is a standard exponential, whatever the rate."""
    spec = build_grouped_spec("exponential", "gamma", "shape rate", (r.shape(), r.unit()))
    return Identity(spec, "next(3)[a] * rate[a]", "gamma", (3, 1))


def lifetime_ratio(r: ParameterSampler) -> Identity:
    spec = build_grouped_spec("exponential", "gamma", "shape rate", (r.shape(), r.unit()))
    return Identity(spec, "next(3)[a] / next(5)[a]", "beta prime", (3, 5, 1))


IDENTITIES: dict[str, Callable[[ParameterSampler], Identity]] = {
    make.__name__: make
    for make in (
        *(odds, complement, trials_for_one, waiting_time, survival, any_of_many),
        *(rate_ratio, lift, rate_share, rate_sum, product_of_proportions, either_of_two, revenue),
        *(larger_of_two, variance_ratio, cauchy_difference, share_ratio, share_sum, sum_of_three),
        *(effect_size, residual, exposure_left, lifetime_ratio),
        *(residual_of_known_spread, difference_of_draws, ratio_of_draws, standardised_draw),
        *(sum_of_five, ratio_of_sums, funnel),
    )
}
