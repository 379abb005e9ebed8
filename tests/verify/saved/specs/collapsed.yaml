title: Baskets that look alike (invented)
likelihood: binomial
prior: empirical_bayes
data:
  groups:
    lung: {successes: 2, trials: 14}
    colon: {successes: 0, trials: 13}
    skin: {successes: 2, trials: 15}
    liver: {successes: 1, trials: 12}
decision:
  go: P(p > 0.05) > 0.95
