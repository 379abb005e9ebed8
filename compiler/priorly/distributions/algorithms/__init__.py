"""Numerical tails, quantiles, moments, modes and HDIs for distributions without closed forms."""
