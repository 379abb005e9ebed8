title: A failed sample-ratio check (invented)
likelihood: binomial
prior: uniform
data:
  groups:
    a: {successes: 100, trials: 2000}
    b: {successes: 120, trials: 1500}
compare: {baseline: a, split: {a: 0.5, b: 0.5}}
decision:
  ship: P(p[b] > p[a]) > 0.95
