"""The sandboxed Jinja environment, the built-in templates and the user's template."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import priorly_templates
from jinja2 import (
    FunctionLoader,
    StrictUndefined,
    Template,
    TemplateNotFound,
    TemplateSyntaxError,
    nodes,
)
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

from priorly.errors import Diagnostic, SourcePosition, SpecError, suggest_choices
from priorly.passwords import mask_passwords
from priorly.report import filters, number_format
from priorly.report.charts.canvas import WIDTH
from priorly.spec.model import Spec

TEMPLATE_DIRECTORY = Path(priorly_templates.__file__).parent
FORMATS = ("html", "md")
_BUILT_IN = ("report.html", "report.md", "blocks.html", "blocks.md", "chart.svg")
_MAX_TEMPLATE_LENGTH = 1_000_000


@cache
def read_builtin_file(name: str) -> str:
    return (TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8")


@cache
def get_environment(format: str) -> ImmutableSandboxedEnvironment:
    """Return the sandbox for `format`. It can load no file but the built-in templates."""
    environment = ImmutableSandboxedEnvironment(
        loader=FunctionLoader(
            lambda name: read_builtin_file(f"{name}.jinja") if name in _BUILT_IN else None
        ),
        autoescape=True,
        finalize=filters.finalize_markdown if format == "md" else filters.finalize_html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # A template runs once, so folding its constants costs more than it saves.
        optimized=False,
    )
    environment.filters.update(filters.FILTERS[format])
    environment.filters.update(
        number=number_format.format_number, probability=number_format.format_probability
    )
    # Both are nondeterministic.
    del environment.filters["random"], environment.globals["lipsum"]
    environment.globals.update(base=f"report.{format}", width=WIDTH)
    return environment


def get_template_formats(spec: Spec) -> list[str]:
    """Return the formats that the user's template applies to: those in its name, or else both."""
    if spec.report.template is None:
        return []
    suffixes = [suffix[1:].lower() for suffix in Path(spec.report.template).suffixes]
    return [format for format in FORMATS if format in suffixes] or list(FORMATS)


class UserTemplate:
    """The file named by `report.template`. Its errors are reported with their line number."""

    def __init__(self, spec: Spec):
        assert spec.report.template is not None
        self.name, self.location = spec.report.template, spec.report.location["template"]
        try:
            with (spec.directory / self.name).open(encoding="utf-8-sig") as file:
                self.source = file.read(_MAX_TEMPLATE_LENGTH + 1)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or "it is not UTF-8 text"
            cause = f"the template `{self.name}` cannot be read: {reason}"
            raise self.location.build_error(
                cause, "Name a Jinja file, by its path from the spec."
            ) from None
        if len(self.source) > _MAX_TEMPLATE_LENGTH:
            raise self.location.build_error(
                f"the template `{self.name}` has over {_MAX_TEMPLATE_LENGTH:,} characters"
            )

    def compile_for(self, format: str) -> Template:
        jinja = get_environment(format)
        with self.translate_errors():
            tree = jinja.parse(self.source)
            self._check_blocks(tree)
            code = jinja.compile(tree, self.name, self.name)
        return Template.from_code(jinja, code, jinja.make_globals(None))

    def _check_blocks(self, tree: nodes.Template) -> None:
        """Reject blocks that the base template lacks, which Jinja would silently ignore."""
        if not tree.find(nodes.Extends):
            return
        block_names = [
            name
            for format in FORMATS
            for name in get_environment(format).get_template(f"report.{format}").blocks
        ]
        diagnostics = [
            Diagnostic(
                f"the report has no block `{block.name}`",
                suggest_choices(block.name, dict.fromkeys(block_names), 30),
                self._get_position(block.lineno),
            )
            for block in tree.body
            if isinstance(block, nodes.Block) and block.name not in block_names
        ]
        if diagnostics:
            raise SpecError(*diagnostics)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert any exception to a SpecError located in the template."""
        try:
            yield
        except SpecError:
            raise
        except TemplateSyntaxError as error:
            cause = f"The template is not valid Jinja: {error.message}"
            raise SpecError(Diagnostic(cause, None, self._get_position(error.lineno))) from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.name]
            raise SpecError(
                Diagnostic(*_explain_error(error), self._get_position(lines[-1] if lines else None))
            ) from error

    def _get_position(self, line: int | None) -> SourcePosition:
        lines = mask_passwords(self.source).split("\n")
        return SourcePosition(
            self.name, line, None, lines[line - 1] if line and line <= len(lines) else None
        )


def _explain_error(error: Exception) -> tuple[str, str]:
    """Return the cause and the fix for an exception raised while rendering."""
    if isinstance(error, TemplateNotFound):
        return (
            f"There is no template `{error.name}`.",
            "Only built-in ones load: write `{% extends base %}`.",
        )
    if isinstance(error, SecurityError):
        return (
            f"The sandbox does not allow this: {error}",
            "A template may only read what it is given.",
        )
    return (
        f"The template failed: {error}",
        "The page on reports in the docs lists what a template is given.",
    )
