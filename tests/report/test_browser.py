"""Reports in real Chromium. Skipped where there is none."""

import shutil
from pathlib import Path

import axe_playwright_python.sync_playwright as axe
import playwright.sync_api as api
import pytest

import priorly

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SPECS = Path(__file__).parents[2] / "specs"
LONG_LABEL = "A ward with a very long name in a hospital rather far away, number"
CROWDED = {
    "title": "Supercalifragilisticexpialidocious_" * 3,
    "description": "# A heading\n\nAnd *a list*:\n\n- one\n- two\n\n```\n" + "code " * 40 + "\n```",
    "likelihood": "binomial",
    "prior": {"family": "beta", "alpha": 2, "beta": 200},
    "data": {"groups": {f"{LONG_LABEL} {k}": {"successes": 5 * k, "trials": 90} for k in range(8)}},
    "questions": {"high": "P(p > 0.05)"},
    "compare": {"baseline": f"{LONG_LABEL} 0"},
    "decision": {"inspect": "P(p > 0.05) > 0.9"},
    "sensitivity": {"flat": "uniform"},
}
FIND_CLIPPED_TEXT = """() => [...document.querySelectorAll('figure text')].filter(text => {
    const box = text.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth || box.height < 11;
}).map(text => text.textContent)"""
FIND_OVERLAPPING_TEXT = """() => [...document.querySelectorAll('figure')].flatMap(figure => {
    const texts = [...figure.querySelectorAll('text:not(.arrow)')];
    const boxes = texts.map(text => text.getBoundingClientRect());
    return texts.filter((_, i) => boxes.some((b, j) => j < i && b.left < boxes[i].right
        && boxes[i].left < b.right && b.top + 2 < boxes[i].bottom && boxes[i].top + 2 < b.bottom));
}).map(text => text.textContent)"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=["crowded", "teaching/children.yaml"])
def report_url(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("browser") / "report.html"
    priorly.run(CROWDED if request.param == "crowded" else SPECS / request.param).save(path)
    return path.as_uri()


def test_page_fits_phone_and_makes_no_requests(browser, report_url):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, requests, console_messages = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: console_messages.append(message.text))
        page.goto(report_url)
        assert (requests, console_messages) == ([report_url], [])
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("figure text").count() > 20
        assert page.evaluate(FIND_CLIPPED_TEXT) == []
        assert page.evaluate(FIND_OVERLAPPING_TEXT) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_page_has_no_axe_violations(browser, report_url, scheme):
    with browser.new_context(
        color_scheme=scheme, viewport={"width": 400, "height": 740}
    ) as context:
        page = context.new_page()
        page.goto(report_url)
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background == "rgb(255, 255, 255)") == (scheme == "light")
        results = axe.Axe().run(page)
        assert results.violations_count == 0, results.generate_report()


def test_page_prints_on_white_with_spec_expanded(browser, report_url):
    with browser.new_context(color_scheme="dark") as context:
        page = context.new_page()
        page.goto(report_url)
        page.emulate_media(media="print")
        assert (
            page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        )
        assert page.evaluate("document.querySelector('#provenance pre').checkVisibility()")
        assert page.pdf().startswith(b"%PDF")
