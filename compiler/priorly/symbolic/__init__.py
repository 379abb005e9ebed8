"""Symbolic analysis of densities: exponential-family form, natural priors, Fisher information.

`sympy_conversion`, `exponential_family`, `factorization`, `formatting` and `derivation` use SymPy
and run in a subprocess (`subprocess_runner`). The other modules evaluate the results.
"""
