"""The marginal distribution of an off-diagonal entry of an inverse Wishart matrix."""

from typing import Self

import numpy as np

from priorly.distributions.continuous.inverse_gamma import InverseGamma
from priorly.distributions.continuous.student_t import StudentT
from priorly.distributions.derived.compound import Compound
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


class CrossCovariance(Compound):
    """The product of the first variance and the independent regression slope on that variable.

    `df` is that of the 2 × 2 matrix, whose scale has the entries `first`, `second` and `cross`.
    """

    is_unimodal = True

    @ignore_float_errors
    def __init__(self, df: Array, first: Array, second: Array, cross: Array):
        self._arguments = np.broadcast_arrays(df, first, second, cross)
        df, first, second, cross = self._arguments
        slope = cross / first
        slope_scale = np.sqrt((second - slope * cross) / df) / np.sqrt(first)

        def build_conditional(variance: ExtendedFloat, index: Index) -> StudentT:
            location, scale = variance.value * slope[index], variance.value * slope_scale[index]
            return StudentT(df[index], location, scale)

        variance = InverseGamma(shape=np.nan_to_num(df - 1) / 2, scale=first / 2)
        super().__init__(variance, build_conditional)

    def _select_groups(self, index: Index) -> Self:
        subset = super()._select_groups(index)
        subset._arguments = tuple(a[index] for a in self._arguments)
        return subset

    def support(self) -> tuple[Array, Array]:
        return np.full(self.size, -np.inf), np.full(self.size, np.inf)

    @ignore_float_errors
    def mean(self) -> Array:
        df, _, _, cross = self._arguments
        return np.where(df > 3, cross / (df - 3), np.nan)

    @ignore_float_errors
    def sd(self) -> Array:
        df, first, second, cross = self._arguments
        numerator = np.hypot(cross * np.sqrt((df - 1) / (df - 3)), np.sqrt(first) * np.sqrt(second))
        sd = numerator / np.sqrt((df - 2) * (df - 3) * (df - 5))
        return np.where(df > 5, sd, np.where(df > 3, np.inf, np.nan))
