"""Check that the posterior is invariant to how the data are split, ordered or formatted."""

import re
from typing import Any

import numpy as np

from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.parser import parse_expression
from priorly.family.aggregation import build_empty_statistics, merge_statistics
from priorly.family.conformance.case import (
    ConformanceCase,
    MismatchError,
    NotApplicableError,
    Rows,
    assert_close,
    compute_log_density,
    extract_first_group,
    generate_sobol_points,
)
from priorly.family.statistics import Statistics


def check_declarations(case: ConformanceCase) -> None:
    family = case.family
    for name in ("name", "about"):
        if not getattr(family, name, ""):
            raise MismatchError(f"`{name}` is missing")
    for name in ("symbols", "words"):
        if (mapping := getattr(family, name)) and (missing := set(family.inferred) - set(mapping)):
            raise MismatchError(f"`{name}` has no entry for `{min(missing)}`")
    if family.update_latex and set(family.update_latex) != set(family.prior.parameters):
        raise MismatchError(f"`update_latex` needs the keys {', '.join(family.prior.parameters)}")
    names = {*family.values, *case.data.columns, *(f"prior.{p}" for p in family.prior.parameters)}
    for latex in (family.model_latex, *family.update_latex.values()):
        if unknown := set(re.findall(r"<([\w.]+)>", latex)) - names:
            raise MismatchError(
                f"a formula has `<{min(unknown)}>`, which is no statistic or known value"
            )


def _assert_same_density(
    case: ConformanceCase, description: str, actual: Any, source: str, expected: Any
) -> None:
    values = case.sample_parameters(expected, 4)
    log_actual, log_expected = (compute_log_density(part, values) for part in (actual, expected))
    assert_close(f"the log density {description}", log_actual, source, log_expected)


def _build_batches(case: ConformanceCase) -> tuple[Rows, Rows, Rows]:
    """Return two batches, distinct if the example has several rows, and their concatenation."""
    first = case.rows
    second = {name: column[: max(len(column) // 2, 1)] for name, column in first.items()}
    return first, second, {name: np.concatenate([first[name], second[name]]) for name in first}


def _compute_full_log_evidence(case: ConformanceCase, prior: Any, data: Statistics) -> Any:
    return case.family.log_evidence(prior, data) + case.family.log_base(data)


def check_sequential_updates(case: ConformanceCase) -> None:
    family, prior = case.family, case.prior
    first, second, combined = map(case.reduce_rows, _build_batches(case))
    intermediate, source = family.update(prior, first), "one update with all the rows"
    actual, expected = family.update(intermediate, second), family.update(prior, combined)
    _assert_same_density(case, "after two updates", actual, source, expected)
    log_first = _compute_full_log_evidence(case, prior, first)
    log_second = _compute_full_log_evidence(case, intermediate, second)
    log_combined = _compute_full_log_evidence(case, prior, combined)
    assert_close("the log evidence in two steps", log_first + log_second, source, log_combined)


def check_batch_order(case: ConformanceCase) -> None:
    family, prior = case.family, case.prior
    first, second, _ = map(case.reduce_rows, _build_batches(case))
    forward = family.update(family.update(prior, first), second)
    backward = family.update(family.update(prior, second), first)
    _assert_same_density(case, "in reverse order", backward, "the other order", forward)


def check_summary_forms(case: ConformanceCase) -> None:
    family, (raw_form, *summary_forms) = case.family, case.family.forms
    if not summary_forms:
        raise NotApplicableError("its data have one form")
    data = case.data
    if case.form != raw_form:
        uniforms = generate_sobol_points(family.simulation_dimension(16), 2)[:, 1:]
        data = family.simulate(uniforms, 16, **case.parameter_sets[0])
    for form in summary_forms:
        formulas = {name: family.summary_fields.get(name, name) for name in form.fields}
        row = {
            name: evaluate_expression(parse_expression(formula), data.columns)
            for name, formula in formulas.items()
        }
        actual = family.update(case.prior, case.reduce_rows(row, form))
        description = f"from {', '.join(f'`{name}`' for name in form.fields)}"
        _assert_same_density(
            case, description, actual, "the raw values", family.update(case.prior, data)
        )


def check_empty_data(case: ConformanceCase) -> None:
    for form in case.family.forms:
        data = build_empty_statistics(form, 1, case.labels)
        posterior = case.family.update(case.prior, data)
        _assert_same_density(case, "after no data", posterior, "the prior", case.prior)
        log_evidence = _compute_full_log_evidence(case, case.prior, data)
        assert_close("the log evidence of no data", log_evidence, "certainty", 0)


def check_group_independence(case: ConformanceCase) -> None:
    """Check that three groups, one of them empty, give the same results batched and separately."""
    family, prior = case.family, case.prior
    first, _, combined = _build_batches(case)
    rows = case.reduce_rows(
        {k: np.concatenate([first[k], combined[k]]) for k in first}, group_per_row=True
    )
    sizes = [len(next(iter(batch.values()))) for batch in (first, combined)]
    data = merge_statistics(case.form, rows, np.repeat([0, 2], sizes), 3)
    posteriors = family.update(prior, data)
    log_evidences = _compute_full_log_evidence(case, prior, data)
    for i in np.arange(3)[:, None]:
        group_data, source = data.take(i), "that group alone"
        expected = family.update(prior, group_data)
        _assert_same_density(case, "of one of three groups", posteriors.take(i), source, expected)
        log_expected = _compute_full_log_evidence(case, prior, group_data)
        assert_close("one of three log evidences", log_evidences[i], source, log_expected)


def check_serialization(case: ConformanceCase) -> None:
    prior_family = case.family.prior
    for description, distribution in (("prior", case.prior), ("posterior", case.posterior)):
        if (columns := prior_family.serialize_distribution(distribution)) is None:
            raise NotApplicableError(f"no `{prior_family.name}` prior is its {description}")
        values = extract_first_group(columns)
        del values["family"]
        restored = prior_family.build_distribution(values, case.family)
        subject = f"of the {description}, written and read back,"
        _assert_same_density(case, subject, restored, "the original", distribution)
