"""Substitution into a family's LaTeX `<placeholders>`, and formatting of distributions."""

import re
from collections.abc import Mapping
from typing import Any

from priorly.expressions.nodes import Name
from priorly.expressions.printing import to_latex
from priorly.family.base import Family
from priorly.family.priors import PriorFamily
from priorly.family.registry import Registry
from priorly.report import number_format
from priorly.report.rich_text import format_count, join_list, to_plain_text
from priorly.spec.model import PriorSpec

_PLACEHOLDER = re.compile(r"<([A-Za-z_][\w.]*)>")
_MAX_ENTRIES = 8
_EPONYMS = {
    *("bernoulli", "cauchy", "dirichlet", "laplace", "maxwell", "mises"),
    *("pareto", "poisson", "student", "weibull", "wishart"),
}
type SerializedDistribution = Mapping[str, Any]
"""A prior or a posterior in spec syntax."""


def format_symbol(name: str) -> str:
    if name.startswith("prior."):
        return f"{{{format_symbol(name.removeprefix('prior.'))}}}_0"
    return to_latex(Name(name.replace("_", " ")))


def format_family_name(name: str) -> str:
    """Format a distribution's name for prose, capitalizing eponyms."""
    return " ".join(w.capitalize() if w in _EPONYMS else w for w in name.split("_"))


def format_parameter_symbols(family: Family) -> str:
    return ", ".join(family.symbols.get(name) or format_symbol(name) for name in family.inferred)


def find_placeholders(latex: str) -> list[str]:
    return _PLACEHOLDER.findall(latex)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) or value in ("inf", "-inf")


def fill_placeholders(
    latex: str, values: Mapping[str, Any], symbols: Mapping[str, str] | None = None
) -> str:
    """Replace each placeholder in `latex` with its number in `values`, or else with its symbol."""

    def substitute_match(match: re.Match[str]) -> str:
        if not is_number(value := values.get(match[1])):
            return f"{{{(symbols or {}).get(match[1]) or format_symbol(match[1])}}}"
        text = number_format.format_latex(value)
        before, after = latex[: match.start()].rstrip(), latex[match.end() :].lstrip()
        is_delimited = before[-1:] in ("", "(", "{", ",", "=") and not after.startswith("^")
        is_compound = text.startswith("-") or ("times" in text and after.startswith("^"))
        return f"({text})" if is_compound and not is_delimited else f"{{{text}}}"

    return _PLACEHOLDER.sub(substitute_match, latex)


def find_prior_family(
    serialized: SerializedDistribution | None, family: Family
) -> PriorFamily | None:
    """Return the PriorFamily of `serialized`; None for built-in forms such as a mixture."""
    name = (serialized or {}).get("family")
    if name == family.prior.name:
        return family.prior
    return Registry.load_installed().priors.get(str(name))


def _get_entries(value: Any) -> list[Any] | None:
    """Return the entries of a scalar or short vector as a list, and None for other values."""
    entries = list(value.values()) if isinstance(value, Mapping) else [value]
    return entries if len(entries) <= _MAX_ENTRIES and all(map(is_number, entries)) else None


def format_distribution_latex(
    serialized: SerializedDistribution | None, family: Family
) -> str | None:
    """Such as `\\mathrm{Gamma}(\\text{shape} = 2, \\text{rate} = 1)`."""
    if not serialized or not (prior_family := find_prior_family(serialized, family)):
        return None
    arguments = []
    for name in prior_family.parameters:
        entries = _get_entries(serialized.get(name))
        formatted = r",\ ".join(map(number_format.format_latex, entries or ()))
        value = formatted if is_number(serialized.get(name)) else f"({formatted})"
        arguments.append(f"{format_symbol(name)} = {value}" if entries else format_symbol(name))
    argument_list = r",\ ".join(arguments)
    return f"{prior_family.latex}({argument_list}){_format_bounds_latex(serialized, family)}"


def _format_bounds_latex(serialized: SerializedDistribution, family: Family) -> str:
    terms = [format_parameter_symbols(family)]
    if "lower" in serialized:
        terms.insert(0, number_format.format_latex(serialized["lower"]))
    if "upper" in serialized:
        terms.append(number_format.format_latex(serialized["upper"]))
    return r",\quad " + r" \le ".join(terms) if len(terms) > 1 else ""


def describe_prior_spec(prior: PriorSpec) -> str:
    """Describe an unresolved prior, as in `a beta distribution with mean 0.3 and sd 0.1`."""
    if prior.components:
        return f"a mixture of {format_count(len(prior.components), 'component')}"
    arguments = {**prior.parameters, "lower bound": prior.lower, "upper bound": prior.upper}
    phrases = [
        f"{n.replace('_', ' ')} {number_format.format_exact(v)}"
        for n, v in arguments.items()
        if is_number(v)
    ]
    text, suffix = _describe_family(prior.family), f" of {prior.of.text}" if prior.of else ""
    return f"{text} with {to_plain_text(join_list(phrases))}{suffix}" if phrases else text


def _describe_family(name: str) -> str:
    return f"{'an' if name[0] in 'aeio' else 'a'} {format_family_name(name)} distribution"


def _format_call(name: str, serialized: SerializedDistribution) -> str:
    """Format as `Gamma(shape 2, rate 1)`, or return "" beyond `_MAX_ENTRIES` numbers.

    Arguments are named because conventions differ: rate or scale, sd or variance.
    """
    arguments, entry_count = [], 0
    for key, value in serialized.items():
        if key in ("family", "lower", "upper", "weight"):
            continue
        entries = _get_entries(value) or []
        entry_count += len(entries)
        if not entries or entry_count > _MAX_ENTRIES:
            return ""
        text = ", ".join(number_format.format_exact(entry).replace(",", "") for entry in entries)
        if key not in ("alpha", "beta"):
            text = f"{key.replace('_', ' ')} {text if is_number(value) else f'({text})'}"
        arguments.append(text)
    text = format_family_name(name).replace(" ", "-").replace("von-", "von ")
    return f"{text[0].upper()}{text[1:]}({', '.join(arguments)})"


def describe_distribution(serialized: SerializedDistribution | None) -> str:
    """Such as `Beta(119, 12)`, `Gamma(shape 2, rate 1)` or `a mixture of 2 components`."""
    if not serialized:
        return "no named distribution"
    match serialized["family"]:
        case "mixture":
            text = f"a mixture of {format_count(len(serialized['components']), 'component')}"
        case "point":
            text = f"exactly {number_format.format_exact(serialized['value'])}"
        case "discrete":
            values = serialized["values"]
            value_count = values["count"] if isinstance(values, Mapping) else len(values)
            text = f"a discrete distribution on {format_count(value_count, 'value')}"
        case name:
            text = _format_call(name, serialized) or _describe_family(name)
    bound_keys = (("below", "lower"), ("above", "upper"))
    if truncations := [
        f"{side} {number_format.format_exact(serialized[key])}"
        for side, key in bound_keys
        if key in serialized
    ]:
        text += f", cut off {' and '.join(truncations)}"
    return text
