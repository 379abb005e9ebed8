"""Distributions on the integers or on a finite set of values."""
