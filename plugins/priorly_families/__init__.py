"""The built-in families, registered through the same hooks as third-party plugins.

Every run imports all of them, so they access rarely used distributions as attributes
(`distributions.Pareto`), which defers the import until first use.
"""

from collections.abc import Iterable

from priorly.family import Family, PriorFamily, hookimpl
from priorly_families.binomial import BinomialBeta
from priorly_families.custom import Custom
from priorly_families.exponential import ExponentialGamma
from priorly_families.gamma_rate import GammaRate
from priorly_families.geometric import GeometricBeta
from priorly_families.hypergeometric import HypergeometricBetaBinomial
from priorly_families.inverse_gamma import InverseGammaScale
from priorly_families.lognormal import LogNormalBoth, LogNormalMean, LogNormalVariance
from priorly_families.maxwell import MaxwellGamma
from priorly_families.multinomial import MultinomialDirichlet
from priorly_families.multivariate_normal import (
    MultivariateBoth,
    MultivariateCovariance,
    MultivariateMean,
)
from priorly_families.natural.beta import BetaAlpha, BetaBeta, BetaBoth
from priorly_families.natural.gamma import GammaBoth, GammaShape
from priorly_families.natural.von_mises import VonMisesBoth, VonMisesConcentration
from priorly_families.negative_binomial import NegativeBinomialBeta
from priorly_families.normal import NormalBoth
from priorly_families.normal_estimate import NormalEstimate
from priorly_families.normal_mean import NormalMean
from priorly_families.normal_variance import NormalVariance
from priorly_families.pareto import ParetoGamma
from priorly_families.poisson import PoissonGamma
from priorly_families.priors import NEVER_CONJUGATE
from priorly_families.regression import Regression
from priorly_families.scaled_chi_squared import ScaledChiSquared
from priorly_families.uniform import UniformPareto
from priorly_families.von_mises import VonMisesDirection
from priorly_families.weibull import WeibullGamma


@hookimpl
def priorly_families() -> Iterable[type[Family]]:
    return (
        BinomialBeta,
        NegativeBinomialBeta,
        GeometricBeta,
        HypergeometricBetaBinomial,
        PoissonGamma,
        MultinomialDirichlet,
        NormalBoth,
        NormalMean,
        NormalVariance,
        NormalEstimate,
        LogNormalBoth,
        LogNormalMean,
        LogNormalVariance,
        ExponentialGamma,
        WeibullGamma,
        GammaBoth,
        GammaRate,
        GammaShape,
        ScaledChiSquared,
        MaxwellGamma,
        InverseGammaScale,
        ParetoGamma,
        UniformPareto,
        BetaBoth,
        BetaAlpha,
        BetaBeta,
        VonMisesBoth,
        VonMisesDirection,
        VonMisesConcentration,
        Regression,
        MultivariateBoth,
        MultivariateMean,
        MultivariateCovariance,
        Custom,
    )


@hookimpl
def priorly_priors() -> Iterable[PriorFamily]:
    return NEVER_CONJUGATE
