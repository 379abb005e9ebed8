import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from priorly.errors import SpecError
from priorly.result import Result
from priorly.result.lazy_columns import LazyMapping, PerGroup

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and signals")
PROGRAM = """
import os, resource, signal, sys
import numpy as np
from priorly.errors import SpecError
from priorly.result import Result
from priorly.result.lazy_columns import LazyMapping, PerGroup
groups = PerGroup(list(map(str, range(9000))), lambda _: {"x": np.sqrt(np.arange(9000))})
"""


def build_result(inputs=(), **entries):
    groups = PerGroup(["a"], lambda _: {"x": np.ones(1)})
    return Result(LazyMapping({"groups": groups, **entries}), None, None, inputs=inputs)


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, SpecError])
def test_save_replaces_nothing_if_one_output_fails(tmp_path, failure):
    def raise_failure():
        raise failure

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(failure):
        build_result(design=raise_failure).save(
            tmp_path / "a.csv", tmp_path / "new" / "deep" / "a.json"
        )
    assert read_files(tmp_path) == {"a.csv": "old"}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_save_never_overwrites_input(tmp_path, link):
    data = target = tmp_path / "data.csv"
    data.write_text("old")
    if link:
        link(data, target := tmp_path / "out.csv")
    with pytest.raises(SpecError, match="overwrite the spec or its data"):
        build_result([data]).save(tmp_path / "fine.json", target)
    assert set(read_files(tmp_path).values()) == {"old"}


def test_save_detects_input_behind_missing_directory(tmp_path):
    (data := tmp_path / "data.csv").write_text("old")
    with pytest.raises(SpecError, match="overwrite"):
        build_result([data]).save(tmp_path / "missing" / ".." / "data.csv")
    assert read_files(tmp_path) == {"data.csv": "old"}


def test_save_never_overwrites_input_with_derived_file(tmp_path):
    (data := tmp_path / "t.segments.csv").write_text("old")
    with pytest.raises(SpecError, match="would replace this file"):
        build_result([data], segments={"s": build_result().tree}).save(tmp_path / "t.csv")
    assert read_files(tmp_path) == {"t.segments.csv": "old"}


def test_save_reports_all_invalid_paths(tmp_path):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(SpecError) as raised:
        build_result().save(*(tmp_path / name for name in ("a.htm", "folder.json", "file/a.json")))
    suffix_error, directory_error, file_error = map(str, raised.value.problems)
    assert "Did you mean `.html`?" in suffix_error
    assert "a folder or a device" in directory_error
    assert "`file` is a file" in file_error


@posix_only
def test_save_preserves_symlink_and_permissions(tmp_path):
    (real := tmp_path / "real.json").touch(0o600)
    (link := tmp_path / "latest.json").symlink_to(real)
    build_result().save(link)
    assert link.is_symlink()
    assert '"x": 1' in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


@posix_only
def test_save_rejects_unwritable_directory(tmp_path):
    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user may write anywhere")
    with pytest.raises(SpecError, match="folder cannot be written"):
        build_result().save(tmp_path / "a.json")


@posix_only
def test_save_keeps_existing_files_at_size_limit(tmp_path):
    names = ["a.json", "a.csv", "a.parquet"]
    program = f"""{PROGRAM}
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
for name in {names}:
    try:
        Result({{"groups": groups}}, None, None).save(name)
    except SpecError as error:
        print(error)
"""
    for name in names:
        (tmp_path / name).write_text("old")
    process = subprocess.run([sys.executable, "-Bc", program], cwd=tmp_path, capture_output=True)
    assert process.stdout.count(b"could not be written: File too large") == 3, process
    assert read_files(tmp_path) == dict.fromkeys(names, "old")


@posix_only
def test_save_keeps_existing_file_after_sigkill(tmp_path):
    program = f"""{PROGRAM}
kill = lambda: os.kill(os.getpid(), signal.SIGKILL)
Result(LazyMapping({{"groups": groups, "answers": kill}}), None, None).save("a.json")
"""
    (tmp_path / "a.json").write_text("old")
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert (tmp_path / "a.json").read_text() == "old"
