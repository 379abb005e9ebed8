title: How long must the reliability test run?
description: |
  A customer wants 90% certainty that a pump's mean life is above 2,000 hours. The test passes with
  up to two failures, and failed pumps are replaced. The figures are invented.

  The search gives the pump-hours to book. The scenarios then give both risks: that a pump at the
  limit passes, and that a good one fails.
likelihood: exponential
prior:
  family: gamma
  shape: 2
  rate: 4000
  why: The last model failed twice in 4,000 hours on the same rig.
decision:
  pass: P(expected > 2000) > 0.9
design:
  until: time
  find_size: {given: {events: 2}, verdict: pass, max: 50000}
  scenarios:
    at_the_limit: 1 / 2000
    as_designed: 1 / 8000
    as_believed: prior
report:
  labels:
    rate: hourly failure rate
    time: pump-hours
    events: failures
    expected: mean life in hours
    at_the_limit: A mean life of 2,000 hours
    as_designed: A mean life of 8,000 hours
