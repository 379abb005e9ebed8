"""The terminal summary of `priorly run`: failed checks, then the answer."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial

from priorly.errors import get_terminal_width
from priorly.report import document
from priorly.report.blocks import Block, Finding, Findings, Heading, Paragraph, Table
from priorly.report.charts.canvas import truncate_middle
from priorly.report.rich_text import Text, parse_backticks, to_plain_text
from priorly.report.sections import answer, data, subanalyses
from priorly.report.view_model import View
from priorly.result import Result

WIDTH = 88
_MAX_LABEL_WIDTH = 40


def format_summary(result: Result) -> str:
    """Return the summary as plain text, with all control characters escaped."""
    view = View.from_result(result)
    paragraphs = [to_plain_text(document.get_title(view))]
    for alert in document.collect_alerts(view):
        lines = (alert.title, alert.text, ["What to do: ", alert.advice])
        paragraphs.append("\n".join(_wrap_text(line, "! ") for line in lines))
    blocks = list(document.build_all_parts(view, partial(answer.build_section, with_charts=False)))
    notes = [*subanalyses.summarize_for_terminal(view), *_iterate_data_notes(view)]
    blocks += map(Paragraph, notes)
    paragraphs += ["\n".join(_format_block(block)) for block in _merge_findings(blocks)]
    return "\n\n".join(paragraphs).replace("\u00a0", " ")


def _iterate_data_notes(view: View) -> Iterator[Text]:
    notes = (note for part in view.analyses for note in part.analysis.data_notes)
    yield from map(parse_backticks, dict.fromkeys(notes))
    for part in view.analyses:
        if skipped_count := int(part.analysis.rows_skipped.sum()):
            yield [
                ["In ", part.formatter.format_name(part.name), ", "] if part.name else "",
                data.describe_skipped_rows(skipped_count),
            ]


def _merge_findings(blocks: Sequence[Block]) -> list[Block]:
    """Merge adjacent `Findings` blocks, so that their columns align."""
    merged: list[Block] = []
    for block in blocks:
        if merged and isinstance(block, Findings) and isinstance(last := merged[-1], Findings):
            merged[-1] = Findings([*last.items, *block.items])
        else:
            merged.append(block)
    return merged


def _format_block(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield to_plain_text(block.text)
        case Paragraph():
            yield _wrap_text(block.text, "  ")
        case Findings():
            yield from _format_findings(block.items)
        case Table():
            yield _wrap_text(block.caption, "  ")
            rows = [[truncate_middle(row[0], _MAX_LABEL_WIDTH), *row[1:]] for row in block.rows]
            yield from _align_columns([block.head, *rows], left_columns=(0, *block.text_columns))


def _format_findings(items: Sequence[Finding]) -> Iterator[str]:
    """Lay out titles and values in two columns. A long title gets its own line."""
    titles = [to_plain_text(item.title) for item in items]
    width = max((w for w in map(get_terminal_width, titles) if w <= _MAX_LABEL_WIDTH), default=0)
    indent = " " * (width + 4)
    for title, item in zip(titles, items, strict=True):
        brief = ["  (", item.brief, ")"] if item.brief else ""
        value_text = _wrap_text([item.value, brief], indent)
        if get_terminal_width(title) > width:
            yield from (_wrap_text(title, "  "), value_text)
        else:
            yield f"  {title}{value_text[get_terminal_width(title) + 2 :]}"


def _wrap_text(text: Text, indent: str) -> str:
    return textwrap.fill(
        to_plain_text(text), WIDTH, initial_indent=indent, subsequent_indent=indent
    )


def _align_columns(rows: Sequence[Sequence[Text]], left_columns: Sequence[int]) -> Iterator[str]:
    cells = [[to_plain_text(cell) for cell in row] for row in rows]
    widths = [max(map(get_terminal_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = ""
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - get_terminal_width(cell))
            line += f"  {cell}{padding}" if column in left_columns else f"  {padding}{cell}"
        yield line.rstrip()
