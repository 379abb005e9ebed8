"""The exceptions by which a family reports that it lacks an optional declaration."""

from typing import Any

import numpy as np


class Undeclared(NotImplementedError):
    """Raised when a family lacks an optional declaration.

    `missing` names the declaration, and `fix` optionally tells the user what to do.
    """

    def __init__(self, missing: str, fix: str | None = None):
        super().__init__(missing)
        self.fix = fix


class NoClosedFormSumError(Undeclared):
    """A sum of several observations has no closed form, so a question sums single ones."""


def only_one(size: Any) -> None:
    """Raise a subclass of `Undeclared` unless `size` is 1.

    Call it in `outcome` and `predictive` if a sum of observations has no closed form. Questions
    then sum single observations.
    """
    if np.any(np.asarray(size) != 1):
        raise NoClosedFormSumError(
            "distribution for a total of this many observations",
            "Ask about one observation. A multiple of `expected` has the total's mean, but "
            "its interval leaves out the variation between observations.",
        )
