likelihood: bernoulli
prior: uniform
data: {file: visits.csv, values: bought, by: arm}
questions:
  better: P(p[b] > p[a])
report: {template: sentence.jinja}
