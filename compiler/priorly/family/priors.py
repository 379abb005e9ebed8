"""Prior families: conversion between a spec's parameters and a distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint
from priorly.errors import suggest_choices
from priorly.family.domains import Domain
from priorly.family.pooling import Pooling
from priorly.numerics.arrays import Array

RANK_BY_SHAPE = {"one": 0, "list": 1, "vector": 1, "matrix": 2}
"""The number of label axes for each `Domain.shape`."""


@dataclass(frozen=True)
class Alternative:
    """An alternative parametrization of one prior parameter, such as a gamma's `scale`.

    `convert` maps a value in `domain` to the parameter that `instead_of` names.
    """

    instead_of: str
    domain: Domain
    convert: Callable[[Any], Any]


@dataclass(frozen=True)
class PriorFamily:
    """A parametric family of priors, which a spec selects with `family: name`."""

    name: str
    """The value of `family` that selects this prior in a spec."""
    distribution: Callable[..., Distribution | Joint]
    """Takes the parameters by keyword, and `labels` too if any is a vector or a matrix."""
    parameters: Mapping[str, Domain]
    """Each parameter's domain, in display order, including zeros that give an improper prior."""
    support: Domain | None
    """The domain of the random variable; None for a prior on several parameters."""
    latex: str
    r"""LaTeX for the name of the distribution: `\mathrm{Beta}`."""
    density_latex: str
    """LaTeX for the unnormalized density. `<x>` is the variable, and `<name>` a parameter."""
    alternatives: Mapping[str, Alternative] = field(default_factory=dict)
    """Alternative parametrizations, by spec key."""
    pooling: Pooling | None = None
    """Enables the `empirical_bayes` and `hierarchical` priors."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The distribution's attribute name for each parameter, where it differs from the spec key."""

    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Distribution | Joint:
        """Build the one-group distribution from a spec's `values`, for the likelihood `family`.

        Raises ValueError(cause, fix) if the values are incompatible or do not match the labels.
        """
        parameters = dict(values)
        for name, alternative in self.alternatives.items():
            if name in parameters:
                value = np.asarray(parameters.pop(name), dtype=float)
                parameters[alternative.instead_of] = alternative.convert(value)
        arguments: dict[str, Any] = {}
        for name, domain in self.parameters.items():
            if domain.shape == "one":
                array = np.atleast_1d(np.asarray(parameters[name], dtype=float))
            else:
                array = read_array(name, parameters[name], domain, family.labels)[None]
                arguments["labels"] = family.labels
            arguments[self.fields.get(name, name)] = array
        return self.distribution(**arguments)

    def serialize_distribution(self, distribution: Any) -> dict[str, Any] | None:
        """Invert `build_distribution`: return `family` and each parameter as an array over groups.

        Returns None if `distribution` is not a member of this family.
        """
        serialized: dict[str, Any] = {"family": self.name}
        for name, domain in self.parameters.items():
            value = np.asarray(getattr(distribution, self.fields.get(name, name)), dtype=float)
            labels = getattr(distribution, "labels", ())
            shape = (distribution.size, *[len(labels)] * RANK_BY_SHAPE[domain.shape])
            serialized[name] = write_array(np.broadcast_to(value, shape), labels)
        return serialized


def read_array(name: str, value: Any, domain: Domain, labels: tuple[str, ...]) -> Array:
    """Convert the spec's `value` of `name` to a vector or a symmetric matrix ordered by `labels`.

    A scalar is repeated for each label, and a vector gives a diagonal matrix. Raises
    ValueError(cause, fix) for unknown or missing labels, or asymmetry.
    """
    entries = _order_by_labels(f"`{name}`", value, labels)
    if domain.shape == "vector":
        return np.array(entries, dtype=float)
    if not any(isinstance(entry, Mapping) for entry in entries):
        return np.diag(np.array(entries, dtype=float))
    if not all(isinstance(entry, Mapping) for entry in entries):
        raise ValueError(f"`{name}` mixes rows with single numbers", "Write every row in full.")
    rows = [
        _order_by_labels(f"row `{label}` of `{name}`", row, labels)
        for label, row in zip(labels, entries, strict=True)
    ]
    matrix = np.array(rows, dtype=float)
    is_asymmetric = ~np.isclose(matrix, matrix.T, rtol=1e-12, atol=0)
    if is_asymmetric.any():
        i, j = np.argwhere(is_asymmetric)[0]
        raise ValueError(
            f"`{name}` is not symmetric: `{labels[i]}: {labels[j]}` is {matrix[i, j]:g}, "
            f"but `{labels[j]}: {labels[i]}` is {matrix[j, i]:g}",
            "Make the two equal.",
        )
    return matrix


def _order_by_labels(description: str, value: Any, labels: tuple[str, ...]) -> list[Any]:
    if not isinstance(value, Mapping):
        return [value] * len(labels)
    known_labels = set(labels)
    if unknown := [key for key in value if key not in known_labels]:
        fix = suggest_choices(unknown[0], labels)
        raise ValueError(f"{description} names `{unknown[0]}`, which is unknown", fix)
    if missing := [label for label in labels if label not in value]:
        fix = f"Add `{missing[0]}` to it."
        raise ValueError(f"{description} has no entry for `{missing[0]}`", fix)
    return [value[label] for label in labels]


def write_array(array: Array, labels: tuple[str, ...]) -> Any:
    """Nest `array`, shaped `(n,)`, `(n, k)` or `(n, k, k)`, by label. The leaves are `(n,)`."""
    if array.ndim == 1:
        return array
    return {label: write_array(array[:, i], labels) for i, label in enumerate(labels)}
