"""Regression, against certified values and least squares in 60 digits."""

import sqlite3
from contextlib import closing

import duckdb
import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import stats

# J. W. Longley's data (1967), and their certified fit, from NIST's Statistical Reference Datasets.
# Employment, then deflator, GNP, unemployed, armed forces, population and year.
LONGLEY = np.array([
    [60323, 83.0, 234289, 2356, 1590, 107608, 1947],
    [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
    [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
    [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
    [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
    [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
    [64989, 99.0, 365385, 1870, 3547, 115094, 1953],
    [63761, 100.0, 363112, 3578, 3350, 116219, 1954],
    [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
    [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
    [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
    [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
    [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
    [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
    [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
    [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
])  # fmt: skip
ESTIMATES = [
    -3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683,
    -1.03322686717359, -0.0511041056535807, 1829.15146461355,
]  # fmt: skip
STANDARD_ERRORS = [
    890420.383607373, 84.9149257747669, 0.0334910077722432, 0.488399681651699,
    0.214274163161675, 0.226073200069370, 455.478499142212,
]  # fmt: skip
RESIDUAL_SD = 304.854073561965


def build_inline_data(table):
    predictors = {f"x{i}": column.tolist() for i, column in enumerate(table.T[1:], 1)}
    return {"values": table[:, 0].tolist(), "predictors": predictors}


@pytest.fixture(params=["spec", "csv", "sqlite", "duckdb"])
def build_data(request, tmp_path):
    """The `data` of a table whose first column is the response, from each kind of engine."""

    def write_table(table):
        names = [f"x{i}" for i in range(table.shape[1])]
        fields = {"values": "x0", "predictors": names[1:]}
        if request.param == "spec":
            return build_inline_data(table)
        if request.param == "csv":
            np.savetxt(tmp_path / "d.csv", table, "%.17g", ",", header=",".join(names), comments="")
            return {"file": "d.csv", **fields}
        engine = sqlite3 if request.param == "sqlite" else duckdb
        with closing(engine.connect(tmp_path / "d.db")) as database:
            database.execute(f"CREATE TABLE t ({' DOUBLE, '.join(names)} DOUBLE)")
            database.executemany(
                f"INSERT INTO t VALUES (?{', ?' * len(names[1:])})", table.tolist()
            )
            database.commit()
        return {"database": "d.db", "table": "t", **fields}

    return write_table


def extract_ols_estimates(result, df):
    """Estimates, standard errors and the residual sd, from a posterior under `reference`."""
    group = result["groups"]["all"]
    summaries = group["parameters"]["coefficient"].values()
    errors = [np.diff(summary["eti"])[0] / (2 * stats.t(df).ppf(0.975)) for summary in summaries]
    return (
        [summary["mean"] for summary in summaries],
        errors,
        (2 * group["posterior"]["scale"] / df) ** 0.5,
    )


def test_regression_matches_certified_longley_fit(run_spec, build_data):
    estimates, errors, sd = extract_ols_estimates(
        run_spec("regression", "reference", build_data(LONGLEY)), 9
    )
    assert estimates == approx(ESTIMATES, rel=1e-10)
    assert errors == approx(STANDARD_ERRORS, rel=1e-10)
    assert sd == approx(RESIDUAL_SD, rel=1e-10)


def solve_least_squares(table):
    with mpmath.workdps(60):
        design = mpmath.matrix([[1, *row[1:]] for row in table.tolist()])
        response, inverse = mpmath.matrix(table[:, 0].tolist()), (design.T * design) ** -1
        estimates = inverse * design.T * response
        sd = mpmath.norm(response - design * estimates) / mpmath.sqrt(design.rows - design.cols)
        errors = [float(sd * mpmath.sqrt(inverse[i, i])) for i in range(design.cols)]
        return [float(estimate) for estimate in estimates], errors, float(sd)


def build_polynomial_table(x, degree, trend, noise):
    response = trend + np.random.default_rng(5).normal(0, noise, len(x))
    return np.column_stack([response, *(x**power for power in range(1, degree + 1))])


YEARS, STEPS = np.arange(1995.0, 2025), np.linspace(-9, -3, 80)


@pytest.mark.parametrize(
    ("table", "tolerance"),
    [
        (build_polynomial_table(YEARS, 3, 0.01 * (YEARS - 2004) ** 3, 1), 1e-8),
        (build_polynomial_table(STEPS, 10, np.sin(2 * STEPS), 0.003), 1e-5),
        (build_polynomial_table(YEARS, 1, 250 * YEARS, 1e-4), 1e-6),
    ],
    ids=["a cubic in the year", "degree 10", "a nearly exact fit"],
)
def test_regression_is_accurate_for_ill_conditioned_design(run_spec, build_data, table, tolerance):
    actual = extract_ols_estimates(
        run_spec("regression", "reference", build_data(table)), len(table) - table.shape[1]
    )
    estimates, errors, sd = solve_least_squares(table)
    assert np.subtract(actual[0], estimates) / errors == approx(
        np.zeros(len(errors)), abs=tolerance * 20
    )
    assert (*actual[1], actual[2]) == approx((*errors, sd), rel=tolerance)


TABLE = np.array([[3.1, 1, 7], [4.4, 2, 3], [7.9, 4, 8], [7.2, 5, 1], [12.6, 7, 9], [11.0, 8, 2]])
PRIOR = {"family": "normal_inverse_gamma", "shape": 2.5, "scale": 1.5}


@pytest.mark.parametrize("intercept", [True, False])
def test_evidence_and_predictive_match_multivariate_t(run_spec, intercept):
    names = ["intercept", "x1", "x2"][not intercept :]
    mean = np.array([0.5, 1, -0.2])[not intercept :]
    kappa = np.array([[0.3, 0.1, 0], [0.1, 2, -0.4], [0, -0.4, 1]])[-len(names) :, -len(names) :]
    rows = (dict(zip(names, row, strict=True)) for row in kappa.tolist())
    prior = PRIOR | {"mean": dict(zip(names, mean.tolist(), strict=True))}
    prior["kappa"] = dict(zip(names, rows, strict=True))
    likelihood = {"family": "regression", "intercept": intercept, "at": {"x1": 6, "x2": 4}}
    result = run_spec(
        likelihood, prior, build_inline_data(TABLE), questions={"next": "next", "line": "expected"}
    )

    def log_marginal(table):
        design = np.column_stack([np.ones(len(table)), table[:, 1:]])[:, -len(names) :]
        scale_matrix = 1.5 / 2.5 * (np.eye(len(table)) + design @ np.linalg.solve(kappa, design.T))
        return stats.multivariate_t(design @ mean, scale_matrix, df=5).logpdf(table[:, 0])

    assert result["groups"]["all"]["log_evidence"] == approx(log_marginal(TABLE), rel=1e-11)
    next_summary, mean_summary = result["answers"]["next"], result["answers"]["line"]
    predictive = stats.t(11, next_summary["mean"], next_summary["sd"] * (9 / 11) ** 0.5)
    for value in (5, 9.5):
        expected = log_marginal(np.vstack([TABLE, [value, 6, 4]])) - log_marginal(TABLE)
        assert predictive.logpdf(value) == approx(expected, rel=1e-10)
    variance = result["groups"]["all"]["parameters"]["variance"]["mean"]
    assert (mean_summary["mean"], mean_summary["sd"] ** 2 + variance) == approx(
        (next_summary["mean"], next_summary["sd"] ** 2)
    )


def test_regression_posterior_is_reusable_as_prior(run_spec):
    first_posterior = run_spec("regression", "reference", build_inline_data(LONGLEY[:11]))[
        "groups"
    ]["all"]["posterior"]
    estimates, _, sd = extract_ols_estimates(
        run_spec("regression", first_posterior, build_inline_data(LONGLEY[11:])), 9
    )
    assert (*estimates, sd) == approx((*ESTIMATES, RESIDUAL_SD), rel=1e-5)


def test_history_groups_match_least_squares_on_subset(run_spec, tmp_path):
    table = build_polynomial_table(YEARS, 3, 0.01 * (YEARS - 2004) ** 3, 1)
    rows = np.column_stack([table, np.arange(30) % 2, np.arange(30) // 15])
    np.savetxt(tmp_path / "d.csv", rows, "%.17g", ",", header="y,a,b,c,arm,step", comments="")
    data = {"file": "d.csv", "values": "y", "predictors": list("abc"), "by": "arm", "over": "step"}
    result = run_spec("regression", "reference", data)
    for tree, subset in (
        (result["history"]["1"], table[1::2]),
        (result["history"]["0"], table[1:15:2]),
    ):
        actual = tree["groups"]["1"]["parameters"]["coefficient"].values()
        assert [summary["mle"] for summary in actual] == approx(
            solve_least_squares(subset)[0], rel=1e-6
        )


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        (lambda y, a, b: (y, a, b, a + b), "`x1`, `x2` and `x3` are not collinear"),
        (lambda y, a, b: (y, a / 10 + 1e6, b / 10 + 1e6, (a - b) / 10), "`x3` are not collinear"),
        (lambda y, a, b: (y, a, a * 0 + 0.1), "`intercept` and `x2` are not collinear"),
        (lambda y, a, b: (y, a, a * 0), "`x2` is not 0"),
        (lambda y, a, b: (0.1 * a + 0.7 * b + 0.3, a, b), "do not fit exactly"),
        (lambda y, a, b: (y[:2], a[:2], b[:2]), "at least 2 more observations"),
    ],
)
def test_singular_design_error_names_cause(
    run_spec, get_error_message, build_data, columns, remedy
):
    data = build_data(np.column_stack(columns(*TABLE.T)))
    assert remedy in get_error_message("regression", "reference", data)
    group = run_spec("regression", PRIOR | {"mean": 0, "kappa": 1}, data)["groups"]["all"]
    assert np.isfinite(group["log_evidence"])
