"""Rendering of a result to the files of an HTML or Markdown report."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from priorly.report import document
from priorly.report.blocks import Prose, Section
from priorly.report.charts.canvas import Chart
from priorly.report.embedding import select_embedded
from priorly.report.templating import (
    UserTemplate,
    get_environment,
    get_template_formats,
    read_builtin_file,
)
from priorly.report.view_model import View
from priorly.result import Result
from priorly.result.lazy_columns import LazyMapping
from priorly.result.manifest import embed_manifest


class RenderedReport:
    """`files` maps relative paths to contents, with the document first."""

    def __init__(self, result: Result, format: str, stem: str):
        view = View.from_result(result)
        charts = ChartFiles(stem)
        self._view, self._format, self._stem = view, format, stem
        self._sections = dict(document.build_sections(view))
        context = {
            "title": document.get_title(view),
            "description": document.split_description(view)[0],
            "format": format,
            "version": view.read_path("provenance", "versions", "priorly"),
            "alerts": document.collect_alerts(view),
            "sections": self._sections,
            "plugin_sections": list(_build_plugin_sections(view)),
            "result": _build_lazy_result(view),
            "style": Markup(read_builtin_file("chart.css") + read_builtin_file("report.css")),
            "link": charts.add_chart,
        }
        if format in get_template_formats(view.spec):
            user_template = UserTemplate(view.spec)
            template = user_template.compile_for(format)
            with user_template.translate_errors():
                self._text = template.render(context)
        else:
            self._text = get_environment(format).get_template(f"report.{format}").render(context)
        self.files = {
            f"{stem}.{format}": self._text.lstrip().encode(errors="backslashreplace"),
            # A template may render a section and then discard it.
            **{path: svg for path, svg in charts.files.items() if _to_url(path) in self._text},
        }

    def append_manifest(self) -> dict[str, bytes]:
        """Return `files` with the manifest appended to the main document."""
        (name, page), *charts = self.files.items()
        embedded = select_embedded(self._view, self._is_shown)
        return self.files | {name: embed_manifest(page, self._format, dict(charts), embedded)}

    def _is_shown(self, section_name: str) -> bool:
        """Return whether the output contains the section, which a user's template may omit."""
        if self._format not in get_template_formats(self._view.spec):
            return True
        template = get_environment(self._format).get_template(f"blocks.{self._format}")
        macros: Any = template.make_module({"link": ChartFiles(self._stem).add_chart})
        return str(macros.show(self._sections[section_name])).strip() in self._text


def _build_lazy_result(view: View) -> LazyMapping:
    """Return the shown groups' JSON result, computing each key only when a template reads it."""
    entries = {key: lambda key=key: view.read_path(key, full=True) for key in view.tree}
    return LazyMapping(entries)


def _build_plugin_sections(view: View) -> Iterator[Section]:
    section_count = 0
    for part in view.analyses:
        family = part.analysis.family
        for heading, source in family.report_sections.items():
            groups = part.read_path("groups", full=True)
            template = get_environment("md").from_string(source)
            text = template.render(groups=groups, known=family.values, level=view.spec.level)
            section_count += 1
            title = heading if part.name is None else f"{heading}: {part.name}"
            yield Section(f"plugin-{section_count}", title, [Prose(text)])


class ChartFiles:
    """The SVG files of a Markdown report, named after their sections."""

    def __init__(self, stem: str):
        self.directory = f"{stem}-charts"
        self.files: dict[str, bytes] = {}
        self._counts: Counter[str] = Counter()

    @cached_property
    def _macros(self) -> Any:
        return get_environment("html").get_template("chart.svg").module

    def add_chart(self, chart: Chart, section: str) -> Markup:
        """Render `chart` into `files` and return its relative URL."""
        name = re.sub(r"[^a-z0-9]+", "-", section)
        self._counts[name] += 1
        path = f"{self.directory}/{name}-{self._counts[name]}.svg"
        self.files[path] = self._macros.file(chart, Markup(read_builtin_file("chart.css"))).encode()
        return Markup(_to_url(path))


def _to_url(path: str) -> str:
    return quote(path, errors="backslashreplace")
