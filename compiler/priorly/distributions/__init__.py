"""Probability distributions, batched over groups and imported lazily.

`base` and `joint` define the univariate and multivariate interfaces, and `algorithms` has their
numerical defaults for quantities without a closed form. `continuous`, `derived`, `discrete` and
`multivariate` implement them; each imports only from those before it.
"""

lazy from priorly.distributions.algorithms.density_p_value import (
    log_density_p_value as log_density_p_value,
)
lazy from priorly.distributions.algorithms.expectation import log_expectation as log_expectation
lazy from priorly.distributions.base import Distribution as Distribution
lazy from priorly.distributions.base import Region as Region
lazy from priorly.distributions.continuous.beta import Beta as Beta
lazy from priorly.distributions.continuous.beta_prime import BetaPrime as BetaPrime
lazy from priorly.distributions.continuous.gamma import Gamma as Gamma
lazy from priorly.distributions.continuous.half import HalfCauchy as HalfCauchy
lazy from priorly.distributions.continuous.half import HalfNormal as HalfNormal
lazy from priorly.distributions.continuous.inverse_gamma import InverseGamma as InverseGamma
lazy from priorly.distributions.continuous.log_normal import LogNormal as LogNormal
lazy from priorly.distributions.continuous.logit_normal import LogitNormal as LogitNormal
lazy from priorly.distributions.continuous.normal import Normal as Normal
lazy from priorly.distributions.continuous.pareto import Pareto as Pareto
lazy from priorly.distributions.continuous.student_t import StudentT as StudentT
lazy from priorly.distributions.continuous.uniform import Uniform as Uniform
lazy from priorly.distributions.continuous.von_mises import VonMises as VonMises
lazy from priorly.distributions.derived.compound import Compound as Compound
lazy from priorly.distributions.derived.finite import Finite as Finite
lazy from priorly.distributions.derived.mixture import Mixture as Mixture
lazy from priorly.distributions.derived.mixture import MixtureSameFamily as MixtureSameFamily
lazy from priorly.distributions.derived.normal_location import Noisy as Noisy
lazy from priorly.distributions.derived.tabulated import (
    TabulatedDistribution as TabulatedDistribution,
)
lazy from priorly.distributions.derived.transformed import Affine as Affine
lazy from priorly.distributions.derived.transformed import Exp as Exp
lazy from priorly.distributions.derived.transformed import Power as Power
lazy from priorly.distributions.derived.truncated import Truncated as Truncated
lazy from priorly.distributions.discrete.base import binomial_logpmf as binomial_logpmf
lazy from priorly.distributions.discrete.beta_binomial import BetaBinomial as BetaBinomial
lazy from priorly.distributions.discrete.beta_binomial import (
    beta_binomial_logpmf as beta_binomial_logpmf,
)
lazy from priorly.distributions.discrete.beta_negative_binomial import (
    BetaNegativeBinomial as BetaNegativeBinomial,
)
lazy from priorly.distributions.discrete.binomial import Binomial as Binomial
lazy from priorly.distributions.discrete.hypergeometric import Hypergeometric as Hypergeometric
lazy from priorly.distributions.discrete.negative_binomial import (
    NegativeBinomial as NegativeBinomial,
)
lazy from priorly.distributions.discrete.poisson import Poisson as Poisson
lazy from priorly.distributions.discrete.population_count import PopulationCount as PopulationCount
lazy from priorly.distributions.joint import Joint as Joint
lazy from priorly.distributions.multivariate.dirichlet import Dirichlet as Dirichlet
lazy from priorly.distributions.multivariate.elliptical import (
    MultivariateNormal as MultivariateNormal,
)
lazy from priorly.distributions.multivariate.elliptical import MultivariateT as MultivariateT
lazy from priorly.distributions.multivariate.joint_mixture import JointMixture as JointMixture
lazy from priorly.distributions.multivariate.linear_model import LinearModel as LinearModel
lazy from priorly.distributions.multivariate.multinomial import (
    DirichletMultinomial as DirichletMultinomial,
)
lazy from priorly.distributions.multivariate.multinomial import Multinomial as Multinomial
lazy from priorly.distributions.multivariate.normal_inverse_gamma import (
    NormalInverseGamma as NormalInverseGamma,
)
lazy from priorly.distributions.multivariate.wishart import InverseWishart as InverseWishart
lazy from priorly.distributions.multivariate.wishart import (
    NormalInverseWishart as NormalInverseWishart,
)
