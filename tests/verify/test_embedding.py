"""HTML and Markdown embed nothing that the page does not show. The salaries are invented."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import pytest

import priorly
from priorly.result import manifest
from priorly.verify import verify

MODEL = (
    "likelihood: {family: normal, sd: 5000}\nprior: {family: normal, mean: 60000, sd: 50000}\n"
    "questions: {high: 'P(mean[staff] > 50000)'}\n"
)
FILE_DATA = "data: {file: pay.csv, by: team, values: pay}\n"
INLINE_DATA = "data: {groups: {staff: {values: [51000, 52500]}, chief: {values: [987654]}}}\n"
SENTENCE = "The chance is {{ result.answers.high.value | probability }}."
TEMPLATE = "report: {template: page.jinja}\n"

pytestmark = pytest.mark.parametrize("suffix", ["html", "md"])


@pytest.fixture
def save_report(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    rows = "staff,east,51000\nstaff,west,52500\nchief,east,987654\n"
    Path("pay.csv").write_text(f"team,site,pay\n{rows}")

    def save_spec_report(spec, template=SENTENCE):
        Path("page.jinja").write_text(template)
        Path("spec.yaml").write_text(f"# confidential remark\n{MODEL}{spec}")
        return priorly.run("spec.yaml").save(f"out.{suffix}")[-1]

    return save_spec_report


def read_embedded(path):
    return manifest.extract_manifest(path.read_bytes())[1]["result"]


@pytest.mark.parametrize("data", [FILE_DATA, INLINE_DATA])
@pytest.mark.parametrize(
    "template",
    [
        SENTENCE,
        "{% set unused %}{% include base %}{% endset %}" + SENTENCE,
        "{% if sections.data.blocks and sections.provenance.blocks %}" + SENTENCE + "{% endif %}",
    ],
)
def test_manifest_of_one_sentence_has_only_version(save_report, data, template):
    path = save_report(data + TEMPLATE, template)
    versions = {"priorly": version("priorly")}
    assert read_embedded(path) == {"provenance": {"spec": None, "versions": versions, "data": None}}
    assert list(Path().glob("*/*.svg")) == []
    with pytest.raises(priorly.SpecError, match=r"(?s)does not embed its spec.*--spec"):
        verify(path)
    actual = verify(path, spec="spec.yaml")
    assert (actual.differences, actual.data_read) == ([], True)
    assert len(actual.unchecked) == (data == FILE_DATA)


def test_verify_detects_changed_data_behind_one_sentence(save_report):
    path = save_report(FILE_DATA + TEMPLATE)
    Path("pay.csv").write_text("team,pay\nstaff,41000\n")
    assert not verify(path, spec="spec.yaml")


def test_verify_raises_when_nothing_is_comparable(save_report, monkeypatch):
    path = save_report(FILE_DATA + TEMPLATE)
    Path("pay.csv").write_text("team,pay\nstaff,41000\n")
    monkeypatch.setattr("priorly.inference.provenance.version", lambda name: "99.0")
    with pytest.raises(priorly.SpecError, match="embeds no results"):
        verify(path, spec="spec.yaml")


def test_manifest_omits_groups_hidden_by_top(save_report):
    path = save_report(FILE_DATA + "report: {top: 1}\n")
    embedded = read_embedded(path)
    assert list(embedded["groups"]) == ["chief"]
    assert embedded["provenance"]["data"][0]["statistics"] is None
    assert "51750" not in json.dumps(embedded)
    digest = hashlib.sha256(Path("pay.csv").read_bytes()).hexdigest()
    assert digest not in str(manifest.extract_manifest(path.read_bytes()))
    actual = verify(path)
    assert (actual.differences, actual.data_read) == ([], True)
    assert actual.unchecked == ["changes to the data that move no figure (it embeds no hash)"]
    Path("pay.csv").unlink()
    with pytest.raises(priorly.SpecError, match=r"every group, and `pay\.csv` is not at hand"):
        verify(path)


def test_manifest_keeps_hash_of_many_hidden_rows(save_report):
    with Path("pay.csv").open("a") as file:
        file.writelines(f"staff,east,{50_000 + index}\n" for index in range(62))
    path = save_report(FILE_DATA + "report: {top: 1}\n")
    Path("pay.csv").write_text(Path("pay.csv").read_text().replace("west", "east"))
    (difference,) = verify(path).differences
    assert "sha256" in difference


def test_manifest_omits_pooled_posteriors_if_groups_are_hidden(save_report, suffix):
    Path("d.csv").write_text("g,s,n\na,1,30\nb,9,30\nc,20,30\n")
    data = {"file": "d.csv", "by": "g", "successes": "s", "trials": "n"}
    spec = {"likelihood": "binomial", "prior": "empirical_bayes", "data": data}
    path = priorly.run(spec | {"report": {"top": 2}}).save(f"out.{suffix}")[-1]
    actual = {label: list(group) for label, group in read_embedded(path)["groups"].items()}
    assert actual == {"b": ["statistics"], "c": ["statistics"]}
    assert verify(path)


def test_manifest_omits_segments_and_history(save_report):
    path = save_report(FILE_DATA.replace("}", ", segments: site, over: site, order: [east, west]}"))
    embedded = read_embedded(path)
    assert "51000" not in json.dumps(embedded)
    assert {"segments", "history"}.isdisjoint(embedded)
    assert verify(path).unchecked == []
    actual = verify(path, carried=True)
    assert actual.differences == []
    assert "segments and history" in actual.unchecked[0]


def test_manifest_omits_statistics_of_overridden_data_block(save_report):
    path = save_report(FILE_DATA + TEMPLATE, "{% extends base %}{% block data %}{% endblock %}")
    embedded = read_embedded(path)
    assert "confidential" in embedded["provenance"]["spec"]
    assert "987654" not in json.dumps(embedded)
    assert "groups" not in embedded
    assert verify(path, spec="spec.yaml")


def test_manifest_omits_spec_and_hash_of_overridden_provenance_block(save_report):
    template = "{% extends base %}{% block provenance %}{% endblock %}"
    path = save_report(FILE_DATA + TEMPLATE, template)
    content = str(manifest.extract_manifest(path.read_bytes()))
    assert "confidential" not in content
    assert hashlib.sha256(Path("pay.csv").read_bytes()).hexdigest() not in content
    assert verify(path, spec="spec.yaml", carried=True)


def test_manifest_omits_spec_longer_than_its_listing(save_report):
    path = save_report(f"# {'x' * 30_000}\n{INLINE_DATA}")
    assert read_embedded(path)["provenance"]["spec"] is None
    assert verify(path, spec="spec.yaml")


def test_manifest_includes_moved_section(save_report):
    template = (
        "{% extends base %}{% block data %}{% endblock %}"
        "{% block footer %}{{ show(sections.data) }}{% endblock %}"
    )
    assert verify(save_report(FILE_DATA + TEMPLATE, template), carried=True)


def test_manifest_embeds_everything_on_request(save_report):
    path = save_report(FILE_DATA + "report: {template: page.jinja, embed_statistics: all}\n")
    assert "987654" in json.dumps(read_embedded(path))
    assert verify(path, carried=True)
