"""`priorly plugin`: scaffolds a plugin, and runs a family's conformance checks."""

import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import click
lazy from jinja2 import Environment, PackageLoader

from priorly.cli.console import EXIT_MISMATCH, EXIT_SUCCESS, print_output
from priorly.cli.family_formatting import complete_likelihood, load_registry, plugin_option
from priorly.errors import Diagnostic, SpecError, quote_text
lazy from priorly.family.conformance import run_checks

_NAME_PATTERN = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_MAX_NAME_LENGTH = 60


@click.group(short_help="Start a plugin, or test a family's mathematics.")
def plugin() -> None:
    """Add a conjugate pair to priorly."""


@plugin.command(short_help="Write a package with a working family.")
@click.argument("name")
def new(name: str) -> None:
    """Write an installable package in the new folder NAME, with a family NAME and its test."""
    module, directory = f"priorly_{name}", Path(name)
    _check_name_available(name, module, directory)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}.py": "family.py",
        f"test_{name}.py": "test.py",
    }
    context = {"name": name, "module": module, "class_name": _build_class_name(name)}
    loader = PackageLoader("priorly_templates", "plugin")
    templates = Environment(loader=loader, keep_trailing_newline=True)
    # The rename makes the directory appear atomically.
    with TemporaryDirectory(dir=".", prefix=".priorly-") as temp_directory:
        staging_directory = Path(temp_directory, name)
        (staging_directory / "src").mkdir(parents=True)
        for file, template in files.items():
            text = templates.get_template(f"{template}.jinja").render(context)
            (staging_directory / file).write_text(text, encoding="utf-8")
        staging_directory.rename(directory)
    print_output(
        f"Wrote the folder {name}. The family is in {directory / 'src' / module}.py. Next:\n"
        f"  pip install -e ./{name}\n"
        f"  priorly plugin check {name}\n"
        f"  priorly new {name} > first.yaml"
    )


def _build_class_name(name: str) -> str:
    """Return `name` in PascalCase, with a suffix that avoids keywords and imported names."""
    return name.title().replace("_", "") + "Likelihood"


def _check_name_available(name: str, module: str, directory: Path) -> None:
    if not _NAME_PATTERN.fullmatch(name) or len(name) > _MAX_NAME_LENGTH:
        cause = f"{quote_text(name)} cannot name a family"
        fix = f"Use up to {_MAX_NAME_LENGTH} lower-case letters, digits and `_`, as in `half_life`."
    elif name in (registry := load_registry()).families:
        plugin_name = registry.get_plugin(registry.families[name][0]).name
        cause, fix = f"`{plugin_name}` already has a likelihood `{name}`", "Choose another name."
    elif find_spec(module):
        cause, fix = f"there is already a module `{module}`", "Choose another name."
    elif directory.exists() or directory.is_symlink():
        cause, fix = f"`{directory}` already exists", "Move it away, or choose another name."
    else:
        return
    raise SpecError(Diagnostic(cause, fix))


@plugin.command(short_help="Test a family against numerical integration.")
@click.argument("name", shell_complete=complete_likelihood)
@plugin_option
@click.pass_context
def check(ctx: click.Context, name: str) -> None:
    """Test the family NAME against numerical integration, and exit with 1 if anything differs.
    From pytest, call priorly.family.check_family."""
    registry = load_registry()
    if name not in registry.families:
        fix = registry.suggest_fix(name, registry.families)
        install = "Install a new plugin with `pip install -e FOLDER`, or add `--plugin FILE.py`."
        cause = f"there is no likelihood {quote_text(name)}"
        raise SpecError(Diagnostic(cause, f"{fix}\n{install}"))
    counts: Counter[str] = Counter()
    for family in registry.families[name]:
        print_output(f"{name}: {getattr(family, 'about', '')}")
        for result in run_checks(family):
            counts[result.status] += 1
            status = "FAILED" if result.status == "failed" else result.status
            detail = f": {result.detail}" if result.detail else ""
            print_output(f"  {status:<8} {result.check}{detail}")
    totals = (f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
    print_output(", ".join(totals))
    ctx.exit(EXIT_MISMATCH if counts["failed"] else EXIT_SUCCESS)
