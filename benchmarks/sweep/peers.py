"""A peer library's answers to the cases. `PEER_PYTHON` runs this file, without priorly.

`python peers.py NAME CASES` prints, as JSON, a list of numbers for each case, or null where the
peer does not offer that answer. An exception or a timeout counts as NaN.
"""

import json
import resource
import signal
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
lazy import preliz
lazy from conjugate import distributions
lazy from scipy import stats

CPU_TIMEOUT = 20
"""Long enough for PreliZ to compile a function when it is first called."""
MAX_MEMORY_BYTES = 4 * 2**30
type Constructors = dict[str, Callable[..., Any]]


def load_scipy() -> Constructors:
    return {
        "beta": stats.beta,
        "beta prime": lambda a, b, scale: stats.betaprime(a, b, scale=scale),
        "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        "inverse gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
        "normal": stats.norm,
        "Student": stats.t,
        "Pareto": lambda shape, scale: stats.pareto(shape, scale=scale),
        "lognormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
        "half-normal": lambda scale: stats.halfnorm(scale=scale),
        "half-Cauchy": lambda scale: stats.halfcauchy(scale=scale),
        "binomial": lambda n, p: stats.binom(int(n), p),
        "Poisson": stats.poisson,
        "beta-binomial": lambda n, a, b: stats.betabinom(int(n), a, b),
        "beta-negative-binomial": lambda r, a, b: stats.betanbinom(int(r), a, b),
        "hypergeometric": lambda *counts: stats.hypergeom(*map(int, counts)),
    }


def load_conjugate() -> Constructors:
    _ = distributions  # Import it now, or a missing library would count as a wrong answer.
    return {
        "beta": lambda a, b: distributions.Beta(a, b).dist,
        "gamma": lambda shape, rate: distributions.Gamma(shape, rate).dist,
        "inverse gamma": lambda shape, scale: distributions.InverseGamma(shape, scale).dist,
        "normal": lambda mean, sd: distributions.Normal(mean, sd).dist,
        "Student": lambda df, location, scale: distributions.StudentT(location, scale, df).dist,
        "Pareto": lambda shape, scale: distributions.Pareto(scale, shape).dist,
        "binomial": lambda n, p: distributions.Binomial(int(n), p).dist,
        "Poisson": lambda rate: distributions.Poisson(rate).dist,
        "beta-binomial": lambda n, a, b: distributions.BetaBinomial(int(n), a, b).dist,
        "beta-negative-binomial": lambda r, a, b: (
            distributions.BetaNegativeBinomial(int(r), a, b).dist
        ),
    }


def load_preliz() -> Constructors:
    return {
        "beta": preliz.Beta,
        "gamma": preliz.Gamma,
        "inverse gamma": preliz.InverseGamma,
        "normal": preliz.Normal,
        "Student": preliz.StudentT,
        "Pareto": preliz.Pareto,
        "lognormal": preliz.LogNormal,
        "logit-normal": preliz.LogitNormal,
        "half-normal": preliz.HalfNormal,
        "half-Cauchy": preliz.HalfCauchy,
        "binomial": preliz.Binomial,
        "Poisson": preliz.Poisson,
        "beta-binomial": lambda n, a, b: preliz.BetaBinomial(a, b, n),
    }


PEERS = {
    "SciPy": cache(load_scipy),
    "conjugate-models": cache(load_conjugate),
    "PreliZ": cache(load_preliz),
}


def call_method(distribution: Any, method: str, argument: float) -> Any:
    if method == "logpdf" and hasattr(distribution, "logpmf"):
        return distribution.logpmf(argument)
    if method in ("mode", "hdi", "hdi_mass") and not hasattr(distribution, method):
        return None
    if method == "eti":
        return [distribution.ppf((1 - argument) / 2), distribution.isf((1 - argument) / 2)]
    if method == "hdi":
        return distribution.hdi(argument, fmt="none")
    if method in ("mean", "sd", "median", "mode"):
        return getattr(distribution, "std" if method == "sd" else method)()
    return getattr(distribution, method)(argument)


def evaluate_case(
    peer: str, name: str, parameters: list[float], method: str, argument: float
) -> Any:
    if (constructor := PEERS[peer]().get(name)) is None:
        return None
    signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT)
    try:
        result = call_method(constructor(*parameters), method, argument)
        return None if result is None else np.ravel(result).astype(float).tolist()
    except Exception:
        return [np.nan]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _raise_timeout)
    cases = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    print(json.dumps([evaluate_case(sys.argv[1], *case) for case in cases]))
