"""Study design: the operating characteristics of a decision on future data.

`plan` builds a `Study` and its scenarios from the spec. `boundary/` finds which statistics give
which verdict, `methods/` computes the verdict probabilities at fixed sizes, and `sample_size/`
searches for the required size.
"""

from functools import cached_property
from typing import Any

import numpy as np

from priorly.data.statistics_table import ProgressCallback
from priorly.inference.decision import Rules
from priorly.inference.design.boundary.table import build_boundary_table, to_json_number
from priorly.inference.design.methods import DesignEvaluator
from priorly.inference.design.plan import DesignPlan
from priorly.inference.design.power_curves import (
    PowerCurves,
    compute_power_by_parameter,
    compute_power_by_size,
)
from priorly.inference.design.sample_size import SampleSizeFinder, SampleSizeResult
from priorly.inference.design.study import ExactLimitError
from priorly.inference.design.true_parameters import (
    FixedParameters,
    RandomParameters,
    ScenarioParameters,
    get_example_values,
)
from priorly.inference.fitted_model import Fit
from priorly.model import Model
from priorly.numerics.arrays import Array
from priorly.result.lazy_columns import LazyMapping
from priorly.result.plot_data import PowerCurve
from priorly.spec.model import DesignSpec


class Design:
    """The `design` section: validated on construction, and computed lazily."""

    def __init__(
        self,
        spec: DesignSpec,
        model: Model,
        fit: Fit,
        rules: Rules,
        progress: ProgressCallback | None,
    ):
        self.spec, self._progress = spec, progress or (lambda stage, fraction: None)
        self._progress_state: tuple[str, float | None] = ("Planning the study", None)
        self.plan = DesignPlan(spec, model, fit, rules, self._report_progress)
        self.size_finder = SampleSizeFinder(self.plan, spec.find_size) if spec.find_size else None

    def _report_progress(self) -> None:
        self._progress(*self._progress_state)

    def build_entry(self) -> LazyMapping:
        experiment, family = self.plan.experiment, self.plan.family
        counts_observations = experiment is None or experiment.size == family.counted_by
        entries = {
            "size": lambda: self._serialize_size("size"),
            "stable_size": lambda: self.size_finder and self._serialize_size("stable_size"),
            "sizes": lambda: self._label_sizes(self._looks[-1]),
            "unit": family.unit[1] if counts_observations else experiment and experiment.size,
            "statistic": experiment and experiment.statistic,
            "scenarios": lambda: {n: self._build_scenario_entry(n) for n in self.plan.scenarios},
            "boundary": self._build_boundary_entry,
        }
        return LazyMapping(entries)

    @cached_property
    def curves(self) -> PowerCurves:
        """The power curves, for the scenario most likely to give the first verdict."""
        plan, first_verdict = self.plan, self.plan.study.verdicts[0]
        from_prior = [name for name in plan.scenarios if not plan.continuation_masks[name].any()]
        best_scenario = max(
            from_prior or plan.scenarios,
            key=lambda name: self._build_scenario_entry(name)["verdicts"][first_verdict],
            default=None,
        )
        with plan.locate_errors(self.spec.location.key):
            reference = best_scenario if from_prior else None
            by_parameter = compute_power_by_parameter(plan, self._get_evaluator(None)[1], reference)
            if self.size_finder is None:
                by_size = compute_power_by_size(plan, best_scenario) if best_scenario else None
                return PowerCurves(by_parameter, by_size)
        search, scenario = self._search_result, self.size_finder.spec.scenario
        verdicts = dict(zip(plan.study.verdicts, search.probabilities, strict=True))
        by_size = PowerCurve(search.evaluated_sizes, verdicts, scenario) if scenario else None
        return PowerCurves(by_parameter, by_size)

    @cached_property
    def _search_result(self) -> SampleSizeResult:
        def report_progress(fraction: float) -> None:
            self._progress_state = "Searching for the size", fraction

        assert self.size_finder is not None
        with self.plan.locate_errors(self.size_finder.spec.location.key):
            result = self.size_finder.find_size(report_progress)
        self._progress_state = "Planning the study", None
        return result

    @cached_property
    def _looks(self) -> Array:
        """Sizes `(looks, groups)`; at the largest size tried if the search finds none."""
        if self.size_finder is None:
            return self.plan.looks
        search = self._search_result
        return self.size_finder.build_looks(search.size or search.evaluated_sizes[-1])

    def _serialize_size(self, field_name: str) -> Any:
        """Return the size named `field_name` in the syntax of `size` in a spec."""
        sizes = self._looks[-1]
        if self.size_finder is not None:
            if (size := getattr(self._search_result, field_name)) is None:
                return None
            sizes = self.size_finder.allocate_sizes(np.array(size))
        if self._has_scalar_size:
            return to_json_number(sizes[0], sizes[0] % 1 == 0)
        return {"groups": self._label_sizes(sizes)}

    @property
    def _has_scalar_size(self) -> bool:
        if self.size_finder:
            return not self.size_finder.spec.ratio
        return isinstance(self.spec.size, float | int)

    def _label_sizes(self, sizes: Array) -> dict[str, float]:
        numbers = (to_json_number(size, size % 1 == 0) for size in sizes)
        return dict(zip(self.plan.groups, numbers, strict=True))

    @cached_property
    def _evaluators(self) -> dict[bytes, tuple[list[str], DesignEvaluator]]:
        """Scenario names and their evaluator, by start: equal starts share boundaries."""
        plan, prior_key = self.plan, bytes(len(self.plan.groups))
        by_start: dict[bytes, list[str]] = {prior_key: []}
        for name, continued in plan.continuation_masks.items():
            by_start.setdefault(continued.tobytes(), []).append(name)
        evaluators = {}
        for start_key, names in by_start.items():
            study, looks = plan.build_study(names[0] if names else None, self._looks)
            scenarios = [plan.scenarios[name] for name in names] or [self._build_default_scenario()]
            evaluators[start_key] = names, DesignEvaluator(study, looks, scenarios)
        return evaluators

    def _get_evaluator(self, name: str | None) -> tuple[list[str], DesignEvaluator]:
        """Return the `_evaluators` entry for scenario `name`; None means a start from no data."""
        start_key = self.plan.continuation_masks[name] if name else bytes(len(self.plan.groups))
        return self._evaluators[bytes(start_key)]

    def _build_default_scenario(self) -> ScenarioParameters:
        """Return a scenario that locates the boundary if none in the spec starts from no data."""
        plan, family = self.plan, self.plan.family
        if len(family.keys) > 1:
            return {}
        ((name, domain),) = family.inferred.items()
        fallback = FixedParameters(family, {name: get_example_values(domain)[:1]})
        posteriors = {g: plan.fit.posterior.take(np.array([g])) for g in plan.referenced_groups}
        return {
            group: RandomParameters(posterior).get_median() if posterior.proper.all() else fallback
            for group, posterior in posteriors.items()
        }

    def _build_scenario_entry(self, name: str) -> dict[str, Any]:
        names, evaluator = self._evaluators[self.plan.continuation_masks[name].tobytes()]
        with self.plan.locate_errors(self.spec.scenarios[name].location):
            characteristics = evaluator.refine_characteristics(names.index(name))
        probabilities = np.zeros((len(self._looks), len(evaluator.study.verdicts)))
        _, future_looks = self.plan.get_remaining_looks(name, self._looks)
        probabilities[future_looks] = characteristics.probabilities[..., 0]
        sizes = self._looks[:, 0] if self._has_scalar_size else self._looks.sum(axis=1)

        def label_verdicts(row: Array) -> dict[str, float]:
            return dict(zip(evaluator.study.verdicts, row.clip(0, 1).tolist(), strict=True))

        entry = {
            "verdicts": label_verdicts(probabilities.sum(axis=0)),
            "expected_size": float(sizes[-1] - probabilities.sum(axis=1) @ (sizes[-1] - sizes)),
            "method": characteristics.method,
            "error": characteristics.error,
        }
        if len(self._looks) > 1:
            entry["looks"] = [
                {"sizes": self._label_sizes(look), "verdicts": label_verdicts(row)}
                for look, row in zip(self._looks, probabilities, strict=True)
            ]
        return entry

    def _build_boundary_entry(self) -> list[dict[str, Any]] | None:
        try:
            with self.plan.locate_errors(self.spec.location.key):
                boundaries = self._get_evaluator(None)[1].boundaries
                tables = [build_boundary_table(b, self.plan.groups) for b in boundaries]
        except ExactLimitError:
            return None
        looks = zip(self._looks, tables, strict=False)
        return [{"sizes": self._label_sizes(look), **table} for look, table in looks] or None
