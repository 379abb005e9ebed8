"""Builds `design`, and checks that the names in it are those of the spec."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

from priorly.errors import SourceLocation, quote_text, suggest_choices
from priorly.family.domains import REAL
from priorly.family.registry import NAMED_PRIORS
from priorly.spec.builder.priors import build_prior
from priorly.spec.builder.reader import (
    BuildContext,
    convert_present,
    convert_to_domain,
    parse_numbers,
    to_text_tuple,
)
from priorly.spec.model import DesignSpec, FindSize, Scenario, Size, Truth
from priorly.spec.scalars import describe_value, parse_number, to_number, to_text


def build_design(
    context: BuildContext, decision: Any, raw: dict[str, Any], location: SourceLocation
) -> DesignSpec:
    if not decision:
        fix = "Add `decision`, with a rule such as `go: P(p > 0.5) > 0.95`."
        raise location.key.build_error(
            "a design shows how a decision behaves, and there is none", fix
        )
    if ("size" in raw) == ("find_size" in raw):
        fix = "Give `size` to try a size, or `find_size` to search for one."
        raise location.key.build_error(
            "a design needs either `size` or `find_size`, and not both", fix
        )
    # A `decision` that is not a mapping has its own diagnostic.
    verdicts = [*decision, "undecided"] if isinstance(decision, dict) else None
    stop_on = to_text_tuple(raw["stop_on"]) if "stop_on" in raw else None
    for index, verdict in enumerate(stop_on or ()):
        _require_known("verdict", verdict, verdicts, location["stop_on"][index])
    search = partial(_build_find_size, verdicts, raw.get("scenarios", {}))
    return DesignSpec(
        location,
        size=context.build_part(_build_size, raw.get("size"), location["size"]),
        find_size=context.build_part(search, raw.get("find_size"), location["find_size"]),
        scenarios=context.build_entries(
            partial(_build_scenario, context), raw.get("scenarios"), location["scenarios"]
        ),
        looks=tuple(
            _build_size(look, location["looks"][i]) for i, look in enumerate(raw.get("looks", ()))
        ),
        stop_on=stop_on,
        **convert_present(to_text, raw, "until"),
    )


def _require_known(
    kind: str, name: str, names: Collection[str] | None, location: SourceLocation
) -> None:
    if names is not None and name not in names:
        fix = suggest_choices(name, names) if names else f"Add it under `{kind}s`."
        raise location.build_error(f"there is no {kind} {quote_text(name)}", fix)


def _build_size(raw: Any, location: SourceLocation) -> Size:
    if isinstance(raw, dict):
        return parse_numbers(raw["groups"], location["groups"])
    return parse_number(raw, location)


def _build_find_size(
    verdicts: list[str] | None,
    scenarios: Collection[str],
    raw: dict[str, Any],
    location: SourceLocation,
) -> FindSize:
    goal_keys = [key for key in ("scenario", "at_least", "given") if key in raw]
    if goal_keys not in (["scenario", "at_least"], ["given"]):
        cause = "`find_size` needs either `scenario` with `at_least`, or `given`"
        fix = (
            "Write `{scenario: hoped, verdict: go, at_least: 0.8}` for power, or "
            "`{given: {successes: 1}, verdict: accept}` to allow for certain data."
        )
        raise location.build_error(cause, fix)
    names = convert_present(to_text, raw, "verdict", "scenario")
    _require_known("verdict", names["verdict"], verdicts, location["verdict"])
    if "scenario" in names:
        _require_known("scenario", names["scenario"], scenarios, location["scenario"])
    by_name: dict[str, Any] = {
        k: parse_numbers(raw[k], location[k]) for k in ("given", "ratio") if k in raw
    }
    return FindSize(
        location, **names, **convert_present(to_number, raw, "at_least", "max"), **by_name
    )


def _build_scenario(context: BuildContext, raw: Any, location: SourceLocation) -> Scenario:
    if isinstance(raw, dict) and "groups" in raw:
        groups = context.build_entries(
            partial(_build_true_value, context), raw["groups"], location["groups"]
        )
        return Scenario(location, groups=groups)
    return Scenario(location, _build_true_value(context, raw, location))


def _build_true_value(context: BuildContext, raw: Any, location: SourceLocation) -> Truth:
    if raw in ("prior", "posterior"):
        return "prior" if raw == "prior" else "posterior"
    if raw in NAMED_PRIORS or (isinstance(raw, dict) and "family" in raw):
        return build_prior(context, raw, location)
    if isinstance(raw, dict):
        return dict(convert_to_domain(raw, location, REAL))
    value = to_number(raw)
    if value is None or math.isinf(value):
        cause = f"the truth cannot be {describe_value(raw)}"
        fix = "Write a finite number, a distribution as `{family: …}`, `prior` or `posterior`."
        raise location.build_error(cause, fix)
    return value
