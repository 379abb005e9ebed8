from pathlib import Path

import pytest

import priorly
from priorly import data, spec
from priorly.errors import SpecError
from priorly.family.registry import Registry
from priorly.inference.fit import fit_model
from priorly.model import resolve_model


@pytest.fixture
def fit_spec():
    """The `Fit` of a spec, under the installed families or another registry."""

    def build_fit(likelihood, prior, rows=None, registry=None, **spec_keys):
        registry = registry or Registry.load_installed()
        raw_spec = {"likelihood": likelihood, "prior": prior, **({"data": rows} if rows else {})}
        model = resolve_model(spec.load_spec(raw_spec | spec_keys, registry), registry)
        (reduction,) = data.reduce_data([model.request], Path())
        return fit_model(model, reduction.overall)

    return build_fit


@pytest.fixture
def run_spec():
    """The JSON of a spec."""

    def compute_result(likelihood, prior, rows=None, **spec_keys):
        raw_spec = {"likelihood": likelihood, "prior": prior, **({"data": rows} if rows else {})}
        return priorly.run(raw_spec | spec_keys).to_dict()

    return compute_result


@pytest.fixture
def get_error_message(fit_spec):
    """The message of the `SpecError` that a spec raises."""

    def capture_message(*args, **spec_keys):
        with pytest.raises(SpecError) as caught:
            fit_spec(*args, **spec_keys)
        return str(caught.value)

    return capture_message
