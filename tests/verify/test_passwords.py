"""No output contains a password from the spec, and other text is unchanged."""

import json

import pytest
import yaml
from click.testing import CliRunner

import priorly
from priorly.cli.run import run
from priorly.result import manifest
from priorly.spec.masking import mask_spec
from priorly.verify import verify

SPEC = "likelihood: binomial\nprior: uniform\ndata: {successes: 3, trials: 9}\n"
# No output may contain "zq", which is at both ends of each password.
ADDRESSES = [
    "postgresql://reader:zq1zq@db.invalid/shop",
    "postgresql://reader:zq@/#zq@db.invalid/shop",
    "postgresql://reader:zq zq@db.invalid/shop",
    "postgresql://reader@cloud:zq1zq@db.invalid/shop",
    f"postgresql://reader:zq{'x' * 1500}zq@db.invalid/shop",
    "postgresql://db.invalid:5432/shop?password=zq@zq",
    "https://reader:zq1zq@db.invalid/shop",
    *(f"host=db.invalid password=zq{character}zq user=me" for character in "&;'\",}"),
    r"host=db.invalid password=zq\ zq",
    r"host=db.invalid password = 'zq \' zq' user=me",
    "host=db.invalid sslpassword='zq zq'",
]


def get_test_id(text):
    return text[:60]


@pytest.mark.parametrize("address", ADDRESSES, ids=get_test_id)
@pytest.mark.parametrize("style", ["", "'", '"', "|", ">"])
def test_mask_spec_masks_every_scalar_style(address, style):
    data = {"title": "Größe 😀", "database": address, "table": "visits"}
    text = yaml.safe_dump(data, default_style=style, allow_unicode=True, sort_keys=False, width=30)
    masked = mask_spec(text)
    assert "zq" not in masked
    assert yaml.safe_load(masked) | {"database": address} == data
    assert mask_spec(masked) == masked


@pytest.mark.parametrize(
    "comment", [*ADDRESSES, "PGPASSWORD=zq psql", "password: zq zq", "me:zq@db"], ids=get_test_id
)
def test_mask_spec_masks_comments(comment):
    text = f"# {comment}\ndescription: | # {comment}\n  Text.\ntitle: A  # {comment}\n"
    masked = mask_spec(text)
    assert "zq" not in masked
    assert yaml.safe_load(masked) == yaml.safe_load(text)


def test_mask_spec_keeps_text_without_passwords():
    text = (
        "title: 'Reset password: new flow'\n"
        "description: See https://example.org:8080/@team or mailto:me@example.org\n"
        "data: {groups: {password: {successes: 1}}, where: {pwd: 1, time: '9:30@UTC'}}\n"
    )
    assert mask_spec(text) == text


def test_run_masks_comments_and_prose_in_every_output(tmp_path):
    prose = json.dumps(" or ".join(ADDRESSES[:2] + ADDRESSES[7:]))
    spec = SPEC.replace("uniform", f"{{family: uniform, why: {prose}}}")
    spec_path = tmp_path / "spec.yaml"
    spec_path.write_text(f"# {ADDRESSES[0]}\ntitle: {prose}\ndescription: {prose}\n{spec}")
    paths = [tmp_path / f"out.{suffix}" for suffix in ("html", "md", "json")]
    process = CliRunner().invoke(run, [str(spec_path), *(f"--output={path}" for path in paths)])
    assert process.exit_code == 0
    assert "zq" not in process.output.partition("Wrote")[0]
    for path in paths:
        assert "zq" not in str(manifest.extract_manifest(path.read_bytes()))
        assert verify(path).differences == verify(path, spec=spec_path).differences == []


@pytest.mark.parametrize(
    "line",
    [
        *(f"data: {{database: {json.dumps(address)}, valeus: x}}" for address in ADDRESSES),
        *(f"data: {json.dumps(address)}" for address in ADDRESSES),
        "data: {database: 'host=h password=''zq zq''', valeus: x}",
        "data: {database: host=h password=zq,zq}",
        'data: {database: "host=h password=\n  zq", valeus: x}',
    ],
    ids=get_test_id,
)
def test_check_masks_error_excerpts(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(f"likelihood: bernoulli\nprior: uniform\n{line}\n")
    with pytest.raises(priorly.SpecError) as raised:
        priorly.check("spec.yaml")
    assert "zq" not in repr(raised.value.problems)
