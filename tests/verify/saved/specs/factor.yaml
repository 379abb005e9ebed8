title: A point hypothesis against a flat one (invented)
likelihood: binomial
prior:
  family: mixture
  components:
    fair: {family: point, value: 0.5, weight: 1}
    biased: {family: uniform, weight: 1}
data: {successes: 61, trials: 100}
questions:
  evidence: BF(biased, fair)
