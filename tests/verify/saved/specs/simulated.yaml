likelihood: binomial
prior: uniform
data:
  groups:
    a: {successes: 4, trials: 31}
    b: {successes: 11, trials: 40}
    c: {successes: 7, trials: 52}
    d: {successes: 9, trials: 45}
questions:
  tangled: P(p[a] * p[b] + p[b] * p[c] + p[c] * p[d] > p[d] * p[a] + 0.05)
