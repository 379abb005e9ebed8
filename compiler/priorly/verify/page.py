"""Checks the text of an HTML or Markdown report against its hashes and against a new rendering."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from priorly.report import render_report
from priorly.result import Result, manifest
from priorly.result.result import ReportFormat
from priorly.verify.data_lookup import is_file_within
from priorly.verify.text_diff import diff_lines
from priorly.verify.tolerance import Tolerance

_VERSION_NUMBER = re.compile(r"\d[\w.+!-]{0,40}")
_UNROUNDED_NUMBER = re.compile(r"(\d+\.\d{9,}(?:e[+-]?\d+)?)")


@dataclass(frozen=True)
class ReportPage:
    path: Path
    document: bytes
    """The file's content without its manifest."""
    manifest: Mapping[str, Any]

    @property
    def format(self) -> ReportFormat:
        return "md" if self.manifest.get("markup", self.path.suffix[1:]) == "md" else "html"

    def read_chart(self, name: str) -> bytes | None:
        """Return None unless `name` is an SVG file under the report's directory."""
        chart_path = self.path.parent / name
        is_chart = chart_path.suffix == ".svg" and is_file_within(chart_path, [self.path.parent])
        return chart_path.read_bytes() if is_chart else None

    def count_missing_charts(self) -> int:
        return sum(self.read_chart(name) is None for name in self.manifest["files"])

    def compare_with_hashes(self) -> Iterator[str]:
        if manifest.hash_document(self.document) != self.manifest["sha256"]:
            saved_lines = self.manifest["lines"] or []
            edits = list(diff_lines(saved_lines, manifest.normalize_lines(self.document)))
            yield from edits if saved_lines and edits else ["the document's text was edited"]
        for name, digest in self.manifest["files"].items():
            chart = self.read_chart(name)
            if chart is not None and manifest.hash_document(chart) != digest:
                yield f"the chart {name} was edited"

    def compare_with_rendering(self, result: Result) -> Iterator[str]:
        """Render `result`, with its template if it has one, and yield each difference."""
        # The report may have been renamed since its charts were named after it.
        stem = next(iter(self.manifest["files"]), self.path.stem).rpartition("-charts/")[0]
        files = render_report(self._restore_versions(result), self.format, stem or self.path.stem)
        (_, document), *charts = files.items()
        yield from _compare_text(document, self.document)
        for name, expected in charts:
            chart = self.read_chart(name)
            if name not in self.manifest["files"]:
                yield f"the record lacks the chart {name}"
            elif chart is not None and any(_compare_text(expected, chart)):
                yield f"the chart {name} was edited"

    def _restore_versions(self, result: Result) -> Result:
        """Return `result` with the version numbers that the page was rendered with."""
        saved = self.manifest["result"]["provenance"]["versions"]
        provenance = result.tree["provenance"]
        versions = {
            name: saved[name] if _VERSION_NUMBER.fullmatch(saved.get(name, "")) else current
            for name, current in provenance["versions"].items()
        }
        layers: list[Any] = [{"provenance": {**provenance, "versions": versions}}, result.tree]
        return Result(ChainMap(*layers), lambda: result.plot_data, render_report)


def _compare_text(expected: bytes, actual: bytes) -> Iterator[str]:
    expected_lines, actual_lines = map(manifest.normalize_lines, (expected, actual))
    if len(expected_lines) == len(actual_lines):
        expected_lines = [
            actual_line if _is_equivalent(expected_line, actual_line) else expected_line
            for expected_line, actual_line in zip(expected_lines, actual_lines, strict=True)
        ]
    return diff_lines(expected_lines, actual_lines)


def _is_equivalent(expected: str, actual: str) -> bool:
    """The last digits of an unrounded number depend on the machine."""
    expected_parts, actual_parts = map(_UNROUNDED_NUMBER.split, (expected, actual))
    return expected_parts[::2] == actual_parts[::2] and all(
        Tolerance().is_close(*map(float, pair))
        for pair in zip(actual_parts[1::2], expected_parts[1::2], strict=True)
    )
