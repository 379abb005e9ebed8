"""The ordered sections of a report, independent of the output format."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from priorly.report.blocks import Alert, Block, Heading, Prose, Section
from priorly.report.sections import (
    alerts,
    answer,
    comparison,
    data,
    decision,
    design,
    method,
    model,
    posterior,
    predictions,
    prior,
    questions,
    reuse,
    sensitivity,
    subanalyses,
)
from priorly.report.view_model import View
from priorly.result.lazy_columns import LazyMapping

type BlockBuilder = Callable[[View], Iterable[Block]]
# Markdown that may continue in the next paragraph: a heading, list, fence, or a lead-in to one.
_CONTINUED_MARKDOWN = re.compile(r"^\s*(?:[#>*+-]|\d+[.)]|```|~~~)|:\Z", re.M)


def split_description(view: View) -> tuple[str, str]:
    """Split the spec's description into the header's paragraph and the background section."""
    text = (view.spec.description or "").strip()
    first, _, remainder = text.partition("\n\n")
    return (text, "") if _CONTINUED_MARKDOWN.search(first) or "]:" in text else (first, remainder)


def build_background(view: View) -> Iterator[Block]:
    if text := split_description(view)[1] if view.name is None else view.spec.description:
        yield Prose(text)


SECTIONS: dict[str, tuple[str, BlockBuilder]] = {
    "answer": ("Answer", answer.build_section),
    "background": ("Background", build_background),
    "data": ("Data", data.build_section),
    "model": ("Model", model.build_section),
    "prior": ("Prior", prior.build_section),
    "posterior": ("Posterior", posterior.build_section),
    "predictions": ("Predictions", predictions.build_section),
    "questions": ("Answers in detail", questions.build_section),
    "comparison": ("Comparison", comparison.build_section),
    "decision": ("Decision", decision.build_section),
    "design": ("Design", design.build_section),
    "sensitivity": ("Sensitivity to the prior", sensitivity.build_section),
    "segments": ("Segments", subanalyses.build_segments_section),
    "history": ("History", subanalyses.build_history_section),
    "method": ("Method and accuracy", method.build_section),
    "reuse": ("For reuse", reuse.build_section),
    "provenance": ("Provenance", reuse.build_provenance_section),
}


def get_title(view: View) -> str:
    return view.spec.title or view.tree.get("title") or "Bayesian analysis"


def collect_alerts(view: View) -> list[Alert]:
    return [alert for part in view.parts for alert in alerts.iterate_alerts(part)]


def build_all_parts(view: View, build: BlockBuilder) -> Iterator[Block]:
    """Yield the blocks of the top level, then those of each analysis under its own heading."""
    for part in view.parts:
        blocks = list(build(part))
        if blocks and part.name is not None:
            yield Heading(part.spec.title or part.formatter.format_title(part.name))
        yield from blocks


def build_sections(view: View) -> LazyMapping:
    """Return the sections by name, built lazily. An empty section has no blocks."""

    def build_section(name: str) -> Section:
        heading, build = SECTIONS[name]
        return Section(name, heading, list(build_all_parts(view, build)))

    return LazyMapping({name: partial(build_section, name) for name in SECTIONS})
