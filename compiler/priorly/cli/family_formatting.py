"""Helpers shared by the commands that use families."""

from collections.abc import Sequence
from pathlib import Path

import click

from priorly.cli.console import print_error
from priorly.cli.startup import defer_unused_imports
lazy from priorly.family.base import Family
lazy from priorly.family.registry import Registry
lazy from priorly.family.statistics import Form


def _load_plugin_files(ctx: click.Context, param: click.Parameter, paths: Sequence[Path]) -> None:
    """Replace the cached registry with one that includes `paths`, until the command ends."""
    if not paths or ctx.resilient_parsing:
        return
    if other_paths := [path for path in paths if path.suffix != ".py"]:
        raise click.BadParameter(f"{other_paths[0].name!r} is not a .py file.")
    defer_unused_imports()
    Registry.load_installed.cache_clear()
    ctx.find_root().call_on_close(Registry.load_installed.cache_clear)
    for path in paths:
        Registry.load_installed().load_file(path)


plugin_option = click.option(
    "--plugin",
    metavar="FILE.py",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    expose_value=False,
    callback=_load_plugin_files,
    help="Run this Python file and use its families and priors. May be repeated.",
)


def load_registry() -> Registry:
    """Return the registry, with a warning on stderr for each plugin that failed to load."""
    registry = Registry.load_installed()
    for error in registry.failures:
        print_error(f"Warning: {error}.")
    return registry


def complete_likelihood(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    return sorted(
        name for name in Registry.load_installed().families if name.startswith(incomplete)
    )


def get_required_keys(family: type[Family]) -> list[str]:
    return [key for key, known in family.known.items() if known.required and not known.instead_of]


def format_fields(form: Form) -> str:
    return ", ".join(
        f"{name} (optional)" if name in form.defaults else name for name in form.fields
    )
