"""The examples in README.md and docs/ work, and their links resolve.

A page's code blocks run in order, in one new directory with a copy of `specs/`: every `sh` and
`python` block, and every `yaml` block that is a whole spec. Words after a block's language, which
readers do not see, change that:

    file=NAME   save the block under this name, for later blocks; a whole spec is also run
    fails       the block must fail with a user error: exit status 2, or a SpecError
    output      each line must be in what the block before printed; `…` stands for anything
    skip        do not run it: it installs, needs a server, takes minutes or is a fragment
"""

import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

import priorly

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): MarkdownIt("commonmark")
    .enable("table")
    .parse(page.read_text(encoding="utf-8"))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
COMPLETE_SPEC_PATTERN = re.compile("^(likelihood|analyses):", re.MULTILINE)


def run_shell(script):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    process = subprocess.run(
        ["bash", "-e", "-c", script],
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    return process.returncode, process.stdout + process.stderr


def run_python(action):
    with redirect_stdout(StringIO()) as output:
        try:
            action()
        except priorly.SpecError as error:
            return 2, str(error)
    return 0, output.getvalue()


def run_spec(text, name):
    Path(name).write_text(text, encoding="utf-8")
    return run_python(lambda: priorly.run(name).save("example.html"))


def find_missing_lines(expected, output):
    def collapse_spaces(text):
        return re.sub(" +", " ", text.strip())

    return [
        line
        for line in expected.splitlines()
        if not re.search(
            ".*".join(map(re.escape, collapse_spaces(line).split("…"))), collapse_spaces(output)
        )
    ]


@pytest.mark.parametrize("page", PAGES)
def test_doc_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    namespace, output = {"__name__": "__main__"}, ""
    for block in (token for token in PAGES[page] if token.type == "fence"):
        language, *flags = block.info.split() or [""]
        options = {flag.partition("=")[0]: flag.partition("=")[2] for flag in flags}
        text, position = block.content, f"{page}:{block.map[0] + 1}"
        assert options.keys() <= {"file", "fails", "output", "skip"}, position
        if "skip" in options:
            continue
        if "file" in options:
            Path(options["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(options["file"]).write_text(text, encoding="utf-8")
        if "output" in options:
            assert not find_missing_lines(text, output), f"{position}\n{output}"
            continue
        if language == "yaml" and COMPLETE_SPEC_PATTERN.search(text):
            status, output = run_spec(text, options.get("file", "example.yaml"))
        elif language in ("sh", "bash") and "file" not in options:
            status, output = run_shell(text)
        elif language == "python" and "file" not in options:
            code = compile(text, position, "exec")
            status, output = run_python(lambda code=code: exec(code, namespace))
        else:
            continue
        assert status == (2 if "fails" in options else 0), f"{position}\n{output}"


def get_anchors(tokens):
    headings = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = ((ROOT / page).parent / path if path else ROOT / page).resolve()
    if not target.exists() or not target.is_relative_to(ROOT.resolve()):
        return False
    name = target.relative_to(ROOT.resolve()).as_posix()
    return not anchor or name not in PAGES or anchor in get_anchors(PAGES[name])


@pytest.mark.parametrize("page", PAGES)
def test_doc_links_resolve(page):
    inline = [child for token in PAGES[page] for child in token.children or ()]
    links = [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]
    relative = [link for link in links if not re.match("[a-z]+:", link)]
    assert [link for link in relative if not is_valid_link(page, link)] == []


def test_numerical_methods_name_existing_modules():
    text = (ROOT / "docs" / "numerical-methods.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+\.py)`", text)
    roots = ROOT, ROOT / "compiler" / "priorly"
    assert paths
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
