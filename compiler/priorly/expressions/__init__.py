"""The expression language of questions, decisions, prior constraints and densities.

Text is parsed to a syntax tree and never executed as Python.
"""
