"""A file is decoded in one encoding, or rejected with the line of its first invalid byte."""

import json

import pytest

from priorly import spec
from priorly.family.registry import Registry


def build_csv(label, filler_rows):
    return "arm,channel,x\n" + "control,organic search,0\n" * filler_rows + f"{label},direct,1\n"


@pytest.mark.parametrize("filler_rows", [1, 500])
@pytest.mark.parametrize("label", ["Москва", "тест", "Уфа", "Группа A"])
def test_decoding_rejects_unspecified_windows_1251(
    reduce_text, get_error_message, label, filler_rows
):
    content = build_csv(label, filler_rows).encode("cp1251")
    message = get_error_message(reduce_text, content, values="x", by="arm")
    assert f"d.csv:{filler_rows + 2}:1" in message
    assert "`encoding`" in message
    assert label in reduce_text(content, values="x", by="arm", encoding="cp1251").overall.groups


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("label", ["é", "été", "Växjö", "São Paulo", "5 €", "°C", "Größe", "it’s"])
def test_decoding_recognises_a_short_file(reduce_text, label, encoding):
    content = ("g,x\n" + f"{label},1\n" * 20).encode(encoding)
    assert list(reduce_text(content, values="x", by="g").overall.groups) == [label]


def test_decoding_rejects_windows_1251_in_json_lines(reduce_text, get_error_message):
    lines = (json.dumps({"g": g, "x": 1}, ensure_ascii=False) for g in ("a", "Казань"))
    content = "\n".join(lines).encode("cp1251")
    message = get_error_message(reduce_text, content, file="d.jsonl", values="x", by="g")
    assert "d.jsonl:2:8" in message
    assert "`encoding`" in message


@pytest.mark.parametrize("by", ["g", "x"])
def test_decoding_keeps_its_encoding_to_the_end_of_a_long_file(
    tmp_path, reduce_data, get_error_message, by
):
    content = b"g,x\n" + b"a,1\n" * 600_000 + "Zürich,2\n".encode("cp1252") + b"a,1\n" * 9
    (tmp_path / "d.csv").write_bytes(content)
    message = get_error_message(reduce_data, "poisson", file="d.csv", values="x", by=by)
    assert "d.csv:600002:2" in message
    assert "`encoding`" in message
    actual = reduce_data("poisson", file="d.csv", values="x", by="g", encoding="cp1252").overall
    assert dict(zip(actual.groups, actual.statistics.total, strict=True)) == {
        "a": 600_009,
        "Zürich": 2,
    }


def test_decoding_rejects_spec_in_windows_1251(tmp_path, get_error_message):
    path = tmp_path / "s.yaml"
    path.write_bytes("likelihood: binomial\ntitle: Москва\nprior: uniform\n".encode("cp1251"))
    message = get_error_message(spec.load_spec, path, Registry.load_installed())
    assert "s.yaml:2:8" in message
    assert "UTF-8" in message
