"""Chart axes: normalization of values, and selection of ticks."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import Array
from priorly.report.number_format import Unit, format_number, get_exponent

MAX_TICK_CHARACTERS = 42
"""The number of tick label characters that fit across a phone screen."""
type Ticks = Sequence[tuple[float, str]]


class Axis(NamedTuple):
    low: float
    high: float
    log: bool = False
    unit: Unit = ""
    is_integer: bool = False

    @classmethod
    def from_values(cls, values: Iterable[float], unit: Unit = "", log: bool | None = None) -> Axis:
        """Span the finite `values` with a margin. By default, `log` if max > 1000 * min."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        if log is None:
            log = high > 1000 * low
        if log and 0 < low < high:
            margin = 10 ** ((math.log10(high) - math.log10(low)) / 40)
            return cls(max(low / margin, 5e-324), min(high * margin, 1.7e308), True, unit)
        margin = (high / 40 - low / 40) or abs(high) / 10 or 1
        return cls(max(low - margin, 0) if low >= 0 else low - margin, high + margin, False, unit)

    def normalize_values(self, values: ArrayLike) -> Array:
        """Map `values` to [0, 1] along the axis, clipping those outside it."""
        x = np.clip(np.asarray(values, dtype=float), self.low, self.high)
        if self.log:
            return (np.log(x) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))
        return (x / 2 - self.low / 2) / (self.high / 2 - self.low / 2)

    def compute_ticks(self, max_characters: int = MAX_TICK_CHARACTERS) -> Ticks:
        """Return the positions and labels of the densest round ticks that fit `max_characters`."""
        ticks: Ticks = ()
        for max_ticks in range(7, 0, -1):
            values = self._compute_log_ticks(max_ticks) if self.log else []
            step = 0.0
            if len(values) < 2:
                step = self._choose_step(max_ticks)
                first, last = math.ceil(self.low / step - 1e-9), self.high / step + 1e-9
                values = [k * step for k in range(first, math.floor(last) + 1)]
            if not values:
                break
            ticks = [
                (float(self.normalize_values(value)), self._format_tick(value, step))
                for value in values
            ]
            min_spacing = np.diff([position for position, _ in ticks]).min(initial=9)
            label_width = (max(len(label) for _, label in ticks) + 1.5) / max_characters
            if label_width <= min_spacing:
                break
        return ticks

    def _choose_step(self, max_ticks: int) -> float:
        resolution = 1 if self.is_integer else 1e-320
        min_step = max(self.high / max_ticks - self.low / max_ticks, resolution)
        power = 10.0 ** get_exponent(min_step)
        return next(k * power for k in (1, 2, 5, 10) if k * power >= min_step * (1 - 1e-9))

    def _compute_log_ticks(self, max_ticks: int) -> list[float]:
        low, high = math.log10(self.low), math.log10(self.high)
        stride = math.ceil((high - low) / max_ticks)
        multiples = (1, 3) if 2 * (high - low) <= max_ticks else (1,)
        exponents = [k for k in range(math.floor(low), math.floor(high) + 1) if k % stride == 0]
        values = (float(f"{m}e{k}") for k in exponents for m in multiples)
        return [value for value in values if self.low <= value <= self.high]

    def _format_tick(self, value: float, step: float) -> str:
        digits = get_exponent(value) - get_exponent(step * 1.01) + 2 if step and value else 1
        text = format_number(value, min(digits, 16), self.unit and "%", trim=True)
        return text.removesuffix("%") if self.unit == "points" else text
