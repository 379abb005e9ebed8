"""Obtain the statistics to recompute a report: from its data if available, else as embedded.

A report is untrusted, so it may not run a query or connect to a server. A file that it names
outside the search directories is read only if it has the hash that the report gives.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from priorly import data, model
from priorly.data.provenance import hash_file
from priorly.errors import SpecError, build_file_error, quote_text
from priorly.family.registry import Registry
from priorly.inference.provenance import deserialize_reduction
from priorly.spec.model import DataSpec, Spec

DATAFRAME_KINDS = ("frame", "spark")
"""The kinds of source that only a Python caller can provide."""
MALFORMED_REPORT_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
"""The exceptions that reading a malformed saved result can raise."""
EMBED_HINT = "With `report: {embed_statistics: all}`, a report embeds all that `verify` needs."


class _DataLocation(NamedTuple):
    directory: Path | None
    """Where to read the data from; None if they cannot be read."""
    description: str
    """What the data are, or why they cannot be read."""


@dataclass
class DataLocator:
    report: Path
    directories: Sequence[Path]
    frame: Any
    is_trusted: bool
    """The caller provided the spec."""
    reads_data: bool
    basis: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    embedded_entries: list[Mapping[str, Any]] = field(default_factory=list)
    """The entries of `provenance.data` that were used in place of the data."""

    def load_reductions(
        self, spec: Spec, saved: Mapping[str | None, Any]
    ) -> dict[str | None, data.Reduction]:
        """Return the statistics by analysis. `saved` has the entries of `provenance.data`."""
        parts = spec.parts
        locations = {
            name: self._locate_data(part, saved[name]["source"]) for name, part in parts.items()
        }
        reductions: dict[str | None, data.Reduction] = {}
        directories = dict.fromkeys(location.directory for location in locations.values())
        registry = Registry.load_installed()
        for directory in filter(None, directories):
            # Analyses that share a scan share its groups, so they are read together again.
            names = [name for name in parts if locations[name].directory == directory]
            requests = [model.resolve_model(parts[name], registry).request for name in names]
            try:
                reduced = data.reduce_data(requests, directory, self.frame)
                reductions.update(zip(names, reduced, strict=True))
            except SpecError as error:
                if self.is_trusted:
                    raise
                diagnostic = error.problems[0]
                self.changes.append(f"the data changed: {diagnostic.place}: {diagnostic.cause}")
                unreadable = _DataLocation(None, "the data no longer fit the spec")
                locations |= dict.fromkeys(names, unreadable)
        for name, (read_from, description) in locations.items():
            if read_from is None:
                reductions[name] = self._load_embedded(saved[name], description)
                self.embedded_entries.append(saved[name])
                description = f"the statistics that the report carries: {description}"
            subject = "Recomputed" if name is None else f"Analysis {quote_text(name)}: recomputed"
            self.basis.append(f"{subject} from {description}.")
        return reductions

    def _load_embedded(self, saved: Mapping[str, Any], reason: str) -> data.Reduction:
        if saved["statistics"] is None:
            cause = f"this report does not embed the statistics of every group, and {reason}"
            fix = f"Verify it from its data, or verify the JSON result. {EMBED_HINT}"
            raise build_file_error(self.report, cause, fix)
        return deserialize_reduction(saved)

    def _locate_data(self, part: Spec, source: Mapping[str, Any]) -> _DataLocation:
        in_frame = source.get("kind") in DATAFRAME_KINDS
        if not in_frame and not data.has_source(part.data):
            description = "the data written in its spec" if part.data else "its spec"
            return _DataLocation(part.directory, description)
        if not self.reads_data:
            return _DataLocation(None, "the data were not read")
        if in_frame and self.frame is None:
            return _DataLocation(None, "its dataframe is not at hand")
        if in_frame:
            return _DataLocation(part.directory, "the data in the dataframe")
        assert part.data is not None
        files = data.list_data_files(part.data, part.directory)
        if self.is_trusted:
            name = files[0] if files else "the database"
            return _DataLocation(part.directory, f"the data in {name}")
        # Without a hash to match, a report may not choose an environment variable's file.
        if source.get("sha256") is None and (not files or part.data.database_env):
            return _DataLocation(None, "a report alone never connects to a server; give --spec")
        return self._locate_file(part.data, source.get("sha256"))

    def _locate_file(self, source: DataSpec, digest: str | None) -> _DataLocation:
        candidates = list(self._iterate_candidates(source))
        if not candidates:
            name = quote_text(source.file or source.database or source.database_env)
            return _DataLocation(None, f"{name} is not at hand; give its spec's folder with --data")
        match = next((item for item in candidates if digest and hash_file(item[1]) == digest), None)
        directory, file = match or candidates[0]
        if source.query is None and (match or is_file_within(file, [*self.directories, Path()])):
            return _DataLocation(directory, f"the data in {file}")
        if digest and not match:
            self.changes.append(f"the data changed: {file} has another sha256")
        if source.query is None:
            return _DataLocation(None, f"{file} lies outside the folders at hand; give --spec")
        return _DataLocation(None, f"a report alone runs no query on {file}; give --spec")

    def _iterate_candidates(self, source: DataSpec) -> Iterator[tuple[Path, Path]]:
        for directory in self.directories:
            for file in data.list_data_files(source, directory):
                if _is_regular_file(file, self.directories):
                    yield directory, file


def _is_regular_file(file: Path, directories: Sequence[Path]) -> bool:
    # Even a stat of a network path would connect to it.
    if file.drive.startswith(("\\\\", "//")) and file.drive not in (f.drive for f in directories):
        return False
    try:
        return file.is_file()
    except OSError, ValueError:
        return False


def is_file_within(file: Path, directories: Sequence[Path]) -> bool:
    """Return whether `file` resolves to a regular, non-hidden file under one of `directories`."""
    if not _is_regular_file(file, directories):
        return False
    real = file.resolve()
    roots = [root for root in map(Path.resolve, directories) if real.is_relative_to(root)]
    return any(not any(p.startswith(".") for p in real.relative_to(r).parts) for r in roots)
