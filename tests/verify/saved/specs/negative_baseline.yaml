title: A loss that shrinks (invented)
likelihood: {family: normal, sd: 2}
prior: {family: normal, mean: 0, sd: 100}
data:
  groups:
    a: {mean: -10, n: 400}
    b: {mean: -8, n: 400}
compare: {baseline: a}
