"""Distributions whose groups share one unconstrained coordinate, up to a shift."""

from abc import abstractmethod

from priorly.distributions.named import Named
from priorly.numerics.arrays import Array


class SharedCoordinateMixin(Named):
    """Each group's z is a shift of a common coordinate, so groups compare without computing x."""

    @abstractmethod
    def get_origins(self) -> Array:
        """Return the common coordinate at which each group's z is 0."""

    @abstractmethod
    def log_drop(self, z: Array) -> Array:
        """Return the maximum log density of z minus the log density at `z`."""

    @staticmethod
    @abstractmethod
    def log_jacobian(common: Array) -> Array:
        """Return log dx/dc at the common coordinate c = `common`."""
