"""Seeded hard cases with mpmath reference values, for the tests and for accuracy.py."""
