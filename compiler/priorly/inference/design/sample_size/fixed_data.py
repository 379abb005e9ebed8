"""The verdict for fixed data at each size, as when an audit plan allows for one error."""

from collections.abc import Callable

import numpy as np

from priorly.errors import quote_text, suggest_choices
from priorly.family.aggregation import compute_statistics
from priorly.family.statistics import Form
from priorly.inference.design.plan import DesignPlan
from priorly.inference.design.sample_size.search import EXHAUSTIVE_SIZE_COUNT
from priorly.inference.queries.scalars import evaluate_condition
from priorly.numerics.arrays import Array, Index
from priorly.spec.model import FindSize


class FixedDataSearch:
    def __init__(self, plan: DesignPlan, spec: FindSize):
        self.plan, self.spec = plan, spec
        self.form = self._select_form()

    def _select_form(self) -> Form:
        """Return the summary form whose only required field not in `given` is the size."""
        family, given, location = self.plan.family, self.spec.given, self.spec.location["given"]
        forms = [form for form in family.forms if self._size_field in form.fields]
        required = (name for form in forms for name in _get_required_fields(form))
        choices = [name for name in required if name != self._size_field]
        for form in forms:
            if _get_required_fields(form) - {self._size_field} == given.keys():
                for name, value in given.items():
                    if not form.fields[name].contains_value(value):
                        cause = f"`{name}` must be {form.fields[name].description}"
                        raise location[name].build_error(cause, None)
                return form
        if not forms:
            cause = f"{family.name} data cannot be given as a summary"
            raise location.key.build_error(cause, "Give `scenario` and `at_least` instead.")
        if self._size_field in given:
            other = [e.until for e in family.experiments if e.statistic == self._size_field]
            fix = f"Add `until: {other[0]}` to `design`." if other and other[0] else "Leave it out."
            cause = "this is the size that is searched for"
            raise location[self._size_field].key.build_error(cause, fix)
        for name in given.keys() - choices:
            cause = f"the data have no field {quote_text(name)}"
            raise location[name].key.build_error(cause, suggest_choices(name, choices))
        cause = "some of the data are missing"
        raise location.build_error(cause, f"Give {' and '.join(map(quote_text, choices))}.")

    @property
    def _size_field(self) -> str:
        return self.plan.experiment.size if self.plan.experiment else self.plan.family.counted_by

    def evaluate_sizes(
        self, sizes: Array, progress: Callable[[float], None]
    ) -> tuple[Index, Array]:
        """Return the indices of the evaluated rows of `sizes`, and their one-hot verdicts."""
        study, family = self.plan.study, self.plan.family
        rows = {name: np.full(sizes.shape, value) for name, value in self.spec.given.items()}
        rows[self._size_field] = sizes
        is_valid = np.ones(sizes.shape, bool)
        for rule in self.form.rules:
            is_valid &= rule.is_satisfied({**family.values, **rows})
        valid = np.flatnonzero(is_valid[:, study.active_groups].all(axis=1))
        if not len(valid):
            return np.array([len(sizes) - 1]), np.zeros((len(study.verdicts), 1))
        # Spacing grows as a count's standard error: half that of the perfect squares.
        grid = np.arange(4 * np.sqrt(len(valid)) + 1) ** 2 // 16
        pending = np.unique(np.r_[:EXHAUSTIVE_SIZE_COUNT, grid].clip(0, len(valid) - 1)).astype(int)
        holds, evaluated = np.zeros((len(study.comparisons), len(valid)), bool), pending[:0]
        while len(pending):
            progress(len(evaluated) / (len(evaluated) + len(pending)))
            subset = {name: column[valid[pending]] for name, column in rows.items()}
            holds[:, pending] = self._evaluate_comparisons(subset)
            evaluated = np.union1d(evaluated, pending)
            changes = np.flatnonzero(np.diff(holds[:, evaluated]).any(axis=0))
            subdivided = np.linspace(evaluated[changes], evaluated[changes + 1], 32).astype(int)
            pending = np.setdiff1d(subdivided, evaluated)
        by_comparison = dict(zip(study.comparisons, holds[:, evaluated], strict=True))
        verdicts = study.select_verdict(by_comparison)
        return valid[evaluated], np.eye(len(study.verdicts))[:, verdicts]

    def _evaluate_comparisons(self, rows: dict[str, Array]) -> list[Array]:
        """Evaluate each comparison on fields of shape `(studies, groups)`."""
        study, posteriors = self.plan.study, {}
        index = np.arange(len(rows[self._size_field]))
        for group in study.active_groups:
            fields = {name: column[:, group] for name, column in rows.items()}
            data = compute_statistics(self.form, fields, study.family.values, (), index, len(index))
            posteriors[group] = study.priors[group].update(data)
        batch = study.build_query_batch(posteriors)
        return [evaluate_condition(comparison, batch) for comparison in study.comparisons]


def _get_required_fields(form: Form) -> set[str]:
    return form.fields.keys() - form.defaults.keys()
