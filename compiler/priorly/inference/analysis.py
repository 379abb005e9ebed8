"""Evaluate a spec's questions, comparison and decision on fitted models."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from priorly.errors import DiagnosticCollector, SourceLocation, SpecError
from priorly.expressions.nodes import Node
from priorly.inference.batching import BatchedQueryEvaluator, BatchSlot
from priorly.inference.blocking import CheckFailure, check_no_data, check_sample_ratio
from priorly.inference.decision import Rules, bind_rules, build_decision
from priorly.inference.queries.binding import BoundQuery, Fits
from priorly.inference.queries.evaluator import QueryEvaluator
from priorly.result.lazy_columns import LazyMapping
from priorly.spec.model import Expression, Spec
lazy from priorly.inference import comparison as compare
lazy from priorly.inference.comparison import Comparison

_NULL_ANSWER = dict.fromkeys(("value", "method", "error"))


class Analysis:
    """Questions, comparison and rules: validated on construction, and computed lazily."""

    def __init__(
        self,
        spec: Spec,
        fits: Fits,
        is_alternative_prior: bool = False,
        slot: BatchSlot | None = None,
    ):
        """If `is_alternative_prior`, a reference to a missing component is null, not an error."""
        self.evaluator = (
            BatchedQueryEvaluator(fits, spec.level, slot)
            if slot
            else QueryEvaluator(fits, spec.level)
        )
        self._spec = spec
        self.questions: dict[str, BoundQuery] = {}
        self.comparison: Comparison | None = None
        self.rules: Rules = {}
        self._sample_ratio: dict[str, Any] | None = None
        diagnostics = DiagnosticCollector()
        error_handler = (
            partial(suppress, SpecError) if is_alternative_prior else diagnostics.catch_errors
        )
        for name, expression in spec.questions.items():
            with error_handler():
                self.questions[name] = self._bind_question(expression)
        with error_handler():
            self.rules = bind_rules(spec.decision, self.evaluator)
        # Across analyses, `split` alone asks only for its check.
        if spec.compare and not (spec.analyses and spec.compare.is_split_only):
            with diagnostics.catch_errors():
                self.comparison = compare.Comparison(spec.compare, self.evaluator)
        if spec.compare and spec.compare.split:
            with diagnostics.catch_errors():
                self._sample_ratio = check_sample_ratio(spec.compare, fits)
        diagnostics.raise_if_any()

    def _bind_question(self, expression: Expression) -> BoundQuery:
        question = self.evaluator.bind_query(expression.tree, expression.location)
        if question.kind == "event":
            fix = f"For its probability, write `P({expression.text})`."
            raise expression.location.build_error(
                "this is an event, which has no value to report", fix
            )
        if question.kind == "condition":
            fix = "Ask for the number alone, or put this under `decision` as a rule."
            raise expression.location.build_error("this is true or false, not a number", fix)
        self.evaluator.get_groups(question)
        return question

    def check_quantities_exist(self) -> None:
        compared = [self.comparison.query] if self.comparison else []
        diagnostics = DiagnosticCollector()
        for question in (*self.questions.values(), *self.rules.values(), *compared):
            with diagnostics.catch_errors():
                self.evaluator.check_query(question)
        diagnostics.raise_if_any()

    def evaluate_query(self, tree: Node, location: SourceLocation) -> Any:
        """Evaluate a number or quantity; the compared quantity in the form that is ranked."""
        question = self.evaluator.bind_query(tree, location)
        if self.comparison and question.tree == self.comparison.query.tree:
            question = self.comparison.aligned_query
        return self.evaluator.evaluate_query(question)

    @cached_property
    def _no_data_failures(self) -> list[CheckFailure]:
        return check_no_data((rule.tree for rule in self.rules.values()), self.evaluator.fits)

    def _find_failures(self) -> Iterator[CheckFailure]:
        """Yield the failures of every blocking check, including those set to `warn`."""
        split_failed = self._sample_ratio and not self._sample_ratio["passed"]
        for name, fit in self.evaluator.fits.items():
            compare = None if name is None else self._spec.analyses[name].compare
            # A top-level `split` is the assignment behind every analysis.
            if split_failed or (
                compare and compare.split and not check_sample_ratio(compare, {None: fit})["passed"]
            ):
                yield CheckFailure("sample_ratio", name, np.ones(len(fit.groups), bool))
        yield from self._no_data_failures

    def get_inherited_failures(self, name: str) -> list[CheckFailure]:
        """Return the failure of a top-level `split`, for the rules of the analysis it counted."""
        check = self._sample_ratio
        if not check or check["passed"] or check["analysis"] != name:
            return []
        return [
            CheckFailure("sample_ratio", None, np.ones(len(self.evaluator.fits[name].groups), bool))
        ]

    def _describe_checks(self) -> dict[str, Any]:
        checks = {"sample_ratio": self._sample_ratio} if self._sample_ratio else {}
        if empty_groups := [
            {"analysis": name, "group": self.evaluator.fits[name].groups[index]}
            for _, name, group_mask in self._no_data_failures
            for index in np.flatnonzero(group_mask)
        ]:
            checks["no_data"] = {"passed": False, "empty_groups": empty_groups}
        return checks

    def _build_decision(self, inherited: Sequence[CheckFailure]) -> Any:
        failures = (*inherited, *self._find_failures())
        blocking = [f for f in failures if f.check not in self._spec.parts[f.analysis].warn_checks]
        return build_decision(self.rules, self.evaluator, blocking)

    def build_entries(self, inherited: Sequence[CheckFailure] = ()) -> dict[str, Any]:
        """Return its result entries. `inherited` are the failures at the spec's top level."""
        answers: dict[str, Any] = dict.fromkeys(self._spec.questions, _NULL_ANSWER)
        answers |= {
            name: partial(self.evaluator.evaluate_query, question)
            for name, question in self.questions.items()
        }
        entries: dict[str, Any] = {"answers": LazyMapping(answers)}
        if self.comparison:
            entries["compare"] = self.comparison.build_entry()
        if checks := self._describe_checks():
            entries["checks"] = checks
        if self.rules:
            entries["decision"] = cache(partial(self._build_decision, inherited))
        elif self._spec.decision:
            entries["decision"] = {"verdict": None}
        return entries


def evaluate_analysis(spec: Spec, fits: Fits) -> LazyMapping:
    return LazyMapping(Analysis(spec, fits).build_entries())
