"""The schema of likelihoods and priors, from their declarations."""

from collections.abc import Mapping, Sequence

from priorly.family.base import Family
from priorly.family.domains import NONNEGATIVE, POSITIVE, REAL, Domain
from priorly.family.priors import PriorFamily
from priorly.family.registry import NAMED_PRIORS, Registry
from priorly.spec.document import MAX_GRID
from priorly.spec.schema.primitives import (
    BOUND,
    EXPRESSION,
    TEXT,
    Schema,
    add_description,
    build_domain_schema,
    build_key_test,
    build_list,
    build_map,
    build_number,
    build_object,
    build_object_or,
    build_ref,
    limit_entries,
)

CONSTRAINT_DOMAINS = {"mean": REAL, "sd": POSITIVE, "size": POSITIVE}
GENERIC_PRIOR_DOMAINS = {
    "point": {"value": REAL},
    "natural": {"size": REAL, "total": Domain(REAL.description, shape="vector", shorthand=True)},
}
_GRID_COUNT = Domain(
    f"a whole number, at least 1 and at most {MAX_GRID:,}", 1, MAX_GRID, True, True, is_integer=True
)
_COMMON_PROPERTIES = {
    "why": add_description("The reason for this prior, shown in the report.", TEXT),
    "lower": add_description("Truncates the prior below.", build_number(BOUND)),
    "upper": add_description("Truncates the prior above.", build_number(BOUND)),
    "weight": add_description("This component's share of a mixture.", build_number(NONNEGATIVE)),
}


def build_likelihood_schema(registry: Registry) -> Schema:
    known = {
        name: _build_known_properties(variants) for name, variants in registry.families.items()
    }
    return add_description("How the data arise.", _build_family_schema("likelihood", known))


def _build_known_properties(variants: Sequence[type[Family]]) -> Schema:
    return {
        key: add_description(known.about, build_domain_schema(known.domain))
        for variant in reversed(variants)
        for key, known in variant.known.items()
    }


def build_prior_definitions(registry: Registry) -> dict[str, Schema]:
    keys: dict[str, Schema] = {name: {} for name in (*NAMED_PRIORS, "empirical_bayes")}
    keys |= {name: _build_prior_properties(prior) for name, prior in registry.priors.items()}
    keys |= {
        name: _build_domain_properties(domains) for name, domains in GENERIC_PRIOR_DOMAINS.items()
    }
    keys["hierarchical"] = {
        name: build_ref("one_prior") for name in get_hyperparameter_names(registry)
    }
    components = build_map(build_ref("one_prior"), "priors by name", min_count=1)
    keys["mixture"] = {"components": limit_entries(components)}
    numbers = build_list(build_ref("bulk_number"), "a list of numbers", min_count=1)
    numbers["x-bulk"] = True
    grid = {"from": build_number(REAL), "to": build_number(REAL)}
    grid["count"] = build_number(_GRID_COUNT)
    values = build_object_or(build_object("a grid", grid, list(grid)), numbers)
    keys["discrete"] = {"values": values, "weights": numbers}
    group_keys = {
        "groups": build_map(build_ref("one_prior"), "priors by group", min_count=1),
        "why": TEXT,
    }
    return {
        "prior": {
            "description": "What is believed before the data.",
            "if": build_key_test("groups"),
            "then": build_object("a prior that is given group by group", group_keys),
            "else": build_ref("one_prior"),
        },
        "one_prior": _build_family_schema(
            "prior", {name: properties | _COMMON_PROPERTIES for name, properties in keys.items()}
        ),
        "bulk_number": build_number(REAL),
    }


def get_hyperparameter_names(registry: Registry) -> list[str]:
    dispersion_names = {
        prior.pooling.spread_name for prior in registry.priors.values() if prior.pooling
    }
    return ["mean", *sorted(dispersion_names)]


def get_prior_domains(prior: PriorFamily) -> dict[str, Domain]:
    """Return the domain of each numeric key of `prior`: parameters, alternatives, constraints."""
    domains = dict(prior.parameters) | {
        key: alternative.domain for key, alternative in prior.alternatives.items()
    }
    constraints = CONSTRAINT_DOMAINS if accepts_constraints(prior) else {}
    return domains | {key: domain for key, domain in constraints.items() if key not in domains}


def accepts_constraints(prior: PriorFamily) -> bool:
    return prior.support is not None and all(d.shape == "one" for d in prior.parameters.values())


def _build_prior_properties(prior: PriorFamily) -> Schema:
    keys = _build_domain_properties(get_prior_domains(prior))
    if accepts_constraints(prior):
        fix = "Write `{0.5: 0.3, 0.9: 0.5}` for a median of 0.3 and a 90% point of 0.5."
        quantiles = build_map(build_number(REAL), "values by probability", fix, min_count=1)
        keys["quantiles"] = add_description("A belief, as probability: value.", quantiles)
        keys["of"] = add_description("The quantity that the belief is about.", EXPRESSION)
    return keys


def _build_domain_properties(domains: Mapping[str, Domain]) -> Schema:
    return {
        key: add_description(domain.description, build_domain_schema(domain))
        for key, domain in domains.items()
    }


def _build_family_schema(kind: str, keys: Mapping[str, Schema]) -> Schema:
    """Accept a family name alone, or a mapping with `family` and that family's `keys`."""
    names = {"enum": sorted(keys), "x-family": kind}
    cases = [
        {
            "if": {"properties": {"family": {"const": name}}, "required": ["family"]},
            "then": build_object(f"the `{name}` {kind}", {"family": {}} | properties),
        }
        for name, properties in keys.items()
    ]
    family = add_description(f"The kind of {kind}.", names)
    object_form = {"properties": {"family": family}, "required": ["family"], "allOf": cases}
    return build_object_or(object_form | {"x-noun": f"a {kind}"}, names)
