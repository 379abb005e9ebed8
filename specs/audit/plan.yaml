title: How many invoices to audit
description: |
  The auditor accepts a ledger of 1,200 invoices when 95% sure that fewer than 3% are wrong, and
  wants a sample that still allows this if one wrong invoice turns up. The ledger is invented.

  Invoices are drawn without replacement, which saves a few against a binomial plan.
  `evaluation.yaml` judges the sample once it is drawn.
likelihood: {family: hypergeometric, population: 1200}
prior:
  family: beta_binomial
  alpha: 1
  beta: 20
  why: Last year's audit and the tests of controls are worth about twenty clean invoices.
decision:
  accept: P(count < 36) > 0.95
  reject: P(count < 36) < 0.1
design:
  find_size: {given: {successes: 1}, verdict: accept}
  scenarios:
    nearly_clean: 6
    just_material: 36
report:
  labels:
    count: number of wrong invoices
    trials: invoices
    successes: wrong invoices
    nearly_clean: 6 wrong invoices
    just_material: 36 wrong invoices
