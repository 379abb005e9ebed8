"""The distributions of the sweep: parameter samplers, constructors and references."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from priorly import distributions as d
from sweep import discrete, kernels
from sweep.continuous import ContinuousReference


class ParameterSampler:
    """Draws parameters. Half of all shapes are typical, and half span all magnitudes."""

    def __init__(self, seed: int):
        self.random = np.random.default_rng(seed)

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def symmetric_uniform(self, radius: float) -> float:
        return self.random.uniform(-radius, radius)

    def shape(self, maximum: float = 1e15) -> float:
        return (
            self.log_uniform(0.3, 1e4)
            if self.random.random() < 0.5
            else self.log_uniform(1e-4, maximum)
        )

    def unit(self) -> float:
        return self.log_uniform(1e-120, 1e120)

    def count(self, maximum: float) -> float:
        return float(np.ceil(self.log_uniform(1, maximum)))

    def draw_location_scale(self) -> tuple[float, float]:
        scale = self.unit()
        return scale * self.symmetric_uniform(100), scale

    def draw_rare_event(self) -> tuple[float, float]:
        """Draw a size, and a probability small enough to keep the reference sums short."""
        size = self.count(1e15)
        return size, min(self.log_uniform(1e-3, 1e4) / size, self.random.random())

    def draw_hypergeometric(self) -> tuple[float, ...]:
        population = self.count(1e12) + 5
        return population, self.count(population - 2), self.count(min(population - 2, 2000))

    def draw_weight(self) -> float:
        return self.random.random() if self.random.random() < 0.7 else self.log_uniform(1e-30, 0.1)

    def draw_near(self, value: float) -> float:
        return value * self.log_uniform(0.2, 5)

    def draw_gamma_mixture(self) -> tuple[float, ...]:
        shape, rate = self.shape(), self.unit()
        return self.draw_weight(), shape, rate, self.draw_near(shape), self.draw_near(rate)

    def draw_normal_mixture(self) -> tuple[float, ...]:
        mean, sd = self.draw_location_scale()
        return (
            self.draw_weight(),
            mean,
            sd,
            mean + sd * self.symmetric_uniform(9),
            sd * self.log_uniform(0.01, 20),
        )

    def draw_truncated_gamma(self) -> tuple[float, ...]:
        shape, rate = self.shape(), self.unit()
        lower = self.draw_near(max(shape, 1) / rate) / 2
        if self.random.random() < 0.5:
            lower = (shape + np.sqrt(shape) * self.log_uniform(0.1, 1e4)) / rate
        return shape, rate, lower, lower * (1 + self.log_uniform(1e-3, 100))

    def draw_truncated_beta(self) -> tuple[float, ...]:
        lower, upper = sorted(self.random.random(2))
        return self.shape(), self.shape(), lower * (lower > 0.15), upper if upper < 0.85 else 1

    def draw_truncated_normal(self) -> tuple[float, ...]:
        mean, sd = self.draw_location_scale()
        return mean, sd, mean + sd * (self.log_uniform(0.1, 1e4) - 3)


class SweepSubject(NamedTuple):
    draw: Callable[[ParameterSampler], tuple[float, ...]]
    build: Callable[..., Any]
    reference: Callable[..., ContinuousReference | discrete.DiscreteReference]
    argument_tolerance: Callable[[float], float] = lambda x: 0.0
    """The allowed backward error in an argument. It is 0 for most distributions."""


NAMED = {
    "beta": SweepSubject(lambda r: (r.shape(), r.shape()), d.Beta, kernels.beta),
    "beta prime": SweepSubject(
        lambda r: (r.shape(), r.shape(), r.unit()), d.BetaPrime, kernels.beta_prime
    ),
    "gamma": SweepSubject(lambda r: (r.shape(), r.unit()), d.Gamma, kernels.gamma),
    "inverse gamma": SweepSubject(
        lambda r: (r.shape(), r.unit()), d.InverseGamma, kernels.inverse_gamma
    ),
    "normal": SweepSubject(ParameterSampler.draw_location_scale, d.Normal, kernels.normal),
    "Student": SweepSubject(
        lambda r: (r.shape(), *r.draw_location_scale()), d.StudentT, kernels.student
    ),
    "Pareto": SweepSubject(lambda r: (r.shape(), r.unit()), d.Pareto, kernels.pareto),
    "lognormal": SweepSubject(
        lambda r: (r.symmetric_uniform(270), r.log_uniform(0.01, 10)),
        d.LogNormal,
        kernels.log_normal,
    ),
    "logit-normal": SweepSubject(
        lambda r: (r.symmetric_uniform(5), r.log_uniform(0.01, 10)),
        d.LogitNormal,
        kernels.logit_normal,
    ),
    "half-normal": SweepSubject(lambda r: (r.unit(),), d.HalfNormal, kernels.half_normal),
    "half-Cauchy": SweepSubject(lambda r: (r.unit(),), d.HalfCauchy, kernels.half_cauchy),
    # No double equals the branch cut, at the direction ± π.
    "von Mises": SweepSubject(
        lambda r: (r.symmetric_uniform(3), r.shape()),
        d.VonMises,
        kernels.von_mises,
        lambda x: 9e-16,
    ),
    "binomial": SweepSubject(ParameterSampler.draw_rare_event, d.Binomial, discrete.binomial),
    "Poisson": SweepSubject(lambda r: (r.log_uniform(1e-4, 1e5),), d.Poisson, discrete.poisson),
    "negative binomial": SweepSubject(
        ParameterSampler.draw_rare_event, d.NegativeBinomial, discrete.negative_binomial
    ),
    "beta-binomial": SweepSubject(
        lambda r: (r.count(2000), r.shape(), r.shape()), d.BetaBinomial, discrete.beta_binomial
    ),
    "beta-negative-binomial": SweepSubject(
        lambda r: (r.count(30), r.log_uniform(30, 1e6), r.log_uniform(1e-4, 1e3)),
        d.BetaNegativeBinomial,
        discrete.beta_negative_binomial,
    ),
    "hypergeometric": SweepSubject(
        ParameterSampler.draw_hypergeometric, d.Hypergeometric, discrete.hypergeometric
    ),
}


def _build_mixture(weight: float, first: d.Distribution, second: d.Distribution) -> d.Mixture:
    return d.Mixture(np.array([np.log(weight), np.log1p(-weight)]), [first, second])


def _build_posterior(prior: d.Distribution, likelihood: d.Distribution) -> d.TabulatedDistribution:
    """The likelihood is given as the posterior under a prior that is flat on the log or logit."""
    low, high = prior.support()

    def log_kernel(x: Any, _: Any) -> Any:
        return prior.logpdf(x) + likelihood.logpdf(x) + x.log + (x.log1m if high == 1 else 0)

    return d.TabulatedDistribution(log_kernel, low, high, [prior.ppf(0.5), likelihood.mean()])


def _draw_rate_posterior(r: ParameterSampler) -> tuple[float, ...]:
    events, unit = r.count(1e15), r.unit()
    return np.log(unit) + r.symmetric_uniform(4), r.log_uniform(0.1, 10), events, events / unit


COMPOSITE = {
    "beta mixture": SweepSubject(
        lambda r: (r.draw_weight(), r.shape(), r.shape(), r.shape(), r.shape()),
        lambda w, a, b, c, e: _build_mixture(w, d.Beta(a, b), d.Beta(c, e)),
        lambda w, a, b, c, e: kernels.build_mixture(w, kernels.beta(a, b), kernels.beta(c, e)),
    ),
    "gamma mixture": SweepSubject(
        ParameterSampler.draw_gamma_mixture,
        lambda w, a, b, c, e: _build_mixture(w, d.Gamma(a, b), d.Gamma(c, e)),
        lambda w, a, b, c, e: kernels.build_mixture(w, kernels.gamma(a, b), kernels.gamma(c, e)),
    ),
    "inverse gamma mixture": SweepSubject(
        ParameterSampler.draw_gamma_mixture,
        lambda w, a, b, c, e: _build_mixture(w, d.InverseGamma(a, b), d.InverseGamma(c, e)),
        lambda w, a, b, c, e: kernels.build_mixture(
            w, kernels.inverse_gamma(a, b), kernels.inverse_gamma(c, e)
        ),
    ),
    "normal mixture": SweepSubject(
        ParameterSampler.draw_normal_mixture,
        lambda w, a, b, c, e: _build_mixture(w, d.Normal(a, b), d.Normal(c, e)),
        lambda w, a, b, c, e: kernels.build_mixture(
            w, kernels.normal(a, b), kernels.normal(c, e, b)
        ),
    ),
    "truncated beta": SweepSubject(
        ParameterSampler.draw_truncated_beta,
        lambda a, b, low, high: d.Truncated(d.Beta(a, b), low, high),
        lambda a, b, low, high: replace(kernels.beta(a, b), lower=float(low), upper=float(high)),
    ),
    "truncated gamma": SweepSubject(
        ParameterSampler.draw_truncated_gamma,
        lambda a, b, low, high: d.Truncated(d.Gamma(a, b), low, high),
        lambda a, b, low, high: replace(kernels.gamma(a, b), lower=float(low), upper=float(high)),
    ),
    "truncated normal": SweepSubject(
        ParameterSampler.draw_truncated_normal,
        lambda mean, sd, low: d.Truncated(d.Normal(mean, sd), low, np.inf),
        lambda mean, sd, low: replace(kernels.normal(mean, sd), lower=float(low)),
    ),
    "truncated inverse gamma": SweepSubject(
        lambda r: (a := r.shape(), b := r.unit(), r.draw_near(b / a)),
        lambda a, b, low: d.Truncated(d.InverseGamma(a, b), low, np.inf),
        lambda a, b, low: replace(kernels.inverse_gamma(a, b), lower=float(low)),
    ),
    "lognormal × Poisson": SweepSubject(
        _draw_rate_posterior,
        lambda m, s, a, b: _build_posterior(d.LogNormal(m, s), d.Gamma(a, b)),
        lambda m, s, a, b: kernels.multiply_kernels(kernels.log_normal(m, s), kernels.gamma(a, b)),
    ),
    "logit-normal × binomial": SweepSubject(
        lambda r: (r.symmetric_uniform(5), r.log_uniform(0.1, 10), r.shape(), r.shape()),
        lambda m, s, a, b: _build_posterior(d.LogitNormal(m, s), d.Beta(a, b)),
        lambda m, s, a, b: kernels.multiply_kernels(kernels.logit_normal(m, s), kernels.beta(a, b)),
    ),
    "root of an inverse gamma": SweepSubject(
        lambda r: (r.shape(), r.unit()),
        lambda a, b: d.Power(d.InverseGamma(a, b), 0.5),
        lambda a, b: kernels.apply_power(kernels.inverse_gamma(a, b), 0.5),
    ),
    "power of a Lomax": SweepSubject(
        lambda r: (r.shape(), r.log_uniform(1e-30, 1e30), r.log_uniform(0.001, 4)),
        lambda a, scale, power: d.Power(d.BetaPrime(1, a, scale), power),
        lambda a, scale, power: kernels.apply_power(kernels.beta_prime(1, a, scale), power),
    ),
    "stretched beta": SweepSubject(
        lambda r: (r.shape(), r.shape(), r.unit()),
        lambda a, b, scale: d.Affine(d.Beta(a, b), scale),
        lambda a, b, scale: kernels.apply_affine(kernels.beta(a, b), scale, 0),
    ),
    "normal over an inverse gamma": SweepSubject(
        lambda r: (r.log_uniform(1.1, 1e4), r.symmetric_uniform(100), r.log_uniform(0.1, 10)),
        lambda df, mean, scale: d.Compound(
            d.InverseGamma(df / 2, df / 2),
            lambda variance, _: d.Normal(mean, scale * np.exp(variance.log / 2)),
        ),
        kernels.student,
    ),
    "Poisson over a gamma": SweepSubject(
        lambda r: (shape := r.shape(), min(r.log_uniform(1e-3, 1e3) / shape, r.log_uniform(1, 10))),
        lambda shape, odds: d.Compound(d.Gamma(shape, 1 / odds), lambda rate, _: d.Poisson(rate)),
        discrete.negative_binomial,
    ),
}

SUBJECTS = NAMED | {
    name: subject._replace(argument_tolerance=lambda x: 2 * np.spacing(abs(x)))
    for name, subject in COMPOSITE.items()
}
