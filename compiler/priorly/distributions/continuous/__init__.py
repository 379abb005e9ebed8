"""Parametric continuous distributions."""
