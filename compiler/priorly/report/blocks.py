"""Format-independent content blocks of a report. Templates dispatch on `kind`."""

from collections.abc import Sequence
from typing import NamedTuple

from priorly.report.charts.canvas import Chart
from priorly.report.rich_text import Text


class Heading(NamedTuple):
    text: Text
    level: int = 3
    kind: str = "heading"


class Paragraph(NamedTuple):
    text: Text
    aside: bool = False
    """Whether it is a note on the preceding block, rendered in smaller type."""
    kind: str = "paragraph"


class Prose(NamedTuple):
    """Markdown that an author or a plugin wrote."""

    source: str
    quoted: bool = False
    kind: str = "prose"


class Alert(NamedTuple):
    title: Text
    text: Text
    advice: Text = ""


class Finding(NamedTuple):
    """One answer: its title, its value, and a sentence that explains the value."""

    title: Text
    value: Text
    text: Text
    brief: Text = ""
    """The text that the terminal prints after `value`, in place of `text`."""
    note: str = ""
    """The kind of value, such as `mean`."""


class Findings(NamedTuple):
    items: Sequence[Finding]
    kind: str = "findings"


class Table(NamedTuple):
    """The first column labels the rows. It and `text_columns` align left, and the others right."""

    caption: Text
    head: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    text_columns: Sequence[int] = ()
    kind: str = "table"


class Formulas(NamedTuple):
    lines: Sequence[str]
    kind: str = "formulas"


class Figure(NamedTuple):
    chart: Chart
    caption: Text
    kind: str = "figure"


def build_alt_text(caption: Text) -> Text:
    """Return the alt text of a chart whose values are in the table below it."""
    return [caption, " The table below has the figures."]


class Listing(NamedTuple):
    """A YAML listing. With a `summary`, it is collapsed under that text."""

    source: str
    summary: str = ""
    kind: str = "listing"


type Block = Heading | Paragraph | Prose | Findings | Table | Formulas | Figure | Listing


class Section(NamedTuple):
    name: str
    title: str
    blocks: Sequence[Block]
