"""Batched root finding, quadrature, interpolation and special functions."""
