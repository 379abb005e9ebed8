import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.report.charts.axis import Axis
from priorly.report.estimates import PointAndInterval
from priorly.report.number_format import (
    count_distinguishing_digits,
    format_exact,
    format_latex,
    format_number,
    format_probability,
)

property_settings = settings(max_examples=300, derandomize=True, deadline=None, database=None)
FROM_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


def normalize_spaces(text):
    return text.replace("\u00a0", " ")


def parse_formatted(text):
    """Parse a formatted number or percentage back to a float."""
    text = normalize_spaces(text).replace("−", "-").replace(",", "")
    text = re.sub(r"^(-?)10(?=[⁻⁰¹²³⁴-⁹])", r"\g<1>1 × 10", text).replace(" × 10", "e")
    text = text.translate(FROM_SUPERSCRIPTS)
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.908397, "0.908"),
        (1.5, "1.50"),
        (-0.25, "−0.250"),
        (-0.0, "0"),
        (12345.678, "12,300"),
        (999.96, "1,000"),
        (0.99996, "0.99996"),
        (1.234e-7, "1.23 × 10⁻⁷"),
        (4.56e120, "4.56 × 10¹²⁰"),
        (None, "undefined"),
        ("inf", "∞"),
        ("-inf", "−∞"),
    ],
)
def test_format_number_keeps_three_digits(value, expected):
    assert normalize_spaces(format_number(value)) == expected


@pytest.mark.parametrize(
    ("value", "text", "formula"),
    [
        (241945, "241,945", "241945"),
        (0.1 + 0.2, "0.3", "0.3"),
        (1234567.891, "1,234,567.89", "1234567.89"),
        (1e15 + 2, "1,000,000,000,000,002", r"1.000000000000002 \times 10^{15}"),
        (-2.5e-30, "−2.5 × 10⁻³⁰", r"-2.5 \times 10^{-30}"),
        ("inf", "∞", r"\infty"),
    ],
)
def test_format_exact_keeps_digits(value, text, formula):
    assert (normalize_spaces(format_exact(value)), format_latex(value)) == (text, formula)


@pytest.mark.parametrize(
    ("value", "log10", "expected"),
    [
        (0.9726, None, "97.3%"),
        (0.0423, None, "4.2%"),
        (0.99996, None, "99.996%"),
        (1.0, -1e-40, "> 99.9999%"),
        (1.146e-42, math.log10(1.146e-42), "1.15 × 10⁻⁴²"),
        (0.0, -10000.5, "3.16 × 10⁻¹⁰⁰⁰¹"),
        (9.9999e-20, math.log10(9.9999e-20), "1.00 × 10⁻¹⁹"),
        (0.0, None, "< 0.0001%"),
        (0.0, "-inf", "0%"),
    ],
)
def test_format_probability_matches_expected(value, log10, expected):
    assert normalize_spaces(format_probability(value, log10)) == expected


@property_settings
@given(st.floats(0, 1, exclude_min=True, exclude_max=True), st.integers(1, 6))
def test_probability_never_rounds_to_zero_or_one(p, digits):
    for text in (
        format_probability(p, math.log10(p), digits),
        format_number(p, digits),
        format_number(p, digits, "%"),
    ):
        assert (
            text.startswith(">")
            or 0 < parse_formatted(text) < 1
            or text.startswith("99.99999999999")
        )


@property_settings
@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_format_number_round_trips(x):
    assert parse_formatted(format_number(x)) == pytest.approx(x, rel=0.0051, abs=0)


@property_settings
@given(st.floats(-120, 120), st.floats(-12, 1), st.sampled_from([None, 1, 2, 5]))
def test_estimate_resolves_narrow_interval(log_centre, log_ratio, digits):
    centre = 10**log_centre
    half_width = centre * 10**log_ratio
    estimate = PointAndInterval({"eti": [centre - half_width, centre + half_width]}, digits)
    low, high = map(parse_formatted, estimate.interval.split(" to "))
    assert low < high
    assert high - low == pytest.approx(2 * half_width, rel=1.01 if digits else 0.11)


def test_estimate_rounds_to_common_decimal_place():
    estimate = PointAndInterval({"mean": 0.25, "median": 0.2358, "eti": [0.060218, 0.517756]})
    assert (estimate.point, estimate.interval) == ("0.250", "0.060 to 0.518")


def test_estimate_uses_median_for_heavy_tail():
    for mean in ("inf", None, 40.0):
        assert (
            PointAndInterval({"mean": mean, "median": 1.0, "eti": [0.1, 20]}).point_statistic
            == "median"
        )


def test_digits_distinguish_value_from_threshold():
    assert format_number(0.949962, count_distinguishing_digits(0.949962, 0.95)) == "0.94996"
    assert count_distinguishing_digits(0.5 + 1e-15, 0.5) == 3


@property_settings
@given(st.floats(-120, 120), st.floats(-11, 6), st.booleans())
def test_tick_labels_match_positions(log_low, log_ratio, log):
    low = 10**log_low
    axis = Axis(low, low + low * 10**log_ratio, log)
    ticks = axis.compute_ticks()
    assert len({label for _, label in ticks}) == len(ticks) >= 1
    for position, label in ticks:
        assert axis.normalize_values(parse_formatted(label)) == pytest.approx(position, abs=1e-3)
