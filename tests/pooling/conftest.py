"""Hierarchical posteriors by brute force, with SciPy's distributions on dense fixed grids."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

import priorly


def build_composite_rule(edges, order=12):
    """Gauss-Legendre points and weights between successive edges."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    low, half_width = np.asarray(edges)[:-1, None], np.diff(edges)[:, None] / 2
    return (low + half_width * (1 + nodes)).ravel(), (half_width * weights).ravel()


def normalise_weights(log_weights):
    return np.exp(log_weights - special.logsumexp(log_weights))


class NormalReference:
    """Given the sd, the groups and their mean are jointly normal. That leaves one integral."""

    def __init__(
        self, y, se, log_hyperprior=lambda sd: 0, mean=(0, np.inf), max_log_sd=60.0, breakpoints=()
    ):
        log_sd, weights = build_composite_rule(
            np.union1d(np.arange(-32, max_log_sd + 0.01, 0.125), breakpoints)
        )
        self.y, self.se, self.log_hyperprior, self.mean = (
            np.array(y),
            np.array(se),
            log_hyperprior,
            mean,
        )
        self.sd = np.exp(log_sd)
        self.location, self.variance, log_density = self.condition_on_sd(self.sd)
        self.log_total = special.logsumexp(log_density + log_sd, b=weights)
        self.log_weights = log_density + log_sd + np.log(weights) - self.log_total
        self.weights = np.exp(self.log_weights)

    def condition_on_sd(self, sd):
        total, (prior_mean, scale) = self.se**2 + sd[:, None] ** 2, self.mean
        variance = 1 / ((1 / total).sum(axis=1) + scale**-2.0)
        location = variance * ((self.y / total).sum(axis=1) + prior_mean * scale**-2.0)
        log = stats.norm.logpdf(self.y, location[:, None], np.sqrt(total)).sum(axis=1)
        log += np.log(variance) / 2 - ((location - prior_mean) / scale) ** 2 / 2
        return location, variance, log + self.log_hyperprior(sd)

    def sd_cdf(self, x):
        log_sd, weights = build_composite_rule(np.linspace(-32, np.log(x), 400))
        return weights @ np.exp(self.condition_on_sd(np.exp(log_sd))[2] + log_sd - self.log_total)

    def get_linear_combination(self, factors):
        """Return the normal mixture distribution of `factors @ group_means`."""
        factors, between_variance = np.array(factors), self.sd[:, None] ** 2
        shrinkage = self.se**2 / (self.se**2 + between_variance)
        mean = (shrinkage * self.location[:, None] + (1 - shrinkage) * self.y) @ factors
        variance = (shrinkage * between_variance) @ factors**2 + (
            shrinkage @ factors
        ) ** 2 * self.variance
        return ReferenceMixture(self.weights, stats.norm(mean, np.sqrt(variance)))

    def get_group(self, index):
        return self.get_linear_combination(np.arange(len(self.y)) == index + 0.0)

    def get_population_mean(self):
        return ReferenceMixture(self.weights, stats.norm(self.location, np.sqrt(self.variance)))


class ReferenceMixture:
    def __init__(self, weights, components):
        self.weights, self.components = weights, components

    def cdf(self, x):
        return self.weights @ self.components.cdf(x)

    def sf(self, x):
        return self.weights @ self.components.sf(x)

    def pdf(self, x):
        return self.weights @ self.components.pdf(x)

    def mean(self):
        return self.weights @ self.components.mean()

    def sd(self):
        return np.sqrt(
            self.weights @ (self.components.var() + (self.components.mean() - self.mean()) ** 2)
        )


class CountsReference:
    """Binomial or Poisson groups, on a grid of the mean's logit or log by the log of the size."""

    def __init__(self, likelihood, y, n, means, log_sizes, log_hyperprior=None, max_log_drop=45):
        """`means` and `log_sizes` are panel edges; `log_hyperprior` is in mean and size."""
        self.is_binomial, self.y, self.n = likelihood == "binomial", y, n
        (u, du), (x, dx) = build_composite_rule(means), build_composite_rule(log_sizes)
        u, x = (part.ravel() for part in np.meshgrid(u, x))
        mean, size = special.expit(u) if self.is_binomial else np.exp(u), np.exp(x)
        log_jacobian = np.log(mean * (1 - mean * self.is_binomial))
        log = np.log(np.outer(dx, du)).ravel()
        if log_hyperprior:
            log += log_hyperprior(mean, size) + log_jacobian + x
        else:
            log += log_jacobian * self.is_binomial - x / 2
        a, b = (size * mean, size * special.expit(-u)) if self.is_binomial else (size, size / mean)
        for events, exposure in zip(y, n, strict=True):
            if self.is_binomial:
                log += special.betaln(a + events, b + exposure - events) - special.betaln(a, b)
            else:
                log += special.gammaln(a + events) - special.gammaln(a)
                log -= a * np.log1p(exposure / b) + events * np.log(b + exposure)
        significant = log > log.max() - max_log_drop
        self.weights = normalise_weights(log[significant])
        self.a, self.b, self.mean, self.size = (
            a[significant],
            b[significant],
            mean[significant],
            size[significant],
        )

    def get_group(self, index):
        y, n = self.y[index], self.n[index]
        if self.is_binomial:
            return ReferenceMixture(self.weights, stats.beta(self.a + y, self.b + n - y))
        return ReferenceMixture(self.weights, stats.gamma(self.a + y, scale=1 / (self.b + n)))


@pytest.fixture
def reference():
    return SimpleNamespace(
        normal=NormalReference, counts=CountsReference, composite=build_composite_rule
    )


FIELDS = {
    "normal_estimate": ("estimate", "se"),
    "binomial": ("successes", "trials"),
    "poisson": ("total", "exposure"),
    "exponential": ("events", "time"),
}


@pytest.fixture
def run_pooled():
    """The result for the groups g0, g1, … with these two columns. Keywords join the spec."""

    def compute_result(likelihood, first, second, prior="hierarchical", **spec_keys):
        rows = zip(np.asarray(first).tolist(), np.asarray(second).tolist(), strict=True)
        fields = FIELDS[likelihood]
        groups = {f"g{i}": dict(zip(fields, row, strict=True)) for i, row in enumerate(rows)}
        spec = {"likelihood": likelihood, "prior": prior, "data": {"groups": groups}}
        return priorly.run(spec | spec_keys).to_dict()

    return compute_result
