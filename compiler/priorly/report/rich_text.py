"""Rich text that renders to HTML, Markdown or plain text.

A string is never markup. Emphasis, code and mathematics are `Span`s, so user input is escaped in
every format.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Span:
    kind: Literal["text", "strong", "name", "code", "math"]
    text: str


type Text = str | Span | Sequence[Text]

# Control characters, bidirectional controls, and code points invalid in XML or UTF-8.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKDOWN_SPECIAL = re.compile(
    r"[\\`*\[\]|$#~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+=]"
)


def as_strong(text: Text) -> Span:
    return Span("strong", to_plain_text(text))


def as_name(label: str) -> Span:
    """Mark a label inside a sentence, where one such as `a` or `no` would be misread."""
    return Span("name", label)


def as_verbatim(text: str) -> Span:
    """Mark plain text whose case `capitalize_text` must not change."""
    return Span("text", text)


def as_code(text: str) -> Span:
    return Span("code", text)


def as_math(latex: str) -> Span:
    return Span("math", latex)


def parse_backticks(note: str) -> Text:
    """Convert a note from another stage to rich text, with its backticked names as code."""
    return [as_code(piece) if index % 2 else piece for index, piece in enumerate(note.split("`"))]


def format_text(pattern: str, *parts: Text) -> Text:
    """Substitute `parts` for the `{}` placeholders in `pattern`."""
    first, *literals = pattern.split("{}")
    return [first, *(piece for pair in zip(parts, literals, strict=True) for piece in pair)]


def join_text(parts: Iterable[Text], separator: str = " ") -> Text:
    """Join the nonempty `parts` with `separator`."""
    return [piece for part in parts if part for piece in (separator, part)][1:]


def join_list(parts: Iterable[Text], conjunction: str = "and", limit: int = 6) -> Text:
    """Join `parts` as `a, b and c`. Beyond `limit` items, the last becomes `N more`."""
    items = list(parts)
    if len(items) > limit:
        items[limit - 1 :] = [f"{len(items) - limit + 1:,} more"]
    return join_text([join_text(items[:-1], ", "), *items[-1:]], f" {conjunction} ")


def make_nonbreaking(text: str) -> str:
    return text.replace(" ", "\u00a0")


def format_count(count: float, singular: str, plural: str | None = None) -> str:
    return f"1 {singular}" if count == 1 else f"{count:,.0f} {plural or singular + 's'}"


def format_limit_note(shown_count: int, total_count: int) -> str:
    """Return the caption suffix of a truncated table, or "" if nothing is omitted."""
    return f": the first {shown_count} of {total_count:,}" if shown_count < total_count else ""


def capitalize_text(text: Text) -> Text:
    """Upper-case the first letter of `text`. A leading `Span` keeps its case."""
    if isinstance(text, str):
        return text[:1].upper() + text[1:]
    if isinstance(text, Span) or not (parts := [part for part in text if part]):
        return text
    return [capitalize_text(parts[0]), *parts[1:]]


def escape_unprintable(text: str) -> str:
    """Replace unprintable characters with escape sequences, keeping tabs and newlines."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def iterate_spans(text: Text) -> Iterator[Span]:
    """Flatten `text` into nonempty spans, each printable and on one line."""
    if isinstance(text, str):
        text = Span("text", text)
    if not isinstance(text, Span):
        for part in text:
            yield from iterate_spans(part)
    elif text.text:
        yield Span(text.kind, re.sub(r"\s*[\t\n]\s*", " ", escape_unprintable(text.text)))


def to_plain_text(text: Text) -> str:
    return "".join(span.text for span in iterate_spans(text))


def to_markdown(text: Text, in_table: bool = False) -> str:
    pieces = _merge_text_spans(text)
    # Strip first: quotation and list markers are escaped only at the start of a span.
    pieces[:1] = [Span(first.kind, first.text.lstrip()) for first in pieces[:1]]
    return "".join(_span_to_markdown(span, in_table) for span in pieces).strip()


def build_fence(text: str, min_length: int = 3) -> str:
    """Return a run of backticks longer than any in `text`, and at least `min_length` long."""
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _merge_text_spans(text: Text) -> list[Span]:
    """Merge adjacent plain spans, because Markdown escaping depends on neighbouring characters."""
    merged: list[Span] = []
    for span in iterate_spans(text):
        if merged and span.kind == merged[-1].kind == "text":
            span = Span("text", merged.pop().text + span.text)
        merged.append(span)
    return merged


def _span_to_markdown(span: Span, in_table: bool) -> str:
    if span.kind == "math":
        return "$`" + span.text.replace("|", r"\vert ") + "`$"
    if span.kind == "code":
        fence = build_fence(span.text, 1)
        content = span.text.replace("|", r"\|") if in_table else span.text
        return f"{fence} {content} {fence}" if len(fence) > 1 else f"`{content}`"
    escaped = span.text.replace("&", "&amp;").replace("<", "&lt;")
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", escaped)
    escaped = re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", re.sub("^>", "&gt;", escaped))
    delimiter = {"strong": "**", "name": "*"}.get(span.kind)
    return f"{delimiter}{escaped.strip()}{delimiter}" if delimiter and escaped.strip() else escaped
