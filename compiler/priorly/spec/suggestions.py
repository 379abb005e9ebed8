"""Suggested fixes for unknown keys and family names."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from priorly.errors import SourceLocation, find_closest_match, quote_text
from priorly.family.registry import Registry
from priorly.spec.schema import build_schema
from priorly.spec.schema.primitives import Schema

_MIN_SIMILARITY = 0.75
_SYNONYMS = {
    "family": "type kind name dist distribution",
    "title": "name",
    "level": "confidence credible_interval credibility ci",
    "mean": "mu average",
    "sd": "sigma std stdev stddev standard_deviation",
    "variance": "var sigma2",
    "alpha": "a shape1",
    "beta": "b shape2",
    "shape": "alpha",
    "lower": "min low",
    "upper": "max high",
    "trials": "n total",
    "successes": "k x y conversions",
    "size": "n",
    "total": "sum count counts events",
    "exposure": "time",
    "predictors": "x",
    "values": "column observations x y",
    "file": "path csv source",
    "by": "group group_by groupby",
    "where": "filter",
    "above": "gt",
    "below": "lt",
    "min": "ge gte",
    "max": "le lte",
    "baseline": "control reference",
    "normal": "gaussian",
    "jeffreys": "noninformative uninformative vague default none",
}
"""For each name in the spec language, its synonyms in textbooks and other tools."""


def find_intended_name(typed: str, names: Collection[str]) -> str | None:
    """Return the one of `names` that `typed` is a synonym or a misspelling of, or None."""
    for name, synonyms in _SYNONYMS.items():
        if name in names and typed.casefold() in synonyms.split():
            return name
    # `median` is spelt like `mean`, but is a different statistic.
    if typed.casefold() == "median":
        return None
    return find_closest_match(typed, names, _MIN_SIMILARITY)


@dataclass(frozen=True)
class FixSuggester:
    registry: Registry

    def suggest_for_key(
        self, key: str, value: Any, location: SourceLocation, keys: Collection[str]
    ) -> str:
        """Return the fix for a `key` that is not among the `keys` allowed at `location`."""
        if key[:1].isspace():
            return "Indent with ordinary spaces: this line starts with another kind."
        choices_left = [other for other in keys if other != "family"]
        if isinstance(value, dict) and value and value.keys() <= set(keys):
            return f"Remove {quote_text(key)}, and move what is under it up to its place."
        if key == "median" and "quantiles" in choices_left:
            return "Write a median as `quantiles: {0.5: VALUE}`."
        if intended := find_intended_name(key, choices_left):
            return f"Did you mean `{intended}`?"
        section_hint = self.suggest_section(key, location.path[0] if location.path else "")
        if section_hint and not location.path:
            return section_hint
        choices = "Choose from " + ", ".join(f"`{other}`" for other in choices_left) + "."
        fix = choices if choices_left else "It takes no other keys."
        return f"{fix} {section_hint}" if section_hint else fix

    def suggest_section(self, key: str, current_section: str | int) -> str | None:
        """Say which sections allow `key`. None if no section does, or if `current_section` does."""
        sections = [name for name, keys in _get_section_keys(self.registry).items() if key in keys]
        if not sections or current_section in sections:
            return None
        if "" in sections:
            return f"`{key}` belongs at the top level, not indented."
        parents = " or ".join(f"`{section}`" for section in sections)
        return f"`{key}` belongs under {parents}, indented."

    def suggest_for_missing_family(self, raw: Mapping[str, Any], family: Schema) -> str:
        names = family["enum"]
        for key, value in raw.items():
            if find_intended_name(key, ["family"]):
                return f"Write `family` in place of {quote_text(key)}."
            if key in names and isinstance(value, dict):
                return f"Write `family: {key}`, with its parameters beside it and not under it."
        is_complete = [v in names or (isinstance(v, dict) and "family" in v) for v in raw.values()]
        if family["x-family"] == "prior" and len(is_complete) > 1 and all(is_complete):
            return "To give each group its own prior, put these under `groups`."
        return "Add `family: NAME`. `priorly families` lists the names."

    def suggest_for_family(self, typed: str, family: Schema) -> str:
        """Return the fix for the unknown likelihood or prior `typed`."""
        registry, is_prior = self.registry, family["x-family"] == "prior"
        name, _, arguments = typed.removesuffix(")").partition("(")
        name = re.sub("[ -]", "_", name.strip().casefold())
        intended = name if name in family["enum"] else find_intended_name(name, family["enum"])
        if is_prior and arguments and (prior := registry.priors.get(intended or "")):
            given = arguments.split(",")
            given += ["…"] * (len(prior.parameters) - len(given))
            pairs = [
                f"{keyword.strip() or key}: {value.strip()}"
                for key, argument in zip(prior.parameters, given, strict=False)
                for keyword, _, value in [argument.rpartition("=")]
            ]
            check = "".join(
                f" If your source gives the {key}, "
                f"write `{key}` in place of `{alternative.instead_of}`."
                for key, alternative in prior.alternatives.items()
                if "=" not in arguments
            )
            return f"Name each parameter: `{{family: {prior.name}, {', '.join(pairs)}}}`.{check}"
        if intended != name and is_prior and name in registry.families:
            conjugate = registry.families[name][0].prior.name
            return f"That is a likelihood. Its conjugate prior is `{conjugate}`."
        if intended != name and name in registry.priors:
            return "That is a prior. " + registry.suggest_fix("", family["enum"])
        return registry.suggest_fix(intended or "", family["enum"])


@lru_cache(maxsize=8)
def _get_section_keys(registry: Registry) -> dict[str, Collection[str]]:
    """Return the allowed keys by section name, with "" for the top level."""
    schema = build_schema(registry)
    top_level, definitions = schema["properties"], schema["definitions"]

    def collect_family_keys(name: str) -> set[str]:
        return {
            key for case in definitions[name]["then"]["allOf"] for key in case["then"]["properties"]
        }

    return {
        "": top_level,
        "likelihood": collect_family_keys("likelihood"),
        "prior": collect_family_keys("one_prior"),
        "data": definitions["data"]["properties"],
        "compare": top_level["compare"]["properties"],
        "design": definitions["design"]["properties"],
        "report": top_level["report"]["properties"],
    }
