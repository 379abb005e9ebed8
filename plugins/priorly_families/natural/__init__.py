"""Conjugate pairs whose prior is not a named distribution and is normalized by quadrature."""
