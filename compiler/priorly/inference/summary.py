"""The summary statistics of one quantity, as lazily computed columns."""

from functools import cache

import numpy as np

from priorly.distributions.base import Distribution
from priorly.result.lazy_columns import IntervalColumn, LazyMapping

SUMMARY_FIELDS = ("mean", "sd", "median", "mode", "eti", "hdi", "hdi_mass")


def summarize_distribution(distribution: Distribution, level: float) -> LazyMapping:
    tail = (1 - level) / 2
    region = cache(lambda: distribution.hdi(level))
    return LazyMapping(
        {
            "mean": distribution.mean,
            "sd": distribution.sd,
            "median": lambda: distribution.ppf(0.5),
            "mode": distribution.mode,
            "eti": lambda: np.stack([distribution.ppf(tail), distribution.isf(tail)], axis=-1),
            "hdi": lambda: IntervalColumn(region().bounds),
            "hdi_mass": lambda: region().mass,
        }
    )
