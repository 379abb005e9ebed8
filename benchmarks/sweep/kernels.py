"""The textbook kernel of each continuous distribution, in a coordinate where it is unimodal."""

from dataclasses import replace
from math import inf

from sweep.continuous import Axis, ContinuousReference, Real, ReferenceKernel, mp


def softplus(z: Real) -> Real:
    return mp.log(1 + mp.exp(z)) if abs(z) < 200 else max(z, 0)


PROPORTION = Axis(
    lambda x: mp.log(x / (1 - x)),
    lambda z: 1 / (1 + mp.exp(-z)),
    lambda z: z - 2 * softplus(z),
    0,
    1,
)
POSITIVE = Axis(mp.log, mp.exp, lambda z: z, 0, inf)


def _build_real_axis(center: Real, unit: Real) -> Axis:
    return Axis(
        lambda x: mp.asinh((x - center) / unit),
        lambda z: center + unit * mp.sinh(z),
        lambda z: mp.log(unit * mp.cosh(z)),
        -inf,
        inf,
    )


def _build_logit_kernel(a: Real, b: Real, shift: Real = 0) -> ReferenceKernel:
    return ReferenceKernel(
        lambda z: a * (z - shift) - (a + b) * softplus(z - shift),
        (shift - mp.log(1 + b), shift + mp.log(1 + a)),
    )


def _build_gaussian_kernel(mean: Real, sd: Real) -> ReferenceKernel:
    return ReferenceKernel(lambda z: -(((z - mean) / sd) ** 2) / 2, (0,))


def beta(a: Real, b: Real) -> ContinuousReference:
    return ContinuousReference(PROPORTION, [_build_logit_kernel(a, b)])


def beta_prime(a: Real, b: Real, scale: Real) -> ContinuousReference:
    return ContinuousReference(POSITIVE, [_build_logit_kernel(a, b, mp.log(scale))], tail_power=b)


def gamma(shape: Real, rate: Real) -> ContinuousReference:
    return ContinuousReference(
        POSITIVE, [ReferenceKernel(lambda z: shape * z - rate * mp.exp(z), (-mp.log(rate),))]
    )


def inverse_gamma(shape: Real, scale: Real) -> ContinuousReference:
    component = ReferenceKernel(lambda z: -shape * z - scale * mp.exp(-z), (mp.log(scale),))
    return ContinuousReference(POSITIVE, [component], tail_power=shape)


def normal(mean: Real, sd: Real, unit: Real | None = None) -> ContinuousReference:
    unit = unit or sd
    axis = Axis(lambda x: x / unit, lambda z: z * unit, lambda z: mp.log(unit), -inf, inf)
    return ContinuousReference(
        axis, [ReferenceKernel(_build_gaussian_kernel(mean / unit, sd / unit).kernel)]
    )


def student(df: Real, location: Real, scale: Real) -> ContinuousReference:
    knee = mp.asinh(mp.sqrt(df))
    component = ReferenceKernel(
        lambda z: mp.log(mp.cosh(z)) - (df + 1) / 2 * mp.log(1 + mp.sinh(z) ** 2 / df),
        (-knee, 0, knee),
        min_step=min(knee, 1),
    )
    return ContinuousReference(_build_real_axis(location, scale), [component], tail_power=df)


def pareto(shape: Real, scale: Real) -> ContinuousReference:
    axis = Axis(
        lambda x: mp.log(mp.log(x / scale)),
        lambda z: scale * mp.exp(mp.exp(min(z, 50))),
        lambda z: mp.log(scale) + mp.exp(z) + z,
        float(scale),
        inf,
    )
    component = ReferenceKernel(lambda z: z - shape * mp.exp(z), (-mp.log(shape), 0))
    return ContinuousReference(axis, [component], tail_power=shape)


def log_normal(mean: Real, sd: Real) -> ContinuousReference:
    return ContinuousReference(POSITIVE, [_build_gaussian_kernel(mean, sd)])


def logit_normal(mean: Real, sd: Real) -> ContinuousReference:
    return ContinuousReference(PROPORTION, [_build_gaussian_kernel(mean, sd)])


def half_normal(scale: Real) -> ContinuousReference:
    return ContinuousReference(
        POSITIVE, [ReferenceKernel(lambda z: z - (mp.exp(z) / scale) ** 2 / 2, (mp.log(scale),))]
    )


def half_cauchy(scale: Real) -> ContinuousReference:
    shift = mp.log(scale)
    return ContinuousReference(
        POSITIVE, [ReferenceKernel(lambda z: z - softplus(2 * (z - shift)), (shift,))], 1
    )


def von_mises(direction: Real, concentration: Real) -> ContinuousReference:
    axis = Axis(
        lambda x: mp.asinh(mp.tan((x - direction) / 2)),
        lambda z: direction + 2 * mp.atan(mp.sinh(z)),
        lambda z: mp.log(2 / mp.cosh(z)),
        float(direction - mp.pi),
        float(direction + mp.pi),
    )
    component = ReferenceKernel(
        lambda z: 2 * concentration / mp.cosh(z) ** 2 + axis.log_jacobian(z), (0,)
    )
    return ContinuousReference(axis, [component])


def apply_affine(base: ContinuousReference, scale: Real, shift: Real) -> ContinuousReference:
    """Return the distribution of `shift + scale * base`."""
    to_z, to_x, log_jacobian, low, high = base.axis
    axis = Axis(
        lambda x: to_z((x - shift) / scale),
        lambda z: shift + scale * to_x(z),
        lambda z: mp.log(scale) + log_jacobian(z),
        float(shift + scale * low),
        float(shift + scale * high),
    )
    return replace(base, axis=axis)


def apply_power(base: ContinuousReference, power: Real) -> ContinuousReference:
    """Return the distribution of `base ** power`, for a positive `base`."""
    axis = Axis(
        lambda x: mp.log(x) / power,
        lambda z: mp.exp(power * z),
        lambda z: power * z + mp.log(power),
        0,
        inf,
    )
    return ContinuousReference(axis, base.components, base.tail_power / power)


def build_mixture(
    weight: Real, first: ContinuousReference, second: ContinuousReference
) -> ContinuousReference:
    """Mix two distributions on one axis, with `weight` on the first."""
    components = [
        replace(first.components[0], weight=weight),
        replace(second.components[0], weight=1 - weight),
    ]
    return ContinuousReference(first.axis, components, min(first.tail_power, second.tail_power))


def multiply_kernels(
    prior: ContinuousReference, likelihood: ContinuousReference
) -> ContinuousReference:
    """Multiply `prior` by a likelihood, given as the posterior under a prior flat in z."""
    (first,), (second,) = prior.components, likelihood.components
    component = ReferenceKernel(
        lambda z: first.kernel(z) + second.kernel(z), first.breakpoints + second.breakpoints
    )
    return ContinuousReference(prior.axis, [component])
