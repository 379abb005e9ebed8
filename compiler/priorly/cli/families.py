"""`priorly families`: lists the installed likelihoods and priors."""

import textwrap
from collections.abc import Iterator, Mapping

import click

from priorly.cli.console import print_output
from priorly.cli.family_formatting import (
    complete_likelihood,
    format_fields,
    get_required_keys,
    load_registry,
    plugin_option,
)
from priorly.errors import Diagnostic, SpecError, quote_text, suggest_choices
lazy from priorly.family.base import Family
lazy from priorly.family.priors import PriorFamily
lazy from priorly.family.registry import Registry

_WIDTH = 100
_GENERIC_PRIORS = {
    "uniform": "constant in the inferred parameter",
    "flat": "another name for uniform",
    "jeffreys": "the root of the Fisher information",
    "reference": "as jeffreys for one parameter; 1/variance for a normal's two",
    "haldane": "a beta or a Dirichlet with every parameter 0",
    "scale_invariant": "1/parameter",
    "empirical_bayes": "the conjugate prior that fits all groups best",
    "hierarchical": "a conjugate prior whose own parameters are inferred from the groups",
    "point": "value",
    "discrete": "values, as a list or {from, to, count}; weights (optional)",
    "mixture": "components, each a named prior with a weight",
    "natural": "size, total",
}


@click.command(short_help="List the likelihoods and priors that are installed.")
@click.argument("name", required=False, shell_complete=complete_likelihood)
@plugin_option
def families(name: str | None) -> None:
    """List the installed likelihoods and priors, or describe those called NAME."""
    registry = load_registry()
    print_output(
        "\n\n".join(_format_overview(registry) if name is None else _format_details(registry, name))
    )


def _format_overview(registry: Registry) -> Iterator[str]:
    likelihoods = {name: variants[0].about for name, variants in registry.families.items()}
    yield _format_table("Likelihoods", dict(sorted(likelihoods.items())))
    priors = {
        name: ", ".join(_describe_parameters(prior)) for name, prior in registry.priors.items()
    }
    yield _format_table("Priors, with their parameters", dict(sorted(priors.items())))
    yield _format_table("Priors that are built for the likelihood at hand", _GENERIC_PRIORS)
    yield "`priorly families NAME` says more, and `priorly new NAME` prints a spec to start from."


def _format_details(registry: Registry, name: str) -> Iterator[str]:
    names = dict.fromkeys([*registry.families, *registry.priors, *_GENERIC_PRIORS])
    if name not in names:
        fix = suggest_choices(name, sorted(names), max_choices=100)
        raise SpecError(Diagnostic(f"there is no likelihood or prior {quote_text(name)}", fix))
    for family in registry.families.get(name, ()):
        yield _format_likelihood(registry, name, family)
    if prior := registry.priors.get(name):
        yield _format_table(f"Prior `{name}`", _describe_parameters(prior))
    if name in _GENERIC_PRIORS:
        yield f"Prior `{name}`: {_GENERIC_PRIORS[name]}."


def _format_likelihood(registry: Registry, name: str, family: type[Family]) -> str:
    known = [
        f"{key}: {parameter.about or parameter.domain.description}"
        + (
            f" (instead of {parameter.instead_of})"
            if parameter.instead_of
            else ""
            if parameter.required
            else " (optional)"
        )
        for key, parameter in family.known.items()
    ]
    has_variants = len(registry.families[name]) > 1
    options = "".join(f" --known {key}" for key in get_required_keys(family) if has_variants)
    plugin = registry.get_plugin(family)
    rows = {
        "known": "\n".join(known) or "nothing",
        "inferred": "\n".join(
            f"{key}: {domain.description}" for key, domain in family.inferred.items()
        ),
        "conjugate prior": family.prior.name,
        "data": "\nor ".join(map(format_fields, family.forms)),
        "starter": f"priorly new {name}{options}",
        "from": f"{plugin.name} {plugin.version}",
    }
    return _format_table(f"Likelihood `{name}`. {family.about}", rows)


def _describe_parameters(prior: PriorFamily) -> dict[str, str]:
    suffixes = {
        alternative.instead_of: f" or {key}" for key, alternative in prior.alternatives.items()
    }
    return {
        key + suffixes.get(key, ""): domain.description for key, domain in prior.parameters.items()
    }


def _format_table(heading: str, rows: Mapping[str, str]) -> str:
    indent = max(map(len, rows), default=0) + 4
    lines = textwrap.wrap(heading, _WIDTH)
    for name, text in rows.items():
        wrapped = [
            part for line in text.split("\n") for part in textwrap.wrap(line, _WIDTH - indent)
        ]
        lines.append(f"  {name:<{indent - 2}}" + f"\n{' ' * indent}".join(wrapped))
    return "\n".join(lines)
