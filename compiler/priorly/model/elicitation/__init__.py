"""Prior elicitation: solves for a prior's parameters from a mean, size, sd or quantiles."""
