"""Number formatting: few significant digits, without rounding to exactly 0, 1 or 100%."""

import math
from decimal import Decimal
from typing import Literal

type Value = float | str | None
"""A number in JSON form: None is undefined, and infinities are "inf" and "-inf"."""
type Unit = Literal["", "%", "points"]
"""Values in `%` and `points` (percentage points) are multiplied by 100 for display."""

DEFAULT_DIGITS = 3
MAX_DIGITS = 17
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
UNIT_SUFFIXES = {"": "", "%": "%", "points": "\u00a0points"}
_MIN_PERCENT_PROBABILITY = 1e-6
_MAX_LOG10 = 307


def to_float(value: Value) -> float:
    return math.nan if value is None else float(value)


def get_exponent(x: float) -> int:
    """Return the decimal exponent of the leading digit of `x`."""
    return Decimal(repr(float(x))).adjusted()


def _round_significant(x: float, digits: int) -> Decimal:
    # Round the shortest repr, so that binary representation error never shows.
    shortest = Decimal(repr(float(x)))
    return Decimal(f"{shortest:.{min(max(digits, 1), MAX_DIGITS) - 1}e}")


def _format_scientific(mantissa: object, exponent: int) -> str:
    power = f"10{str(exponent).translate(_SUPERSCRIPTS)}"
    return power if str(mantissa) == "1" else f"{mantissa}\u00a0×\u00a0{power}"


def _format_decimal(value: Decimal) -> str:
    exponent = value.adjusted()
    has_many_zeros = exponent >= 9 and exponent - len(value.as_tuple().digits) >= 3
    if value and (exponent < -5 or exponent >= 16 or has_many_zeros):
        text = _format_scientific(abs(value).scaleb(-exponent), exponent)
    else:
        text = f"{abs(value):,f}" if value else "0"
    return f"−{text}" if value < 0 else text


def format_number(
    value: Value, digits: int = DEFAULT_DIGITS, unit: Unit = "", trim: bool = False
) -> str:
    """Format `value` to `digits` significant digits. `trim` drops trailing zeros."""
    x = to_float(value)
    if math.isnan(x):
        return "undefined"
    if math.isinf(x):
        return "∞" if x > 0 else "−∞"
    while abs(x) < 1 and abs(_round_significant(x, digits)) == 1 and digits < MAX_DIGITS:
        digits += 1
    rounded = _round_significant(x, digits).scaleb(2 if unit else 0)
    return _format_decimal(rounded.normalize() if trim else rounded) + UNIT_SUFFIXES[unit]


def format_exact(value: Value, digits: int = 6, unit: Unit = "") -> str:
    """Format an exactly known value: integers in full, others to at least `digits` digits."""
    x = to_float(value)
    if math.isfinite(x) and 1 <= abs(x) < 1e16:
        digits = max(digits, get_exponent(x) + (1 if x.is_integer() else 3))
    return format_number(x, digits, unit, trim=True)


def count_distinguishing_digits(value: Value, other: Value, digits: int = DEFAULT_DIGITS) -> int:
    """Return the digits, at least `digits`, at which `value` and `other` round differently."""
    x, y = to_float(value), to_float(other)
    if math.isfinite(x) and math.isfinite(y) and not math.isclose(x, y, rel_tol=1e-12):
        while _round_significant(x, digits) == _round_significant(y, digits):
            digits += 1
    return digits


def format_probability(value: Value, log10: Value = None, digits: int = DEFAULT_DIGITS) -> str:
    """Format a probability as a percentage or, if tiny, in scientific notation from `log10`."""
    p, log = to_float(value), to_float(log10)
    if math.isnan(p):
        return "undefined"
    if p > 1 - _MIN_PERCENT_PROBABILITY:
        return ">\u00a099.9999%"
    if p >= _MIN_PERCENT_PROBABILITY:
        return format_number(p, digits if p >= 0.1 else max(digits - 1, min(digits, 2)), "%")
    if math.isnan(log):
        return "<\u00a00.0001%"
    if log == -math.inf:
        return "0%"
    if log < -1e9:
        # The logarithm has too few fractional digits to give a mantissa.
        return "<\u00a00.0001%"
    return _format_power_of_ten(log, digits)


def _format_power_of_ten(log10: float, digits: int) -> str:
    exponent = math.floor(log10)
    mantissa = _round_significant(10 ** (log10 - exponent), digits)
    carry = mantissa.adjusted()
    return _format_scientific(mantissa.scaleb(-carry), exponent + carry)


def format_extended(
    value: Value, log10: Value, digits: int = DEFAULT_DIGITS, unit: Unit = ""
) -> str:
    """Like `format_number`, but use `log10` where `value` is beyond the range of a double."""
    log = to_float(log10)
    if not _MAX_LOG10 < abs(log) < math.inf:
        return format_number(value, digits, unit)
    log += 2 if unit else 0
    if abs(log) > 1e9:  # The logarithm has too few fractional digits to give a mantissa.
        return f"10^({format_number(log, digits)}){UNIT_SUFFIXES[unit]}"
    return _format_power_of_ten(log, digits) + UNIT_SUFFIXES[unit]


def limit_digits(value: float, error: float, digits: int) -> int:
    """Reduce `digits` to those of `value` that are significant given the absolute `error`."""
    if error > 0 and 0 < abs(value) < math.inf:
        return max(min(digits, get_exponent(value) - get_exponent(error)), 1)
    return digits


def format_inexact_probability(value: float, error: float, digits: int = DEFAULT_DIGITS) -> str:
    """Format a probability with an absolute `error`; as a bound if that close to 0 or 1."""
    if error > _MIN_PERCENT_PROBABILITY and min(value, 1 - value) < error:
        power = 10.0 ** (get_exponent(2 * error) + 1)
        bound = format_exact(power if value < 0.5 else 1 - power, unit="%")
        return f"{'<' if value < 0.5 else '>'}\u00a0{bound}"
    return format_probability(value, None, limit_digits(value, error, digits))


def format_latex(value: Value) -> str:
    """Like `format_exact`, but in LaTeX."""
    x = to_float(value)
    if x and math.isfinite(x) and not 1e-5 <= abs(x) < 1e9:
        rounded = _round_significant(x, 16 if x.is_integer() else 6).normalize()
        mantissa, exponent = f"{rounded:e}".split("e")
        return rf"{mantissa} \times 10^{{{int(exponent)}}}"
    return format_exact(x).replace("−", "-").replace(",", "").replace("∞", r"\infty")
