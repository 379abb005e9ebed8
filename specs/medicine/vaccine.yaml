title: Efficacy of a Covid-19 vaccine
description: |
  In the trial of BNT162b2, 8 of the 170 cases were in the vaccine arm.

  Counting cases alone leaves one unknown: `p`, the chance that a case is a vaccinated person. The
  arms were followed for 2,214 and 2,222 person-years, which turns `p` into an efficacy. The paper
  reports 95.0%, from 90.3% to 97.6%. The design shows the final analysis alone, at the 164 cases
  that were planned; the trial also had interim looks.

  Data, prior and rule: Polack and others, New England Journal of Medicine 383 (2020), 2603.
likelihood: binomial
prior:
  family: beta
  alpha: 0.700102
  beta: 1
  why: The protocol's prior. Its mean stands for an efficacy of 30%, and it weighs under two cases.
data: {successes: 8, trials: 170}
questions:
  efficacy: 1 - p / (1 - p) * 2222 / 2214
  above_30: P(1 - p / (1 - p) * 2222 / 2214 > 0.3)
decision:
  success: P(1 - p / (1 - p) * 2222 / 2214 > 0.3) > 0.986
sensitivity:
  flat: uniform
  sceptic: {family: beta, mean: 0.5, size: 40}
design:
  size: 164
  scenarios:
    efficacy_30: 0.7 / 1.7
    efficacy_60: 0.4 / 1.4
report:
  percent: true
  labels:
    p: share of cases in the vaccine arm
    trials: cases
    successes: cases in the vaccine arm
    efficacy: Vaccine efficacy
    above_30: Efficacy is above 30%
    efficacy_30: An efficacy of 30%
    efficacy_60: An efficacy of 60%
