"""Exact methods: closed forms, sums and quadrature."""
