likelihood: binomial
prior: hierarchical
data:
  groups:
    north: {successes: 4, trials: 31}
    south: {successes: 11, trials: 40}
    west: {successes: 7, trials: 52}
questions:
  south_ahead: P(p[south] > p[north])
