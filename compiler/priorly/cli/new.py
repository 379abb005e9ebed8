"""`priorly new`: prints a commented starter spec, built from a family's example."""

import textwrap
from collections.abc import Sequence

import click

from priorly.cli.console import print_output
from priorly.cli.family_formatting import (
    complete_likelihood,
    format_fields,
    get_required_keys,
    load_registry,
    plugin_option,
)
from priorly.errors import Diagnostic, SpecError
lazy from priorly.family.base import Family
lazy from priorly.spec.mapping_loader import read_mapping, to_yaml

_HEADER = """\
# yaml-language-server: $schema=priorly.schema.json
# For completion in your editor, run `priorly schema > priorly.schema.json` in this folder.
"""


@click.command(short_help="Print a commented starter spec.")
@click.argument("likelihood", shell_complete=complete_likelihood)
@click.option(
    "--known",
    metavar="KEY",
    multiple=True,
    help="Pick the case in which this parameter is known, as in: normal --known sd.",
)
@plugin_option
def new(likelihood: str, known: Sequence[str]) -> None:
    """Print a commented spec that runs. Save it with: priorly new binomial > first.yaml"""
    registry = load_registry()
    variants = registry.families.get(likelihood, [])
    if variants and not known:
        known = min(map(get_required_keys, variants), key=len)
    try:
        family = registry.select_family(likelihood, known)
    except ValueError as error:
        raise SpecError(Diagnostic(*error.args)) from None
    other_variants = [variant for variant in variants if variant is not family]
    print_output(render_starter_spec(likelihood, family, other_variants))


def render_starter_spec(
    name: str, family: type[Family], other_variants: Sequence[type[Family]]
) -> str:
    example = read_mapping({"title": f"A first {name} analysis", **family.example}).content
    likelihood = example["likelihood"]
    example["likelihood"] = likelihood | {"family": name} if isinstance(likelihood, dict) else name
    comments = _build_comments(name, family, other_variants)
    parts = []
    for key, value in example.items():
        lines = [line for text in comments.get(key, ()) for line in textwrap.wrap(text, 96)]
        comment = "".join(f"# {line}\n" for line in lines)
        parts.append(comment + to_yaml({key: value}))
    return "\n".join([_HEADER, *parts]).rstrip()


def _build_comments(
    name: str, family: type[Family], other_variants: Sequence[type[Family]]
) -> dict[str, list[str]]:
    known = [
        f"- {key}: {parameter.about or parameter.domain.description}"
        for key, parameter in family.known.items()
    ]
    commands = [
        " ".join(f"--known {key}" for key in get_required_keys(variant))
        for variant in other_variants
    ]
    commands = [f"- priorly new {name} {options}" for options in commands]
    fields = next(iter(family.forms)).fields
    columns = ", ".join(
        f"{key}: {'COLUMN' if domain.shape == 'one' else '{NAME: COLUMN}'}"
        for key, domain in fields.items()
        if key not in family.forms[0].defaults
    )
    return {
        "likelihood": [
            family.about,
            f"Inferred: {', '.join(family.inferred)}.",
            *(["What may be written here as known:", *known] if known else []),
            *(["For the other cases, start from:", *commands] if commands else []),
        ],
        "prior": [
            "What you believed before the data. Add `why: ...` to give the report your reason.",
            f"`priorly families {family.prior.name}` describes this likelihood's conjugate prior.",
        ],
        "data": [
            "These data are invented: replace them with your own.",
            f"Fields: {'; or '.join(map(format_fields, family.forms))}.",
            f"From a file, in groups: {{file: data.csv, {columns}, by: COLUMN}}",
        ],
        "questions": [
            "P(event), E(x), SD(x) and Q(x, 0.05) give a number; a quantity alone gives a summary.",
            "`next` is one new observation. A group is named in square brackets.",
        ],
    }
