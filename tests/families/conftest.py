import json

import pytest
from click.testing import CliRunner

from priorly.cli import cli


@pytest.fixture
def invoke_run(tmp_path):
    """Return a function that invokes `priorly run` on a spec and returns click's result."""

    def run_command(likelihood, prior, data=None, **spec_keys):
        spec = {"likelihood": likelihood, "prior": prior, **({"data": data} if data else {})}
        (tmp_path / "spec.yaml").write_text(json.dumps(spec | spec_keys))
        arguments = ["run", str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "result.json")]
        return CliRunner().invoke(cli, arguments)

    return run_command


@pytest.fixture
def run_spec(invoke_run, tmp_path):
    """Return a function that runs a spec and returns its JSON result."""

    def get_result(*args, **spec_keys):
        process = invoke_run(*args, **spec_keys)
        assert process.exit_code == 0, process.stderr
        return json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))

    return get_result


@pytest.fixture
def get_error_message(invoke_run):
    """Return a function that runs an invalid spec and returns its error message."""

    def get_message(*args, **spec_keys):
        process = invoke_run(*args, **spec_keys)
        assert process.exit_code == 2, process.output
        return process.stderr

    return get_message
