"""The `Family` base class, which is the compiler's only interface to a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.family import statistics
from priorly.family.aggregation import compute_statistics
from priorly.family.density import Density, build_outcome
from priorly.family.domains import REAL, Domain
from priorly.family.kernel import Kernel
from priorly.family.priors import RANK_BY_SHAPE, PriorFamily, write_array
from priorly.family.statistics import Form, Rule, Statistics
from priorly.family.undeclared import Undeclared, only_one
from priorly.numerics.arrays import Array
lazy from priorly.family import density_only


@dataclass(frozen=True)
class Known:
    """A known value of a likelihood: a key that a spec may give under `likelihood`.

    `domain` holds its valid values and `about` describes it in the docs. A key that is not
    `required` has the value `default` when omitted, or no value if that is None.
    """

    domain: Domain
    about: str = ""
    required: bool = True
    default: Any = None
    instead_of: str | None = None
    """Another key that this one may replace, as `variance` does `sd`."""


@dataclass(frozen=True)
class Experiment:
    """A sampling design, summarized by one sufficient statistic and a sample size.

    `statistic` and `size` name two of the family's statistics. Study design and the prior-conflict
    check use it, and assume that the statistic has a monotone likelihood ratio in the parameter.
    """

    statistic: str
    size: str
    until: str | None = None
    """The value of `design.until` that selects this experiment; None for the default."""
    additive: bool = True
    """The statistic of two batches of data is the sum of theirs."""
    independent: bool = True
    """Batches are independent given the parameter. If not, see `Family.further_statistic`."""
    averaged: bool = False
    """Instead of `additive`: two batches' statistic is the size-weighted mean of theirs."""


class Family(ABC):
    """Base class for a likelihood with its conjugate prior.

    An instance holds the known values in `values`, and the component names of vector parameters in
    `labels`. Methods are vectorized over groups and mutate nothing. Parameters arrive by keyword
    with shape `(..., groups)`; a vector adds a last axis over `labels`, and a matrix two. `belief`
    is a distribution of the conjugate family: a prior or a posterior.
    """

    name: ClassVar[str]
    """The name that selects this family under `likelihood` in a spec."""
    aliases: ClassVar[tuple[str, ...]] = ()
    """Alternative values of `name`."""
    about: ClassVar[str]
    """One sentence on what the family models, for `priorly families` and the docs."""
    known: ClassVar[Mapping[str, Known]] = {}
    """The keys accepted under `likelihood`. Families may share a `name` if these differ."""
    inferred: Mapping[str, Domain]
    """The domain of each inferred parameter, by name."""
    kernel: ClassVar[Kernel | None] = None
    """The likelihood's dependence on a sole parameter, such as a `GammaKernel`.

    It supplies `prior`, `update`, `log_likelihood`, `log_evidence`, `mle`, `named_priors`, `remedy`
    and `update_latex`. The family may override each of them.
    """
    prior: PriorFamily
    """The conjugate prior family."""
    forms: Sequence[Form]
    """The accepted data formats. The form with raw values, if any, comes first."""
    summary_fields: Mapping[str, str] = {}
    """For the conformance check: formulas for summary fields that are not statistics."""
    group_rules: Sequence[Rule] = ()
    """Constraints on each group's statistics after its rows are aggregated."""

    density: Density | None = None
    """The density of one observation, for `priorly derive`, the `natural` prior and `outcome`."""
    expected: str | None = None
    """The mean of one observation, in the language of questions. `compare` defaults to it."""
    mean_function: Any = None
    """A numerical mean function, for a custom density with no formula for `expected`."""
    expected_fix: str | None = None
    """The hint shown if `expected` is unavailable for lack of an optional known value."""
    counted_by: str = "n"
    """The name of the statistic that `observations` returns."""
    experiments: Sequence[Experiment] = ()
    """The sampling designs for exact study design and the prior-conflict check."""
    prior_notes: Mapping[str, str] = {}
    """The note that a report shows for each named prior."""
    rounding_note: str = (
        "The values{where} are so alike that their sums keep only about {digits} digits of their "
        "spread, and a mode has fewer. A normal likelihood describes such values as well, and "
        "loses none."
    )
    """The note for a `lost_to_rounding` above 1e-8 × √(1 + observations).

    It may contain `{where}`, for the group, and `{digits}`.
    """

    model_latex: str = ""
    """LaTeX for the sampling model. `<name>` is replaced by a known value."""
    update_latex: Mapping[str, str] = {}
    """LaTeX for each posterior parameter.

    `<name>` is replaced by a known value or a statistic, and `<prior.name>` by a prior parameter.
    """
    symbols: Mapping[str, str] = {}
    """LaTeX for the inferred parameters."""
    words: Mapping[str, str] = {}
    """A lower-case display name for each inferred parameter."""
    unit: tuple[str, str] = ("observation", "observations")
    """The unit of `observations` and `prior_size`, singular and plural."""
    report_sections: Mapping[str, str] = {}
    """Additional report sections: each heading maps to a Jinja template of Markdown."""
    example: ClassVar[Mapping[str, Any]]
    """A valid spec with a proper conjugate prior and one group of data.

    `priorly new`, the docs and the conformance check use it.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Append the base of a declared `kernel` to the class's bases, and set its declarations."""
        super().__init_subclass__(**kwargs)
        kernel = vars(cls).get("kernel")
        if not isinstance(kernel, Kernel):
            return
        if not issubclass(cls, kernel.base):
            other_bases = [base for base in cls.__bases__ if not issubclass(kernel.base, base)]
            cls.__bases__ = (*other_bases, kernel.base)
        for name, value in kernel.build_declarations().items():
            if name not in vars(cls):
                setattr(cls, name, value)

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        """Store the known `values`, with their defaults, and the `labels`.

        An override may raise ValueError(cause, fix) for incompatible known values.
        """
        defaults = {name: known.default for name, known in self.known.items()}
        self.values = {
            name: value for name, value in {**defaults, **values}.items() if value is not None
        }
        self.labels = labels

    def get_declared_labels(self, prior: Mapping[str, Any]) -> tuple[str, ...]:
        """Return the labels that the known values declare, or else the parameters in `prior`.

        The result is empty if neither declares any, or if every inferred parameter is a scalar.
        """
        if all(domain.shape == "one" for domain in self.inferred.values()):
            return ()
        sequences = [value for value in self.values.values() if isinstance(value, list | tuple)]
        mappings = [v for v in (*self.values.values(), *prior.values()) if isinstance(v, Mapping)]
        candidates = [*sequences, *mappings]
        return tuple(candidates[0]) if candidates else ()

    @property
    def keys(self) -> tuple[Key, ...]:
        """The key `(name, *labels)` of every scalar component of the inferred parameters."""
        return tuple(key for name in self.inferred for key in self._get_component_keys(name))

    def _get_component_keys(self, name: str) -> list[Key]:
        rank = RANK_BY_SHAPE[self.inferred[name].shape]
        return [(name, *labels) for labels in product(self.labels, repeat=rank)]

    def stack_parameters(self, values: Mapping[Key, Array]) -> dict[str, Array]:
        """Stack `values`, one array for each of `keys`, into the methods' keyword arguments."""
        parameters = {}
        for name, domain in self.inferred.items():
            keys = self._get_component_keys(name)
            components = np.broadcast_arrays(*(values[key] for key in keys))
            shape = components[0].shape + (len(self.labels),) * RANK_BY_SHAPE[domain.shape]
            parameters[name] = np.stack(components, axis=-1).reshape(shape)
        return parameters

    # Required. The log-likelihood and the log evidence leave out the same term, `log_base`.

    @abstractmethod
    def update(self, belief: Any, data: Statistics) -> Distribution | Joint:
        """Return the posterior for the prior `belief` and the sufficient statistics `data`.

        `belief` may be improper. A group with no rows keeps its prior.
        """

    @abstractmethod
    def log_likelihood(self, data: Statistics, *args: Any, **parameters: Any) -> Array:
        """Return the log-likelihood of `data`, excluding `log_base`, with shape `(..., groups)`."""

    # These have defaults.

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        """Return the log marginal likelihood under a proper `belief`, excluding `log_base`.

        The default evaluates likelihood × prior / posterior at one central point. No term is large
        there, which avoids the cancellation in a ratio of normalizing constants.
        """
        posterior = self.update(belief, data)
        point: Any
        if isinstance(posterior, Joint):
            point = posterior.get_central_point()
            parameters = self.stack_parameters(point)
        else:
            ((name, domain),) = self.inferred.items()
            point = _get_central_point(posterior, domain)
            parameters = {name: point}
        with np.errstate(invalid="ignore"):
            log_ratio = belief.logpdf(point) - posterior.logpdf(point)
            return self.log_likelihood(data, **parameters) + log_ratio

    def log_base(self, data: Statistics) -> Array:
        """Return the parameter-free term that `log_likelihood` and `log_evidence` omit.

        The default is the statistic named `log_base`, or 0 if there is none.
        """
        return data.columns.get("log_base", np.zeros(len(data)))

    def shown(self, data: Statistics) -> Mapping[str, Any]:
        """Return the statistics that a result reports, with vectors and matrices nested by label.

        The default omits `log_base` and the dispersion check's statistics. Means and maxima are NaN
        for a group with no rows.
        """
        undefined_names = {name for form in self.forms for name in form.undefined_without_rows}
        reported = {}
        for name, column in data.columns.items():
            if name in undefined_names:
                column = statistics.mask_empty_groups(data, column)
            if name not in statistics.INTERNAL_STATISTICS:
                is_labelled = all(length == len(data.labels) for length in column.shape[1:])
                reported[name] = write_array(column, data.labels) if is_labelled else column
        return reported

    def observations(self, data: Statistics) -> Array:
        """Return each group's sample size, in the unit of `prior_size` and the sample-ratio check.

        The default is the statistic that `counted_by` names, or else the row count.
        """
        return data.columns.get(self.counted_by, data.rows)

    def predictive(self, belief: Any, size: Any) -> Distribution | Joint:
        """Return the distribution of `next(size)` with the parameters integrated over `belief`.

        The default integrates `outcome` by quadrature, and requires a single scalar parameter.
        """
        return self._marginalize_parameter(self.outcome, belief, size)

    def further_outcome(self, belief: Any, size: Any, *args: Any, **parameters: Any) -> Any:
        """Return the distribution of `next(size)` given the parameters and the data in `belief`.

        The default is `outcome`. Override it if new observations depend on earlier ones, as in
        sampling without replacement.
        """
        return self.outcome(size, **parameters)

    def statistic_given(
        self, experiment: Experiment, size: Array, *args: Any, **parameters: Any
    ) -> Any:
        """Return the sampling distribution of `experiment.statistic` at the sample size `size`.

        The default is `outcome`.
        """
        return self.outcome(size, **parameters)

    def further_statistic(
        self, experiment: Experiment, size: Array, seen: Statistics, *args: Any, **parameters: Any
    ) -> Any:
        """Return the sampling distribution of the statistic of a further batch, given `seen`.

        The default is `statistic_given`. Override it if batches are not independent.
        """
        return self.statistic_given(experiment, size, **parameters)

    def statistic_predictive(self, experiment: Experiment, belief: Any, size: Array) -> Any:
        """Return `statistic_given` with the parameter integrated over `belief`.

        The default is `predictive`, or quadrature if `statistic_given` is overridden.
        """
        if type(self).statistic_given is Family.statistic_given:
            return self.predictive(belief, size)
        return self._marginalize_parameter(partial(self.statistic_given, experiment), belief, size)

    def _marginalize_parameter(
        self, sampling_fn: Callable[..., Any], belief: Any, size: Any
    ) -> Distribution:
        """Integrate the scalar parameter of `sampling_fn(size, parameter)` over `belief`."""
        if isinstance(belief, Joint):
            raise Undeclared("predictive")
        ((name, domain),) = self.inferred.items()
        # Raises now, not at the first evaluation, if `size` is unsupported.
        representative = sampling_fn(size, **{name: _get_central_point(belief, domain)})

        def build_conditional(theta: Any, group_index: Array) -> Any:
            group_size = size if np.size(size) == 1 else size[group_index]
            return sampling_fn(group_size, **{name: theta.value})

        group_count = max(belief.size, np.size(size))
        return build_compound(belief, build_conditional, group_count, representative)

    def statistics_of(self, experiment: Experiment, statistic: Array, size: Array) -> Statistics:
        """Build the `Statistics` for `update` and `log_evidence` from an experiment's result.

        `statistic` and `size` are broadcast together, with one group for each element.
        """
        statistic, size = np.broadcast_arrays(np.atleast_1d(statistic), size)
        columns = {experiment.statistic: statistic, experiment.size: size}
        return Statistics({**columns, "rows": (size > 0).astype(float)}, self.labels)

    def simulation_dimension(self, size: int) -> int:
        """Return the number of uniform variates that `simulate` needs for `size` observations."""
        is_vector = self.forms[0].fields.get("values", REAL).shape == "vector"
        return size * len(self.labels) if is_vector else size

    def simulate(self, unit: Array, size: int, *args: Any, **parameters: Any) -> Statistics:
        """Simulate studies of `size` observations and return their statistics in the first form.

        `unit` holds uniform variates with shape `(simulation_dimension(size), studies)`; each study
        is one group. Study design uses this if no single statistic is sufficient. The default draws
        rows from `outcome`.
        """
        outcome, form = self.outcome(1.0, **parameters), self.forms[0]
        if not form.requires_only_values:
            raise Undeclared("simulate")
        study_count = unit.shape[-1]
        if isinstance(outcome, Joint):
            draws = outcome.from_unit(unit.reshape(-1, size, study_count))
            values = np.stack([draws[key].ravel() for key in outcome.keys], axis=-1)
        elif _is_density_only(outcome):
            values = density_only.sample_outcome(self, parameters, unit).ravel()
        else:
            values = outcome.ppf(unit).ravel()
        rows, study_index = {"values": values}, np.tile(np.arange(study_count), size)
        return compute_statistics(form, rows, self.values, self.labels, study_index, study_count)

    # Optional.

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        """Return each parameter's maximum-likelihood estimate by name; NaN where undefined."""
        raise Undeclared("mle")

    def outcome(self, size: Any, *args: Any, **parameters: Any) -> Distribution | Joint:
        """Return the distribution of `next(size)`, a sum of observations, given the parameters.

        A vector outcome has the keys `("next", label)`. Call `only_one(size)` if the sum has no
        closed form. The default evaluates `density`, and requires a single scalar parameter.
        """
        shapes = [domain.shape for domain in self.inferred.values()]
        if self.density is None or shapes != ["one"]:
            raise Undeclared("outcome")
        only_one(size)
        parameters = dict(zip(self.inferred, args, strict=False)) | parameters
        return build_outcome(self.density, get_known_numbers(self), parameters)

    def signal_and_noise(self, belief: Any) -> distributions.Noisy | None:
        """Decompose an observation under `belief` into the first parameter plus normal noise.

        If an observation, or its logarithm, is normal about that parameter, return
        `distributions.Noisy.of(signal, noise_scale)`. The default, None, means that it is not.
        """
        return None

    def named_priors(self) -> Mapping[str, Distribution | Joint]:
        """Return the priors that a spec may select by name, which may be improper.

        The keys are those of `uniform`, `jeffreys`, `reference`, `haldane` and `scale_invariant`
        that exist.
        """
        return {}

    def remedy(self, posterior: Any) -> str:
        """Describe the data that would make the improper `posterior` of one group proper."""
        return "more data"

    def prior_size(self, belief: Any) -> Array:
        """Return the effective sample size of `belief`, in the unit of `observations`."""
        raise Undeclared("prior_size")

    def lost_to_rounding(self, belief: Any) -> Array:
        """Bound the shift in the posterior `belief` due to rounding in its statistics, in sds.

        The bound widens the stated errors. The default is 0.
        """
        return np.zeros(1)

    def log_conflict(self, belief: Any, data: Statistics) -> Array:
        """Return the prior-conflict check's log p-value, if no single statistic is sufficient."""
        raise Undeclared("log_conflict")

    def dispersion(self, data: Statistics) -> tuple[Array, Array]:
        """Return Pearson's χ² across rows and its degrees of freedom: below 1 if not applicable."""
        raise Undeclared("dispersion")


def get_known_numbers(family: Family) -> dict[str, float]:
    """Return the numeric scalars in `family.values`, without flags, lists, vectors and formulas."""
    values = family.values.items()
    return {n: float(v) for n, v in values if isinstance(v, int | float) and type(v) is not bool}


def build_compound(
    mixing: Distribution,
    conditional_fn: Callable[..., Any],
    size: int,
    representative: Distribution,
) -> Distribution:
    """Integrate `conditional_fn(theta, group_index)` over `mixing`, for `size` groups.

    `representative` is one such conditional. If it has no `logcdf`, the density is tabulated.
    """
    compound = distributions.Compound(mixing, conditional_fn, size)
    if not _is_density_only(representative) or (
        representative.discrete and np.isinf(representative.support()[0]).any()
    ):
        return compound
    return density_only.tabulate_compound(compound)


def _is_density_only(outcome: Distribution) -> bool:
    return type(outcome).logcdf is Distribution.logcdf


def _get_central_point(distribution: Distribution, domain: Domain) -> Array:
    """Return the mean, or the mode if the mean is not finite, strictly inside `domain`."""
    point = distribution.mean()
    if not np.isfinite(point).all():
        point = np.where(np.isfinite(point), point, distribution.mode())
    if distribution.discrete:
        return np.round(point)
    return np.clip(point, np.nextafter(domain.low, np.inf), np.nextafter(domain.high, -np.inf))
