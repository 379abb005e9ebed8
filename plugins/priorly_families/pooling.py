"""Hierarchical pooling declarations for beta, gamma and normal priors."""

import numpy as np

from priorly.distributions import Beta, Gamma, Normal
from priorly.family.pooling import IDENTITY, LOG, LOGIT, Pooling

BETA_POOLING = Pooling(
    LOGIT,
    lambda mean, spread: Beta(alpha=mean.value / spread**2, beta=np.exp(mean.log1m) / spread**2),
    spread_name="size",
    spread_power=-2,
    mean_hyperprior=Beta(alpha=1.0, beta=1.0),
    vague=Beta(alpha=0.5, beta=0.5),
    improper=Beta(alpha=0.0, beta=0.0),
    needs="at least 2 groups with data, one of them with both a success and a failure",
    flat_on=("the mean", "1/√size"),
    latex=r"\mathrm{Beta}(\text{mean} \cdot \text{size}, \; (1 - \text{mean}) \cdot \text{size})",
)
GAMMA_POOLING = Pooling(
    LOG,
    lambda mean, spread: Gamma(shape=spread**-2.0, rate=spread**-2.0 / mean.value),
    spread_name="shape",
    spread_power=-2,
    mean_hyperprior=Gamma(shape=0.0, rate=0.0),
    vague=Gamma(shape=0.5, rate=0.0),
    improper=Gamma(shape=0.0, rate=0.0),
    needs="at least 2 groups with an event",
    flat_on=("the logarithm of the mean", "1/√shape"),
    latex=r"\mathrm{Gamma}(\text{shape}, \; \text{shape} / \text{mean})",
)
NORMAL_POOLING = Pooling(
    IDENTITY,
    lambda mean, spread: Normal(location=mean.value, scale=spread),
    spread_name="sd",
    spread_power=1,
    mean_hyperprior=Normal(location=0.0, scale=np.inf),
    vague=Normal(location=0.0, scale=np.inf),
    improper=Normal(location=0.0, scale=np.inf),
    needs="at least 3 groups with data",
    flat_on=("the mean", "the sd"),
    latex=r"\mathrm{Normal}(\text{mean}, \; \text{sd})",
)
