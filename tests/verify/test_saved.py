"""Reports saved by earlier versions still verify. Add to `saved/`, but never write one again."""

from pathlib import Path

import pytest

from priorly.verify import verify

SAVED = Path(__file__).parent / "saved"
REPORTS = sorted(path for path in SAVED.glob("[0-9]*/*") if path.is_file())
SPECS_WITH_DATA_FILE = {"analyses", "file", "template"}
# For reports with a figure that was corrected since: the prefix of every difference, and one path.
CORRECTED = {
    "0.2.0/negative_baseline": ("compare.b.lift.", "compare.b.lift.median"),
    "0.2.0/collapsed": (("groups.", "decision.groups."), "groups.colon.parameters.p.sd"),
}


def test_saved_reports_cover_every_format():
    actual = {(report.parent.name, report.suffix) for report in REPORTS}
    assert actual == {(v, s) for v in ("0.1.0", "0.2.0") for s in (".html", ".md", ".json")}


@pytest.mark.parametrize("carried", [False, True], ids=["data", "carried"])
@pytest.mark.parametrize("report", REPORTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_verify_names_only_corrected_figures(report, carried):
    actual = verify(report, folder=SAVED / "specs", carried=carried)
    paths = [difference.partition(":")[0] for difference in actual.differences]
    if corrected := CORRECTED.get(f"{report.parent.name}/{report.stem}"):
        prefixes, expected_path = corrected
        assert expected_path in paths
        assert [path for path in paths if not path.startswith(prefixes)] == []
    else:
        assert actual.differences == []
    uses_embedded_statistics = carried and report.stem in SPECS_WITH_DATA_FILE
    assert ("statistics that the report carries" in actual.basis[0]) == uses_embedded_statistics
    assert actual.data_read != uses_embedded_statistics
