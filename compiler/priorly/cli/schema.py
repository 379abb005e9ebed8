"""`priorly schema`: the JSON Schema, for editors."""

import json

import click

from priorly.cli.console import print_output
from priorly.cli.family_formatting import load_registry, plugin_option
lazy from priorly.spec.schema import build_schema as build_schema


@click.command(short_help="Print the JSON Schema of a spec, for editors.")
@plugin_option
def schema() -> None:
    """Print the JSON Schema of a spec, with every installed plugin.

    Save it as priorly.schema.json beside your specs, where starter specs tell editors to look.
    """
    print_output(json.dumps(build_schema(load_registry()), indent=2))
