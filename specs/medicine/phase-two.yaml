title: A phase II trial with borrowed controls and a futility look
description: |
  The plan is 40 patients on the drug and 20 on placebo, with one look halfway that can only stop
  the trial for futility. That look has come. The trial and its history are invented.

  Borrowing has a price: if today's placebo response is higher than history says, the chance of a
  false "go" rises. The scenario with drift shows by how much. "From here" is the chance of each
  verdict given the patients seen so far.
likelihood: binomial
prior:
  groups:
    drug: {family: uniform, why: Nothing is assumed about the drug.}
    placebo:
      family: mixture
      why: Earlier placebo arms, with a way out in case these patients differ.
      components:
        history: {family: beta, mean: 0.25, size: 40, weight: 0.8}
        vague: {family: beta, alpha: 1, beta: 1, weight: 0.2}
data:
  groups:
    drug: {successes: 9, trials: 20}
    placebo: {successes: 3, trials: 10}
questions:
  gain: p[drug] - p[placebo]
decision:
  go: P(p[drug] > p[placebo]) > 0.95 and Q(p[drug] - p[placebo], 0.5) > 0.15
  no_go: P(p[drug] - p[placebo] > 0.15) < 0.15
design:
  size: {groups: {drug: 40, placebo: 20}}
  looks: [{groups: {drug: 20, placebo: 10}}]
  stop_on: [no_go]
  scenarios:
    no_effect: 0.25
    drift: 0.4
    hoped: {groups: {drug: 0.55, placebo: 0.25}}
    from_here: posterior
report:
  percent: true
  labels:
    p: response rate
    trials: patients
    successes: responses
    no_go: no go
    gain: Gain in response rate
    drift: No effect, and placebo has drifted to 40%
