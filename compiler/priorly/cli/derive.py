"""`priorly derive`: from a likelihood's density to its Jeffreys prior."""

import click

from priorly.cli.console import print_output
from priorly.cli.family_formatting import plugin_option
lazy from priorly import data, model
lazy from priorly.errors import Diagnostic, SourcePosition, SpecError
lazy from priorly.expressions.nodes import ExpressionError
lazy from priorly.family.registry import Registry
lazy from priorly.spec import load_spec
lazy from priorly.symbolic.family_density import derive_steps

_MAX_LABELS = 5
_PLACEHOLDER_LABELS = ("1", "2", "3")


@click.command(short_help="Derive a likelihood's natural prior and Jeffreys prior.")
@click.argument("spec", type=click.Path(readable=False))
@click.option("--of", metavar="EXPRESSION", help="Restate it all for this function of a parameter.")
@plugin_option
def derive(spec: str, of: str | None) -> None:
    """Show the exponential-family form of SPEC's likelihood, its natural prior, its Fisher
    information, its Jeffreys prior and the scale on which that is flat."""
    registry = Registry.load_installed()
    loaded = load_spec(spec, registry, needs_prior=False)
    sections = []
    for name, analysis in loaded.analyses.items() or [("", loaded)]:
        resolved = model.Model(analysis, registry)
        labels = resolved.request.labels
        title = f"{f'{name}: the' if name else 'The'} {resolved.likelihood.family} likelihood"
        density = resolved.get_family(()).density
        if density and density.per_label:
            has_inline_data = analysis.data and not data.has_source(analysis.data)
            if has_inline_data and not labels:
                labels = data.reduce_data([resolved.request], analysis.directory)[
                    0
                ].overall.statistics.labels
            if not 2 <= len(labels) <= _MAX_LABELS:
                labels, title = _PLACEHOLDER_LABELS, f"{title}, shown for three categories"
        try:
            steps = derive_steps(resolved.get_family(labels), of)
        except ExpressionError as error:
            start, stop = error.span
            position = SourcePosition("--of", 1, start + 1, of, max(stop - start, 1))
            raise SpecError(Diagnostic(error.cause, error.fix, position)) from None
        except ValueError as error:
            raise resolved.likelihood.location.build_error(*error.args) from None
        sections.append(title)
        sections += ["\n  ".join((step.title, *step.lines)) for step in steps]
    print_output("\n\n".join(sections))
