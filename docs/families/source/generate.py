"""Writes the pages of docs/families from the built-in families' declarations."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

import priorly_families
from priorly.family import Family, Sums, Undeclared
from priorly.family.conformance.case import ConformanceCase, extract_first_group
from priorly.family.registry import Registry

SOURCE_DIRECTORY = Path(__file__).parent
CUSTOM_FAMILY = "custom"


def render_latex(formula: str, symbols: Mapping[str, str]) -> str:
    """Replace each placeholder in `formula` with its symbol. Prior parameters get subscript 0."""

    def format_placeholder(match: re.Match[str]) -> str:
        text = rf"\text{{{match['name'].replace('_', ' ')}}}"
        return f"{{{text}_0}}" if match["prior"] else f"{{{symbols.get(match['name'], text)}}}"

    return re.sub(r"<(?P<prior>prior\.)?(?P<name>\w+)>", format_placeholder, formula)


def is_supported(action: Callable[[], Any]) -> bool:
    try:
        action()
    except Undeclared:
        return False
    return True


def list_features(case: ConformanceCase) -> Iterator[str]:
    """Yield the optional features that the family supports."""
    family = case.family
    for size, question in ((1.0, "`next`"), (2.0, "`next(n)`")):
        if is_supported(partial(family.predictive, case.posterior, size)):
            yield question
    if family.expected:
        yield "`expected`"
    if family.experiments or is_supported(partial(family.simulation_dimension, 2)):
        yield "`design`"
    if family.prior.pooling:
        yield "pooling"


def format_flow_yaml(serialized: Any) -> str:
    """Format as one line of YAML, with 0 for a vector or a matrix of zeros."""
    if not isinstance(serialized, Mapping):
        return serialized if isinstance(serialized, str) else f"{serialized:g}"
    entries = {name: format_flow_yaml(entry) for name, entry in serialized.items()}
    joined = ", ".join(f"{name}: {entry}" for name, entry in entries.items())
    return "0" if set(entries.values()) == {"0"} else f"{{{joined}}}"


def get_sum_formulas(family: Family) -> dict[str, str]:
    """The sums over raw rows that the update's formulas name."""
    formulas = " ".join(family.update_latex.values())
    parts = (part.formulas for part in family.forms[0].statistics if isinstance(part, Sums))
    return {
        name: formula for part in parts for name, formula in part.items() if f"<{name}>" in formulas
    }


def group_named_priors(family: Family) -> dict[str, list[str]]:
    """Map each named prior's spec syntax to the names that refer to it."""
    names: dict[str, list[str]] = {}
    for name, prior in family.named_priors().items():
        serialized = family.prior.serialize_distribution(prior)
        if serialized is None:
            meaning = "1/θ" if name == "scale_invariant" else "the root of the Fisher information"
        else:
            meaning = f"`{format_flow_yaml(extract_first_group(serialized))}`"
        names.setdefault(meaning, []).append(name)
    return names


def build_variant_context(family_class: type[Family]) -> dict[str, Any]:
    case = ConformanceCase(family_class, family_class.example)
    example = yaml.safe_load(yaml.safe_dump(family_class.example, sort_keys=False))
    questions = {"questions": example.pop("questions")}
    return {
        "declared": family_class,
        "family": case.family,
        "required": [
            k for k, key in family_class.known.items() if key.required and not key.instead_of
        ],
        "offers": list(list_features(case)),
        "sums": get_sum_formulas(case.family),
        "named_priors": group_named_priors(case.family),
        "example": yaml.dump(example, default_flow_style=None, sort_keys=False, width=96)
        + yaml.dump(questions, sort_keys=False),
    }


def render_pages() -> dict[str, str]:
    """Return the text of each page, keyed by file name."""
    templates = Environment(
        loader=FileSystemLoader(SOURCE_DIRECTORY),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["latex"] = render_latex
    templates.filters["code"] = lambda names: ", ".join(f"`{name}`" for name in names)
    catalogue = {
        name: [build_variant_context(family_class) for family_class in variants]
        for name, variants in Registry(priorly_families).families.items()
        if name == variants[0].name != CUSTOM_FAMILY
    }
    page = templates.get_template("page.md.jinja")
    rendered = {
        f"{name}.md": page.render(name=name, cases=variants) for name, variants in catalogue.items()
    }
    return rendered | {"README.md": templates.get_template("index.md.jinja").render(all=catalogue)}


if __name__ == "__main__":
    for file, text in render_pages().items():
        (SOURCE_DIRECTORY.parent / file).write_text(text, encoding="utf-8")
