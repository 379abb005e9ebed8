"""Compare a document's original lines with its current lines."""

from collections.abc import Iterator, Sequence
from itertools import takewhile


def diff_lines(expected: Sequence[str], actual: Sequence[str]) -> Iterator[str]:
    if len(expected) == len(actual):
        for number, (old, new) in enumerate(zip(expected, actual, strict=True), 1):
            if old != new:
                yield f"line {number} was edited: {_format_edit(old, new)}"
        return
    expected_set, actual_set = set(expected), set(actual)
    for number, line in enumerate(actual, 1):
        if line not in expected_set:
            yield f"line {number} is not as priorly wrote it: “{truncate_text(line)}”"
    yield from (
        f"a line is gone: “{truncate_text(line)}”" for line in expected if line not in actual_set
    )
    yield f"the document had {len(expected)} lines, and has {len(actual)}"


def _format_edit(old: str, new: str, context: int = 30) -> str:
    start = max(_count_common_prefix(old, new) - context, 0)
    tail = max(_count_common_prefix(old[start:][::-1], new[start:][::-1]) - context, 0)
    old_excerpt, new_excerpt = (
        truncate_text(line[start : len(line) - tail]) for line in (old, new)
    )
    return f"“{old_excerpt}” now reads “{new_excerpt}”"


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))


def truncate_text(text: str, max_length: int = 120) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
