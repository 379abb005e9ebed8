"""Exact Bayesian analyses: a YAML spec in, a reproducible report out."""

lazy from priorly.api import check, run
lazy from priorly.errors import SpecError
lazy from priorly.result import Result

__all__ = ["Result", "SpecError", "check", "run"]
