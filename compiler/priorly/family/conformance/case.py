"""The fixture and the assertions that the conformance checks share."""

from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.stats import qmc

from priorly.distributions import Distribution, Joint
from priorly.distributions.joint import Key
from priorly.errors import UNKNOWN_LOCATION
from priorly.expressions.parser import parse_expression
from priorly.family.aggregation import compute_statistics
from priorly.family.base import Family
from priorly.family.statistics import Form, Statistics
from priorly.numerics.arrays import Array

type Rows = dict[str, Array]
TOLERANCE = 1e-7
DRAW_COUNT = 2048
PROBE_LEVELS = np.array([[0.2], [0.55], [0.9]])


class MismatchError(Exception):
    """A conformance check failed."""


class NotApplicableError(Exception):
    """A conformance check does not apply to the family. The message gives the reason."""


def assert_close(
    description: str,
    actual: ArrayLike,
    source: str,
    expected: ArrayLike,
    tolerance: float = TOLERANCE,
) -> None:
    """Raise MismatchError unless `actual` is within `tolerance`, relative plus absolute."""
    actual, expected = (part.ravel() for part in np.broadcast_arrays(actual, expected))
    is_close = np.isclose(actual, expected, rtol=tolerance, atol=tolerance)
    if not is_close.all():
        i = is_close.argmin()
        raise MismatchError(
            f"{description} is {actual[i]:.9g}, but {source} gives {expected[i]:.9g}"
        )


def assert_constant(log_ratio: Array, message: str, tolerance: float = TOLERANCE) -> None:
    """Raise MismatchError unless `log_ratio` is finite and constant within `tolerance`."""
    spread = np.ptp(log_ratio)
    if not np.isfinite(spread) or spread > tolerance * max(1, np.abs(log_ratio).max()):
        raise MismatchError(f"{message}: their ratio varies by a factor of {np.exp(spread):.7g}")


def generate_sobol_points(dimension: int, count: int) -> Array:
    """Return Sobol points with a fixed seed, shaped `(dimension, count)`."""
    return qmc.Sobol(dimension, rng=0, bits=52).random(count).T


def transform_uniforms(
    distribution: Distribution | Joint, keys: tuple[Key, ...], uniforms: Array
) -> dict[Key, Array]:
    if isinstance(distribution, Joint):
        return distribution.from_unit(uniforms)
    return {keys[0]: distribution.ppf(uniforms[0])}


def get_dimension(distribution: Distribution | Joint) -> int:
    return distribution.dimension if isinstance(distribution, Joint) else 1


def compute_log_density(distribution: Distribution | Joint, values: Mapping[Key, Array]) -> Array:
    if isinstance(distribution, Joint):
        return distribution.logpdf(values)
    return distribution.logpdf(*values.values())


def probe_distribution(distribution: Distribution | Joint) -> tuple[Array, Array]:
    """Return a few observations from a one-group `distribution`, and their log densities."""
    if isinstance(distribution, Joint):
        values = distribution.from_unit(generate_sobol_points(distribution.dimension, 4))
        x = np.stack([values[key] for key in distribution.keys], axis=-1)
        return x, distribution.logpdf(values)
    x = distribution.ppf(PROBE_LEVELS)
    return x.ravel(), distribution.logpdf(x).ravel()


def extract_first_group(serialized: Any) -> Any:
    """Replace each array in a serialized distribution by its first element."""
    if isinstance(serialized, Mapping):
        return {name: extract_first_group(entry) for name, entry in serialized.items()}
    return serialized if isinstance(serialized, str) else float(serialized[0])


class ConformanceCase:
    """A family instantiated from an example spec, with its data, prior and posterior."""

    def __init__(self, family_class: type[Family], example: Mapping[str, Any]):
        likelihood, prior, data = example["likelihood"], example["prior"], example["data"]
        known = {} if isinstance(likelihood, str) else dict(likelihood)
        known.pop("family", None)
        for name, text in known.items():
            if family_class.known[name].domain.kind == "expression":
                known[name] = SimpleNamespace(
                    text=text, tree=parse_expression(text), at=UNKNOWN_LOCATION
                )
        unlabelled = family_class(known)
        if not isinstance(prior, Mapping) or prior["family"] != unlabelled.prior.name:
            raise MismatchError(
                f"the example's prior must be written out as a `{unlabelled.prior.name}`"
            )
        matching_forms = [form for form in unlabelled.forms if _fits_form(data, form)]
        if not matching_forms:
            raise MismatchError("the example's data must be one group, in the fields of one form")
        self.form = matching_forms[0]
        parameters = {name: value for name, value in prior.items() if name not in ("family", "why")}
        self.labels = unlabelled.get_declared_labels(parameters) or _extract_labels(data, self.form)
        self.family = family_class(known, self.labels)
        self.rows = _build_columns(data, self.form, self.labels)
        self.data = self.reduce_rows(self.rows)
        self.prior: Any = self.family.prior.build_distribution(parameters, self.family)
        if not self.prior.proper.all():
            raise MismatchError("the example's prior must be proper")
        self.posterior: Any = self.family.update(self.prior, self.data)
        if not self.posterior.proper.all():
            raise MismatchError("`update` turns a proper prior into an improper posterior")
        self.has_scalar_parameter = not isinstance(self.prior, Joint)

    def reduce_rows(
        self, rows: Rows, form: Form | None = None, group_per_row: bool = False
    ) -> Statistics:
        """Compute the statistics of `rows` as one group, or as one each if `group_per_row`."""
        row_count = len(next(iter(rows.values())))
        group_count = row_count if group_per_row else 1
        group_index = np.arange(row_count) if group_per_row else np.zeros(row_count, int)
        return compute_statistics(
            form or self.form, rows, self.family.values, self.labels, group_index, group_count
        )

    def sample_parameters(
        self, distribution: Distribution | Joint, count: int = 8
    ) -> dict[Key, Array]:
        """Return Sobol points in the bulk of `distribution`, each key shaped `(count, 1)`."""
        uniforms = 0.03 + 0.94 * generate_sobol_points(get_dimension(distribution), count)
        return transform_uniforms(distribution, self.family.keys, uniforms[..., None])

    @cached_property
    def posterior_points(self) -> dict[Key, Array]:
        return self.sample_parameters(self.posterior)

    @cached_property
    def parameter_sets(self) -> list[dict[str, Array]]:
        """Two distinct parameter settings, each for one group."""
        stacked = self.family.stack_parameters(self.posterior_points)
        return [{name: value[i] for name, value in stacked.items()} for i in (0, 1)]

    def log_likelihood(self, data: Statistics, values: Mapping[Key, Array]) -> Array:
        return self.family.log_likelihood(data, **self.family.stack_parameters(values))

    @property
    def has_single_value_rows(self) -> bool:
        """Whether one observation, scalar or vector, is a complete row of the first form."""
        form = self.family.forms[0]
        return form.requires_only_values and form.fields["values"].kind != "label"

    def reduce_observations(self, x: Array) -> Statistics:
        """Compute statistics with one group for each observation in `x`."""
        if not self.has_single_value_rows:
            raise NotApplicableError("a row of its data is not one value")
        return self.reduce_rows({"values": x}, self.family.forms[0], group_per_row=True)

    def log_probability(self, x: Array, parameters: Mapping[str, Array]) -> Array:
        """Return `log_likelihood + log_base` for each observation in `x`."""
        rows = self.reduce_observations(x)
        return self.family.log_likelihood(rows, **parameters) + self.family.log_base(rows)


def _fits_form(data: Mapping[str, Any], form: Form) -> bool:
    required_fields = form.fields.keys() - form.defaults.keys()
    return required_fields <= data.keys() <= form.fields.keys()


def _extract_labels(data: Mapping[str, Any], form: Form) -> tuple[str, ...]:
    for name, value in data.items():
        if form.fields[name].shape == "vector" or form.fields[name].kind == "label":
            return tuple(dict.fromkeys(value))
    return ()


def _build_columns(data: Mapping[str, Any], form: Form, labels: tuple[str, ...]) -> Rows:
    columns = {}
    for name, value in data.items():
        if form.fields[name].kind == "label":
            columns[name] = np.array([labels.index(label) for label in value])
        elif form.fields[name].shape == "vector":
            columns[name] = np.stack([np.atleast_1d(value[label]) for label in labels], axis=-1)
        else:
            columns[name] = np.atleast_1d(value)
    return {name: column.astype(float) for name, column in columns.items()}
