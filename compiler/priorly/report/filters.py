"""Jinja filters that render text, formulas and users' Markdown safely in each format."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape
lazy from latex2mathml.converter import convert
lazy from markdown_it import MarkdownIt

from priorly.report.rich_text import (
    Text,
    build_fence,
    escape_unprintable,
    iterate_spans,
    to_markdown,
    to_plain_text,
)

_TAGS = {"strong": "strong", "name": "i", "code": "code"}
# Text that matches has no markup, so the Markdown parser need not be imported.
_NO_MARKUP = re.compile(r"(?!\d+[.)])\w(?:[^\W_]|[ ,.;:?()'%/-])*")
_UNSAFE_MARKDOWN = re.compile(
    r"[<$]|!\[|```|~~~|\]:|^\s*#|^\s*(?:=+|-+)\s*$|javascript:", re.M | re.I
)
# latex2mathml renders `\sim` as an identifier, splits upright names into letters, and spaces a
# minus sign after a bracket as a subtraction.
_MATHML_FIXES: list[tuple[str, Any]] = [
    (' xmlns="[^"]*"', ""),
    ("<mi>&#x0007E;</mi>", "<mo>&#x0223C;</mo>"),
    (
        r'(?:<mi mathvariant="normal">[A-Za-z]</mi>){2,}',
        lambda match: f"<mi>{re.sub('<[^>]*>', '', match[0])}</mi>",
    ),
    ("(&#x00028;</mo><mo)(>&#x02212;)", r'\1 form="prefix"\2'),
]


def render_html_text(text: Text) -> Markup:
    pieces: list[str] = []
    for span in iterate_spans(text):
        if span.kind == "math":
            pieces.append(render_html_formula(span.text, "inline"))
        elif tag := _TAGS.get(span.kind):
            pieces.append(f"<{tag}>{escape(span.text)}</{tag}>")
        else:
            pieces.append(escape(span.text))
    return Markup("".join(pieces))


def render_html_formula(latex: str, display: str = "block") -> Markup:
    mathml = convert(latex, display=display)
    for pattern, replacement in _MATHML_FIXES:
        mathml = re.sub(pattern, replacement, mathml)
    return Markup(mathml)


def render_html_prose(source: str) -> Markup:
    """Render Markdown with raw HTML escaped, images disabled and headings below level 1."""
    source = escape_unprintable(source).strip()
    if not source:
        return Markup()
    if _NO_MARKUP.fullmatch(source):
        return Markup("<p>{}</p>").format(source)
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    tokens = parser.disable("image").parse(source)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = "h2" if token.tag in ("h1", "h2") else "h3"
    return Markup(parser.renderer.render(tokens, parser.options, {}).strip())


def render_markdown_prose(source: str) -> Markup:
    """Return `source` as is, or as one line of safe HTML if it could affect the enclosing page."""
    source = escape_unprintable(source).strip()
    if _UNSAFE_MARKDOWN.search(source):
        return Markup(str(render_html_prose(source)).replace("\n", "&#10;"))
    return Markup(source)


def _render_markdown_listing(source: str) -> Markup:
    fence = build_fence(source)
    return Markup(f"{fence}yaml\n{escape_unprintable(source).rstrip()}\n{fence}")


def finalize_markdown(value: Any) -> Markup:
    """Escape a value that a Markdown template prints, unless it is already `Markup`."""
    return value if isinstance(value, Markup) else Markup(to_markdown(str(value)))


def finalize_html(value: Any) -> Any:
    return escape_unprintable(value) if type(value) is str else value


FILTERS: dict[str, dict[str, Callable[..., Any]]] = {
    "html": {
        "text": render_html_text,
        "formula": render_html_formula,
        "prose": render_html_prose,
        "listing": lambda source: escape_unprintable(source).rstrip(),
        "plain": to_plain_text,
    },
    "md": {
        "text": lambda text: Markup(to_markdown(text)),
        "cell": lambda text: Markup(to_markdown(text, in_table=True)),
        "formula": str,
        "prose": render_markdown_prose,
        "listing": _render_markdown_listing,
        "plain": to_plain_text,
    },
}
