"""Queries across hierarchical groups, which are dependent through their hyperparameters."""
