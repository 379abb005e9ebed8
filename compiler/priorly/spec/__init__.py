"""Loading of a YAML file or a Python dict into a validated Spec."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from priorly.errors import UNKNOWN_LOCATION
from priorly.family.registry import Registry
from priorly.spec.builder import PartialSpecError, build_spec
from priorly.spec.mapping_loader import read_mapping
from priorly.spec.model import Spec
from priorly.spec.yaml_loader import read_file, read_text

__all__ = ["PartialSpecError", "Spec", "load_spec", "load_text"]


def load_spec(
    source: str | PathLike[str] | Mapping[str, Any],
    registry: Registry,
    has_frame: bool = False,
    *,
    needs_prior: bool = True,
) -> Spec:
    """Load a spec from a path or a mapping. No other file is opened.

    Raises SpecError with every independent error. With `has_frame`, data fields name the columns of
    a dataframe.
    """
    if isinstance(source, Mapping):
        return build_spec(read_mapping(source), registry, has_frame, needs_prior)
    if isinstance(source, str) and "\n" in source:
        fix = "Save it as a file and pass its path, or pass a dict."
        raise UNKNOWN_LOCATION.build_error("this is a spec's text, not a file's name", fix)
    if not isinstance(source, str | PathLike):
        raise TypeError(f"a spec is a path or a dict, not {type(source).__name__}")
    return build_spec(read_file(Path(source)), registry, has_frame, needs_prior)


def load_text(
    text: str, registry: Registry, *, name: str | None, directory: Path, has_frame: bool = False
) -> Spec:
    """Load `text` as if it were the spec file `name` in `directory`."""
    return build_spec(read_text(text, name, directory), registry, has_frame, needs_prior=True)
