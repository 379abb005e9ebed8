"""Construction of a PriorSpec. Its compatibility with the likelihood is checked later."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from priorly.errors import SourceLocation, quote_text
from priorly.family.domains import Domain
from priorly.family.priors import PriorFamily
from priorly.spec.builder.reader import BuildContext, convert_present, convert_to_domain
from priorly.spec.document import MAX_GRID, MAX_VALUES
from priorly.spec.masking import to_masked_text
from priorly.spec.model import PriorSpec
from priorly.spec.scalars import parse_number, read_expression, to_number
from priorly.spec.schema.families import GENERIC_PRIOR_DOMAINS, get_prior_domains

_COMMON_KEYS = ("family", "why", "lower", "upper", "weight")


def build_prior(
    context: BuildContext, raw: Any, location: SourceLocation, is_component: bool = False
) -> PriorSpec:
    raw = raw if isinstance(raw, dict) else {"family": raw}
    common = convert_present(to_masked_text, raw, "why")
    common |= convert_present(to_number, raw, "lower", "upper", "weight")
    if "groups" in raw:
        groups = context.build_entries(
            partial(build_prior, context), raw["groups"], location["groups"]
        )
        return PriorSpec("", location, groups=groups, **common)
    name = "uniform" if raw["family"] == "flat" else raw["family"]
    if is_component and "weight" not in raw:
        fix = (
            f"Write `{{family: {name}, …, weight: W}}`. Weights are divided by their sum, so W "
            "must be on the scale of the others: 0.2 beside 0.8, or 1 beside 4."
        )
        raise location.build_error(
            f"the component {quote_text(location.path[-1])} has no `weight`", fix
        )
    if "weight" in raw and not is_component:
        fix = "Remove it. To say how many observations a prior is worth, give `mean` and `size`."
        raise location["weight"].key.build_error("only a mixture's component has a `weight`", fix)
    if common.get("lower", -math.inf) >= common.get("upper", math.inf):
        raise location["lower"].build_error(
            "`lower` must be below `upper`", "Swap them, or move one."
        )
    family_keys = {key: value for key, value in raw.items() if key not in _COMMON_KEYS}
    return PriorSpec(
        name, location, **common, **_build_family_fields(context, name, family_keys, location)
    )


def _build_family_fields(
    context: BuildContext, name: str, raw: dict[str, Any], location: SourceLocation
) -> dict[str, Any]:
    if name in context.registry.priors:
        return _build_registered_fields(context.registry.priors[name], raw, location)
    if name in GENERIC_PRIOR_DOMAINS:
        _require_keys(name, GENERIC_PRIOR_DOMAINS[name], raw, location)
        return {"parameters": _convert_parameters(raw, location, GENERIC_PRIOR_DOMAINS[name])}
    if name == "discrete":
        _require_keys(name, ["values"], raw, location)
        return {"parameters": _build_discrete(context, raw, location)}
    if name == "mixture":
        _require_keys(name, ["components"], raw, location)
        build = partial(build_prior, context, is_component=True)
        components = context.build_entries(build, raw["components"], location["components"])
        if len(components) == len(raw["components"]):
            _require_weight([part.weight for part in components.values()], location["components"])
        return {"components": components}
    return {"hyperpriors": context.build_entries(partial(build_prior, context), raw, location)}


def _convert_parameters(
    raw: dict[str, Any], location: SourceLocation, domains: Mapping[str, Domain]
) -> dict[str, Any]:
    return {k: convert_to_domain(raw[k], location[k], domains[k]) for k in raw if k in domains}


def _require_keys(
    name: str,
    keys: Iterable[str],
    provided: Iterable[str],
    location: SourceLocation,
    fix_suffix: str = "",
) -> None:
    keys = list(keys)
    if missing := [key for key in keys if key not in provided]:
        form = ", ".join(f"{key}: …" for key in keys)
        cause = f"the `{name}` prior needs {' and '.join(f'`{key}`' for key in missing)}"
        raise location.build_error(cause, f"Write `{{family: {name}, {form}}}`{fix_suffix}.")


def _require_weight(weights: list[Any], location: SourceLocation) -> None:
    if not any(weights):
        raise location.build_error("every weight is 0", "Give at least one a weight above 0.")


def _build_registered_fields(
    prior: PriorFamily, raw: dict[str, Any], location: SourceLocation
) -> dict[str, Any]:
    domains = get_prior_domains(prior)
    provided = {key: key for key in raw if key in prior.parameters}
    for key, alternative in prior.alternatives.items():
        if key not in raw:
            continue
        if other := provided.get(alternative.instead_of):
            cause = f"`{other}` and `{key}` are two ways to say the same thing"
            raise location[key].key.build_error(cause, "Keep one of them.")
        provided[alternative.instead_of] = key
    if len(provided) == len(raw):
        constraint_hint = ", or state a belief with `mean` and `sd`, or `quantiles`"
        has_constraints = len(domains) > len(prior.parameters) + len(prior.alternatives)
        fix_suffix = constraint_hint if has_constraints else ""
        _require_keys(prior.name, prior.parameters, provided, location, fix_suffix)
    values = _convert_parameters(raw, location, domains)
    if "quantiles" in raw:
        values["quantiles"] = _build_quantiles(raw["quantiles"], location["quantiles"])
    of = read_expression(raw["of"], location["of"]) if "of" in raw else None
    return {"parameters": values, "of": of}


def _build_quantiles(raw: dict[str, Any], location: SourceLocation) -> dict[float, float]:
    quantiles: dict[float, float] = {}
    for key, value in raw.items():
        probability = parse_number(key, location[key].key)
        if not 0 < probability < 1:
            cause = f"a quantile's probability must be above 0 and below 1, not {quote_text(key)}"
            fix = "Write probability: value, as in `0.9: 250` for the 90% point."
            raise location[key].key.build_error(cause, fix)
        if probability in quantiles:
            raise location[key].key.build_error(
                f"the {probability:g} quantile is given twice", "Remove one."
            )
        quantiles[probability] = parse_number(value, location[key])
    return quantiles


def _build_discrete(
    context: BuildContext, raw: dict[str, Any], location: SourceLocation
) -> dict[str, list[float]]:
    build = partial(_build_grid, context) if isinstance(raw["values"], dict) else _parse_finite_list
    values = build(raw["values"], location["values"])
    if "weights" not in raw:
        return {"values": values}
    weights = _parse_finite_list(raw["weights"], location["weights"])
    if len(weights) != len(values):
        cause = f"there are {len(values):,} `values` but {len(weights):,} `weights`"
        raise location["weights"].build_error(cause, "Give one weight for each value.")
    if (min_weight := min(weights)) < 0:
        cause = f"a weight must be 0 or more, not {min_weight:g}"
        raise location["weights"][weights.index(min_weight)].build_error(
            cause, "Make it 0 or more."
        )
    _require_weight(weights, location["weights"])
    return {"values": values, "weights": weights}


def _parse_finite_list(raw: list[Any], location: SourceLocation) -> list[float]:
    if len(raw) > MAX_GRID:
        raise location.build_error(
            f"this list is longer than the limit of {MAX_GRID:,}", "Use fewer values."
        )
    values = [to_number(value) for value in raw]
    for index, value in enumerate(values):
        if value is None or math.isinf(value):
            parse_number(raw[index], location[index])
            raise location[index].build_error(
                "this must be a finite number", "Remove it, or make it finite."
            )
    return [value for value in values if value is not None]


def _build_grid(
    context: BuildContext, raw: dict[str, Any], location: SourceLocation
) -> list[float]:
    start, end, count = (parse_number(raw[key], location[key]) for key in ("from", "to", "count"))
    if (count == 1) != (start == end):
        cause = f"a grid of {count:,.0f} cannot run from {start:g} to {end:g}"
        raise location.build_error(cause, "Give two different ends, and a `count` of 2 or more.")
    if math.isinf(end - start):
        raise location.build_error(
            "this grid is too wide to compute with", "Bring its ends closer."
        )
    context.grid_value_count += int(count)
    if context.grid_value_count > MAX_VALUES:
        cause = f"the spec's grids have more than the limit of {MAX_VALUES:,} values in all"
        raise location["count"].build_error(cause, "Use fewer or coarser grids.")
    return list(np.linspace(start, end, int(count)).tolist())
