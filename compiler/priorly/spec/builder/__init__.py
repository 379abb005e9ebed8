"""Construction of a Spec from a Document, with the cross-key checks that the schema lacks."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from priorly.errors import Diagnostic, SourceLocation, SpecError, sort_by_position
from priorly.family.registry import Registry
from priorly.spec.builder.data import build_data, get_field_domains
from priorly.spec.builder.design import build_design
from priorly.spec.builder.priors import build_prior
from priorly.spec.builder.reader import (
    BuildContext,
    convert_present,
    convert_to_domain,
    parse_numbers,
)
from priorly.spec.document import MAX_VALUES, Document, count_values
from priorly.spec.masking import to_masked_text
from priorly.spec.model import CompareSpec, Expression, LikelihoodSpec, ReportSpec, Spec
from priorly.spec.scalars import parse_number, read_expression, to_flag, to_number, to_text
from priorly.spec.suggestions import find_intended_name
from priorly.spec.validation import iterate_schema_errors

_REQUIRED = {
    "likelihood": "Add a line such as `likelihood: binomial`. `priorly families` lists them.",
    "prior": "No prior is assumed. Add `prior: jeffreys`, or a family with its parameters.",
}
_KEYS = {field.name for field in fields(Spec)}
_RESERVED_VERDICTS = {"undecided": "no rule holds", "blocked": "a blocking check fails"}

type _Levels = list[tuple[dict[str, Any], SourceLocation]]
"""The top level, then the analysis that inherits from it, each with its location."""


class PartialSpecError(SpecError):
    """Carries a `spec` without its invalid parts, so that later stages can validate the others."""

    def __init__(self, *diagnostics: Diagnostic, spec: Spec):
        super().__init__(*diagnostics)
        self.spec = spec


def build_spec(document: Document, registry: Registry, has_frame: bool, needs_prior: bool) -> Spec:
    content, location = _drop_empty_sections(document.content or {}), document.location
    context = BuildContext(registry)
    checked = content
    if isinstance(content, dict) and isinstance(content.get("analyses"), dict):
        analyses = {
            name: _drop_empty_sections(analysis) for name, analysis in content["analyses"].items()
        }
        content = content | {"analyses": analyses}
        checked = content | {"analyses": {n: _drop_unset_data_keys(a) for n, a in analyses.items()}}
    invalid_paths = []
    for part, error in iterate_schema_errors(checked, location, registry):
        context.record_error(part, error)
        invalid_paths.append(part.path)
    if not isinstance(content, dict):
        raise SpecError(*sort_by_position(context.diagnostics.diagnostics))
    report = ReportSpec(location["report"])
    empty_spec = Spec(location, document.directory, report, document.name, document.write_text)
    spec = _Builder(context, has_frame, needs_prior).build_root(content, empty_spec)
    if not (diagnostics := sort_by_position(context.diagnostics.diagnostics)):
        return spec
    # A misplaced or misspelt key makes it ambiguous what each analysis inherits.
    affects_inheritance = (
        len(path) <= 2 and path[:1] in ((), ("analyses",)) for path in invalid_paths
    )
    if "analyses" in content and any(affects_inheritance):
        raise SpecError(*diagnostics)
    raise PartialSpecError(*diagnostics, spec=spec)


def _drop_empty_sections(raw: Any) -> Any:
    """Drop the keys whose value is None, except that an empty `compare` becomes `{}`."""
    if not isinstance(raw, dict):
        return raw
    nonempty = {key: value for key, value in raw.items() if value is not None}
    if "compare" in raw:
        nonempty.setdefault("compare", {})
    return nonempty


def _drop_unset_data_keys(analysis: Any) -> Any:
    """Drop an analysis's blank keys under `data`, which only disable inheritance."""
    if not isinstance(analysis, dict) or not isinstance(analysis.get("data"), dict):
        return analysis
    return analysis | {"data": {k: v for k, v in analysis["data"].items() if v is not None}}


@dataclass
class _Builder:
    context: BuildContext
    has_frame: bool
    needs_prior: bool

    def build_root(self, raw: dict[str, Any], empty_spec: Spec) -> Spec:
        location = empty_spec.location
        report = self.context.build_part(_build_report, raw.get("report"), location["report"])
        root = self.add_queries(raw, replace(empty_spec, report=report) if report else empty_spec)
        if "analyses" not in raw:
            return self.add_model([(raw, location)], root)
        raw_analyses = raw["analyses"] if isinstance(raw["analyses"], dict) else {}
        levels = {
            name: [(raw, location), (entry, location["analyses"][name])]
            for name, entry in raw_analyses.items()
            if isinstance(entry, dict)
        }
        inherited_count = count_values([raw.get(key) for key in ("likelihood", "prior", "data")])
        if inherited_count * (len(levels) - 1) > MAX_VALUES:
            cause = f"these analyses inherit more than the limit of {MAX_VALUES:,} values in all"
            raise location["analyses"].key.build_error(
                cause, "Put the data in a file, or use fewer analyses."
            )
        likelihoods = [
            self.build_inherited("likelihood", self.build_likelihood, entry)
            for entry in levels.values()
        ]
        shared = {
            key
            for likelihood in likelihoods
            if likelihood
            for key in get_field_domains(likelihood, self.context.registry)
        }
        analyses = {}
        for name, entry in levels.items():
            start = replace(
                empty_spec,
                location=entry[-1][1],
                report=root.report,
                level=root.level,
                warn_checks=root.warn_checks,
            )
            analyses[name] = self.add_model(
                entry, self.add_queries(entry[-1][0], start), frozenset(shared)
            )
        # Validate the top-level values even if every analysis overrides them.
        self.build_inherited("likelihood", self.build_likelihood, [(raw, location)])
        self.build_inherited("prior", partial(build_prior, self.context), [(raw, location)])
        return replace(root, analyses=analyses)

    def add_queries(self, raw: dict[str, Any], spec: Spec) -> Spec:
        """Return `spec` with the parts that are not inherited, plus `level` and `checks`."""
        context, location = self.context, spec.location

        def build_part(key: str, build: Callable[[Any, SourceLocation], Any]) -> Any:
            return context.build_part(build, raw.get(key), location[key])

        def build_entries(key: str, build: Callable[[Any, SourceLocation], Any]) -> Any:
            return context.build_entries(build, raw.get(key), location[key])

        return replace(
            spec,
            **convert_present(to_masked_text, raw, "title", "description"),
            level=build_part("level", parse_number) or spec.level,
            questions=build_entries("questions", read_expression),
            compare=build_part("compare", _build_compare),
            decision=build_entries("decision", _build_rule),
            warn_checks=spec.warn_checks.union(build_part("checks", lambda keys, _: keys) or ()),
            sensitivity=build_entries("sensitivity", partial(build_prior, context)),
            design=build_part("design", partial(build_design, context, raw.get("decision"))),
        )

    def add_model(self, levels: _Levels, spec: Spec, shared: frozenset[str] = frozenset()) -> Spec:
        """Return `spec` with the innermost likelihood, prior and data of `levels`."""
        context = self.context
        provided = {key for raw, _ in levels for key in raw}
        misspelt = {find_intended_name(key, _REQUIRED) for key in provided - _KEYS}
        for key, fix in _REQUIRED.items():
            if key not in provided | misspelt and (key != "prior" or self.needs_prior):
                subject = "this analysis" if spec.location.path else "the spec"
                context.diagnostics.add(
                    spec.location.key.build_error(f"{subject} has no `{key}`", fix)
                )
        likelihood = self.build_inherited("likelihood", self.build_likelihood, levels)
        prior = self.build_inherited("prior", partial(build_prior, context), levels)
        data_levels = [(raw["data"], location["data"]) for raw, location in levels if "data" in raw]
        data, locations = None, [location for _, location in data_levels]
        if likelihood and data_levels and all(map(context.is_valid, locations)):
            with context.diagnostics.catch_errors():
                data = build_data(context, data_levels, likelihood, shared, self.has_frame)
        if not all(map(context.is_valid, locations)):  # Building may have invalidated one.
            data = None
        return replace(spec, likelihood=likelihood, prior=prior, data=data)

    def build_inherited(self, key: str, build: Any, levels: _Levels) -> Any:
        raw, location = next((level for level in reversed(levels) if key in level[0]), levels[0])
        return self.context.build_part(build, raw.get(key), location[key])

    def build_likelihood(self, raw: Any, location: SourceLocation) -> LikelihoodSpec:
        known = dict(raw) if isinstance(raw, dict) else {"family": raw}
        name = known.pop("family")
        try:
            family = self.context.registry.select_family(name, known)
        except ValueError as error:
            raise location.build_error(*error.args) from None
        values = {
            key: convert_to_domain(known[key], location[key], family.known[key].domain)
            for key in known
        }
        return LikelihoodSpec(name, values, location)


def _build_rule(raw: Any, location: SourceLocation) -> Expression:
    if when := _RESERVED_VERDICTS.get(str(location.path[-1])):
        cause = f"`{location.path[-1]}` is the verdict when {when}, so no rule can have that name"
        raise location.key.build_error(cause, "Rename the rule, or remove it.")
    return read_expression(raw, location)


def _build_compare(raw: dict[str, Any], location: SourceLocation) -> CompareSpec:
    return CompareSpec(
        location,
        **convert_present(to_text, raw, "baseline", "better"),
        **convert_present(lambda of: read_expression(of, location["of"]), raw, "of"),
        **convert_present(lambda split: _read_split(split, location["split"]), raw, "split"),
    )


def _read_split(raw: dict[str, Any], location: SourceLocation) -> dict[str, float]:
    weights = parse_numbers(raw, location)
    if not any(weights.values()):
        fix = "Give each group its planned share."
        raise location.key.build_error("every share of `split` is 0", fix)
    return weights


def _build_report(raw: dict[str, Any], location: SourceLocation) -> ReportSpec:
    return ReportSpec(
        location,
        **convert_present(to_text, raw, "sort", "template", "embed_statistics"),
        **convert_present(lambda count: int(to_number(count) or 0), raw, "top", "digits"),
        **convert_present(to_flag, raw, "percent"),
        labels={name: to_text(label) for name, label in raw.get("labels", {}).items()},
    )
