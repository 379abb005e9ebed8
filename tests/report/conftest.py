import textwrap
from html.parser import HTMLParser

import pytest

import priorly
from priorly.report import render_report
from priorly.report.terminal import format_summary


class Page(HTMLParser):
    """The tags of an HTML document, and its text by section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.sections, self._section = [], {}, "top"
        self.feed(html.partition("</style>")[2] or html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "section":
            self._section = dict(attrs)["id"]
        if tag in ("td", "th", "dd"):
            self.handle_data(" | ")

    def handle_data(self, data):
        self.sections[self._section] = self.sections.get(self._section, "") + data

    def __getitem__(self, section):
        return " ".join(self.sections[section].split())

    @property
    def text(self):
        return " ".join(self[name] for name in self.sections)


class Report:
    def __init__(self, path):
        self.result = priorly.run(path)
        self.html = render_report(self.result, "html", "report")["report.html"].decode()
        self.page = Page(self.html)

    @property
    def files(self):
        return {
            name: text.decode() for name, text in render_report(self.result, "md", "report").items()
        }

    @property
    def markdown(self):
        return self.files["report.md"].replace("\u00a0", " ")

    @property
    def terminal(self):
        return format_summary(self.result)


@pytest.fixture
def report(tmp_path):
    """Return a function that runs a spec, with optional `files` in its directory."""

    def run(spec, files=None):
        for name, text in {"spec.yaml": spec, **(files or {})}.items():
            (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return Report(tmp_path / "spec.yaml")

    return run


@pytest.fixture
def page():
    return Page
