"""Multivariate distributions."""
