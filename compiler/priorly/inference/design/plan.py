"""Validate the `design` section against the model and its groups."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from priorly.errors import DiagnosticCollector, SourceLocation, quote_text, suggest_choices
from priorly.family.base import Experiment
from priorly.family.undeclared import Undeclared
from priorly.inference.decision import Rules
from priorly.inference.design.methods.simulation import SimulationLimitError
from priorly.inference.design.scenarios import parse_true_parameters
from priorly.inference.design.study import Study
from priorly.inference.design.true_parameters import ScenarioParameters
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.variables import count_variables
from priorly.model import Model
from priorly.numerics.arrays import Array
from priorly.spec.model import DesignSpec, Scenario, Size

MAX_GROUPS = 50
MAX_LOOKS = 1000
MAX_SIZE = 1e12


def ceil_sizes(sizes: Array) -> Array:
    """Round `sizes` up, ignoring floating-point error just above an integer."""
    return np.ceil(sizes * (1 - 1e-14))


class DesignPlan:
    """A validated design. Arrays run over `groups`.

    If each of several exchangeable groups has its own verdict, one group represents all.
    """

    def __init__(
        self,
        spec: DesignSpec,
        model: Model,
        fit: Fit,
        rules: Rules,
        on_progress: Callable[[], None],
    ):
        self.spec, self.model, self.fit, self.family = spec, model, fit, fit.family
        if fit.pooled:
            cause = "a design needs a prior that is fixed before the data, and this one is pooled"
            fix = "State the prior, or use a mixture to borrow strength."
            raise spec.location.key.build_error(cause, fix)
        if not rules:
            # Only an alternative prior leaves the rules unbound.
            cause = "the rules name a component that this prior lacks"
            raise spec.location.key.build_error(cause, None)
        self.experiment = self._select_experiment()
        sources = [v.source.group for rule in rules.values() for v in count_variables(rule.tree)]
        self.groups = self._select_groups(sources)
        self.referenced_groups = list(dict.fromkeys(group or 0 for group in sources))
        self.priors = [fit.prior.take(np.array([g])) for g in range(len(self.groups))]
        self.observed_sizes = self._get_observed_sizes()
        stop_on = list(rules) if spec.stop_on is None else spec.stop_on
        stops = np.array([verdict in stop_on for verdict in (*rules, "undecided")])
        self.study = Study(
            self.family,
            self.experiment,
            self.priors,
            self.priors,
            rules,
            self.referenced_groups,
            stops,
            on_progress,
        )
        diagnostics, self.looks = DiagnosticCollector(), np.zeros((0, len(self.groups)))
        with diagnostics.catch_errors():
            self.looks = self._parse_looks()
        self.scenarios: dict[str, ScenarioParameters] = {}
        self.continuation_masks: dict[str, Array] = {}
        """For each scenario, which groups continue from the observed data."""
        for name, scenario in spec.scenarios.items():
            with diagnostics.catch_errors(), self.locate_errors(scenario.location):
                self._add_scenario(name, scenario)
        diagnostics.raise_if_any()

    @contextmanager
    def locate_errors(self, location: SourceLocation) -> Iterator[None]:
        """Raise unsupported-feature and simulation-limit errors as a `SpecError` at `location`."""
        try:
            yield
        except Undeclared as unsupported:
            cause = f"this cannot be planned: {self.family.name} declares no {unsupported}"
            raise location.build_error(cause, unsupported.fix or "Leave `design` out.") from None
        except SimulationLimitError as reason:
            raise location.build_error(*reason.args) from None

    @property
    def has_integer_sizes(self) -> bool:
        """False for sizes that are times or exposures."""
        if self.experiment is None:
            return True
        name = self.experiment.size
        fields = [form.fields[name] for form in self.family.forms if name in form.fields]
        if not fields:
            return name == self.family.counted_by
        return all(field.is_integer for field in fields)

    def _select_experiment(self) -> Experiment | None:
        until, experiments = self.spec.until, self.family.experiments
        matches = [e for e in experiments if until in (e.until, e.size)]
        if until is not None and not matches:
            choices = [e.until for e in experiments if e.until]
            fix = suggest_choices(until, choices) if choices else "Leave `until` out."
            cause = f"a {self.family.name} study cannot run until {quote_text(until)}"
            raise self.spec.location["until"].build_error(cause, fix)
        return matches[0] if matches else None

    def _select_groups(self, sources: list[int | None]) -> list[str]:
        spec, groups = self.spec, list(self.fit.groups)
        if None not in sources or len(groups) == 1:
            if len(set(sources)) > MAX_GROUPS:
                cause = f"a design is limited to rules about {MAX_GROUPS} groups"
                raise spec.location.key.build_error(cause, "Plan fewer groups at a time.")
            return groups
        is_exchangeable = set(sources) == {None} and self.fit.prior.size == 1
        is_exchangeable &= not any(isinstance(size, Mapping) for size in (spec.size, *spec.looks))
        scenarios = spec.scenarios.values()
        is_exchangeable &= not any(s.groups or s.truth == "posterior" for s in scenarios)
        if not is_exchangeable or (spec.find_size and spec.find_size.ratio):
            cause = "the decision gives each group a verdict of its own, and a design needs one"
            example = f"{next(iter(self.family.inferred))}[{groups[-1]}]"
            fix = f"Name the groups in the rules, as in `{example}`."
            raise spec.location.key.build_error(cause, fix)
        return ["all"]

    def _get_observed_sizes(self) -> Array:
        data = self.fit.data
        size_column = data.columns.get(self.experiment.size) if self.experiment else None
        sizes = self.family.observations(data) if size_column is None else size_column
        return np.asarray(sizes, float)[: len(self.groups)]

    def order_by_group(
        self, values: Mapping[str, Any], location: SourceLocation, value_name: str
    ) -> list[Any]:
        """Return `values` in group order, with None for an omitted group that no rule uses."""
        for label in values:
            if label not in self.groups:
                fix = suggest_choices(label, self.groups)
                raise location[label].key.build_error(f"there is no group {quote_text(label)}", fix)
        for label in (self.groups[group] for group in self.referenced_groups):
            if label not in values:
                cause = f"the group {quote_text(label)} has no {value_name}"
                raise location.build_error(cause, "Give it one here.")
        return [values.get(label) for label in self.groups]

    def _parse_sizes(self, size: Size, location: SourceLocation) -> Array:
        if isinstance(size, Mapping):
            by_group = self.order_by_group(size, location["groups"], "size")
            sizes = np.array([group_size or 0 for group_size in by_group], float)
        else:
            sizes = np.full(len(self.groups), size, float)
        self.check_sizes(sizes, location)
        return sizes

    def check_sizes(self, sizes: Array, location: SourceLocation) -> None:
        if self.has_integer_sizes and (sizes % 1).any():
            cause = f"a size counts {self.family.unit[1]}, so it must be whole"
            raise location.build_error(cause, "Round it.")
        if sizes.max() > MAX_SIZE:
            cause = f"a size is limited to {MAX_SIZE:g}"
            raise location.build_error(cause, self.suggest_smaller_size())
        if not self.is_feasible(sizes[None]).all():
            raise location.build_error(self.family.group_rules[0].cause, "Plan a smaller study.")

    def suggest_smaller_size(self) -> str:
        """Return the fix for a size over a limit. A count has no unit to change."""
        if self.has_integer_sizes:
            return "Plan a smaller study."
        return "Use a larger unit, and convert the prior, the data, the rules and the truths to it."

    def is_feasible(self, sizes: Array) -> Array:
        """Test each row of `sizes` against the group rules, such as sample size <= population."""
        size_columns = {self.experiment.size: sizes} if self.experiment else {}
        allowed = np.ones(sizes.shape, bool)
        for rule in self.family.group_rules:
            allowed &= rule.is_satisfied({**self.family.values, **size_columns})
        return np.asarray(allowed.all(axis=1))

    def is_reachable(self, scenario: str | None, sizes: Array) -> Array:
        """Like `is_feasible`, but also require the data that `scenario` continues from."""
        is_continued = self.continuation_masks.get(scenario or "", False)
        observed = np.where(is_continued, self.observed_sizes, 0)
        return np.all(sizes >= observed, axis=1) & self.is_feasible(sizes)

    def _parse_looks(self) -> Array:
        """Return the sizes at the interim looks, and at the final look if `size` is given."""
        spec = self.spec
        if len(spec.looks) > MAX_LOOKS:
            cause = f"there are over {MAX_LOOKS} looks"
            raise spec.location["looks"].build_error(cause, "Look less often.")
        locations = [spec.location["looks"][i] for i in range(len(spec.looks))]
        looks = list(map(self._parse_sizes, spec.looks, locations, strict=True))
        if spec.size is not None:
            final = self._parse_sizes(spec.size, spec.location["size"])
            looks = [*(look for look in looks if (look != final).any()), final]
        for location, look, next_look in zip(locations, looks, looks[1:], strict=False):
            if (look > next_look).any() or (look == next_look).all():
                fix = "List the sizes reached so far, in increasing order and up to `size`."
                raise location.build_error("this look is not before the next one, or the end", fix)
        return np.array(looks).reshape(-1, len(self.groups))

    def _add_scenario(self, name: str, scenario: Scenario) -> None:
        specified = [scenario.truth] * len(self.groups)
        locations = [scenario.location] * len(self.groups)
        if scenario.groups:
            location = scenario.location["groups"]
            specified = self.order_by_group(scenario.groups, location, "true value")
            locations = [location[label] for label in self.groups]
        parse = partial(parse_true_parameters, self.model, self.fit, self.experiment)
        groups = self.referenced_groups
        self.scenarios[name] = {g: parse(g, specified[g], locations[g]) for g in groups}
        self.continuation_masks[name] = np.array([truth == "posterior" for truth in specified])
        has_size_limit = self.continuation_masks[name] & (self.spec.size is not None)
        is_exceeded = has_size_limit & (self.observed_sizes > self.looks[-1:]).any(axis=0)
        if is_exceeded.any():
            observed_size = self.observed_sizes[is_exceeded][0]
            cause = f"the data seen already count {observed_size:g}, which is more than `size`"
            fix = "`size` is the whole study, the data seen included."
            raise scenario.location.build_error(cause, fix)

    def get_remaining_looks(self, name: str | None, looks: Array) -> tuple[Array, Array]:
        """Return the additional sizes at scenario `name`'s future looks, and their indices."""
        if not name or not self.continuation_masks[name].any():
            return looks, np.arange(len(looks))
        remaining = looks - self.observed_sizes * self.continuation_masks[name]
        referenced = remaining[:, self.referenced_groups]
        is_future = (referenced >= 0).all(axis=1) & referenced.any(axis=1)
        is_future[-1] = True
        return remaining[is_future].clip(0), np.flatnonzero(is_future)

    def build_study(self, name: str | None, looks: Array) -> tuple[Study, Array]:
        """Return the study from the start of scenario `name`, and its remaining looks."""
        remaining, _ = self.get_remaining_looks(name, looks)
        initial = list(self.priors)
        for group in np.flatnonzero(self.continuation_masks[name]) if name else ():
            initial[group] = self.fit.posterior.take(np.array([group]))
        active = [group for group in self.referenced_groups if remaining[-1, group]]
        return replace(self.study, initial_distributions=initial, active_groups=active), remaining
