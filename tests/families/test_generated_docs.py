import runpy
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs" / "families"


def test_family_pages_match_generator_output():
    """To fix a failure, run `python docs/families/source/generate.py`."""
    pages = runpy.run_path(str(DOCS_DIRECTORY / "source" / "generate.py"))["render_pages"]()
    assert {
        page.name: page.read_text(encoding="utf-8") for page in DOCS_DIRECTORY.glob("*.md")
    } == pages


def test_plugin_reference_matches_generator_output():
    """To fix a failure, run `python docs/families/source/reference.py`."""
    generator = runpy.run_path(str(DOCS_DIRECTORY / "source" / "reference.py"))
    assert generator["PAGE_PATH"].read_text(encoding="utf-8") == generator["render_page"]()
