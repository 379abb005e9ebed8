title: A design under two priors (invented)
likelihood: binomial
prior: {family: beta, alpha: 8, beta: 12}
data: {successes: 12, trials: 25}
decision:
  go: P(p > 0.3) > 0.9
sensitivity:
  flat: uniform
design:
  size: 25
  scenarios: {poor: 0.3, good: 0.55}
