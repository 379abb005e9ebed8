"""Recompute a saved report and list the differences."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from yaml import YAMLError

from priorly import api
from priorly import spec as specs
from priorly.errors import Diagnostic, SpecError, build_file_error, quote_text
from priorly.family.registry import Registry
from priorly.inference.provenance import list_plugin_names
from priorly.report.templating import get_template_formats
from priorly.result import Result, manifest, to_json_value
from priorly.result.table import SUBANALYSIS_COLUMNS
from priorly.spec.masking import mask_spec
from priorly.verify import result_diff
from priorly.verify.data_lookup import (
    DATAFRAME_KINDS,
    EMBED_HINT,
    MALFORMED_REPORT_ERRORS,
    DataLocator,
)
from priorly.verify.page import ReportPage
from priorly.verify.versions import VersionExemptions

_SPEC_MISMATCH = "the spec is not the one that the report carries"
_NO_HASH = "changes to the data that move no figure (it embeds no hash)"
_OMITTED_ENTRY: dict[str, Any] = {
    "source": {},
    **dict.fromkeys(("notes", "statistics", *SUBANALYSIS_COLUMNS)),
}


@dataclass
class Verification:
    basis: list[str] = field(default_factory=list)
    """What the report was recomputed from."""
    differences: list[str] = field(default_factory=list)
    data_read: bool = False
    """Whether every analysis was recomputed from its data, and none from embedded statistics."""
    unchecked: list[str] = field(default_factory=list)
    """The parts of the report that were not compared with a recomputation, each with the cause."""

    def __bool__(self) -> bool:
        return not self.differences


def verify(
    report: str | PathLike[str],
    *,
    folder: str | PathLike[str] | None = None,
    spec: api.SpecSource | None = None,
    frame: Any = None,
    carried: bool = False,
) -> Verification:
    """Return a result that is true if nothing differs. Raise SpecError if it cannot be checked.

    Data files are searched for in `folder`, by default the report's directory and the working
    directory. `spec` is trusted: it runs in full, including its database and template. `frame` is
    the dataframe that the report was computed from. With `carried`, the embedded statistics are
    used and no data are read.
    """
    path, verification = Path(report), Verification()
    saved, page = _read_report(path, verification)
    if saved is None:
        return verification
    directories = [Path(folder)] if folder else [path.parent, Path()]
    locator = DataLocator(
        path, directories, frame, spec is not None, not carried, verification.basis
    )
    try:
        _Verifier(saved, page, locator, verification).compare_all(spec)
    except MALFORMED_REPORT_ERRORS as error:
        verification.differences.append(f"what it carries is damaged ({quote_text(repr(error))})")
    except SpecError as error:
        verification.differences += locator.changes
        if verification:
            raise
        verification.unchecked.append(f"the results ({error.problems[0].cause})")
    return verification


@dataclass
class _Verifier:
    saved: Any
    page: ReportPage | None
    """None for a JSON result."""
    locator: DataLocator
    verification: Verification

    def compare_all(self, source: api.SpecSource | None) -> None:
        provenance, verification = self.saved["provenance"], self.verification
        entries = {entry["analysis"]: entry for entry in provenance["data"] or ()}
        spec = self._load_spec(source, entries)
        if spec is None:
            return
        if self.page and provenance["data"] is None:
            entries = {name: {"analysis": name, **_OMITTED_ENTRY} for name in spec.parts}
        if entries.keys() != spec.parts.keys():
            verification.differences.append(_SPEC_MISMATCH)
            return
        reductions = self.locator.load_reductions(spec, entries)
        verification.data_read = not self.locator.embedded_entries
        verification.differences += dict.fromkeys(self.locator.changes)
        try:
            result = api.evaluate_spec(spec, reductions)
            version = self._compare_results(result, entries)
        except SpecError as error:
            verification.differences += _format_failures(error)
            return
        if self.page and verification:
            self._compare_page(self.page, result, spec, version)

    def _load_spec(
        self, source: api.SpecSource | None, entries: Mapping[str | None, Any]
    ) -> specs.Spec | None:
        """Return None, with the differences recorded, if the embedded spec is invalid."""
        provenance, locator = self.saved["provenance"], self.locator
        registry = Registry.load_installed()
        kinds = {entry["source"].get("kind") for entry in entries.values()}
        has_frame = not kinds.isdisjoint(DATAFRAME_KINDS) if entries else locator.frame is not None
        text = provenance["spec"]
        if source is not None:
            spec = specs.load_spec(source, registry, has_frame)
            is_omitted = self.page and text is None
            if not is_omitted and not _is_same_spec(text, spec.text):
                self.verification.differences.append(_SPEC_MISMATCH)
            return spec
        if text is None:
            cause = "this report does not embed its spec, because its page does not show it in full"
            fix = f"Give the spec with --spec. {EMBED_HINT}"
            raise build_file_error(locator.report, cause, fix)
        name = f"the spec in {locator.report.name}"
        try:
            return specs.load_text(
                text, registry, name=name, directory=locator.directories[0], has_frame=has_frame
            )
        except SpecError as error:
            plugin_names = list_plugin_names(provenance["versions"])
            if files := [quote_text(name) for name in plugin_names if name.endswith(".py")]:
                cause = f"this report was made with the plugin {', '.join(files)}"
                hint = Diagnostic(cause, "If you trust that code, load it with --plugin FILE.py.")
                raise SpecError(*error.problems, hint) from None
            if plugin_names:
                raise  # One of them may not be installed.
            self.verification.differences += _format_failures(error)
            return None

    def _compare_results(
        self, result: Result, entries: Mapping[str | None, Any]
    ) -> VersionExemptions | None:
        """Return the version that saved the report, or None if it is the running version."""
        verification, is_complete = self.verification, self.page is None
        saved_versions = self.saved["provenance"]["versions"]
        provenance = result.tree["provenance"]
        number = saved_versions["priorly"]
        version = None if number == provenance["versions"]["priorly"] else VersionExemptions(number)
        verification.basis += _describe_version_changes(saved_versions, provenance["versions"])
        for entry in to_json_value(provenance["data"]):
            saved_entry = entries[entry["analysis"]]
            lines = result_diff.diff_data_entries(saved_entry, entry, is_complete, version)
            verification.differences += lines
            if entry["source"].get("sha256") and "sha256" not in saved_entry["source"]:
                verification.unchecked.append(_NO_HASH)
        # Analyses that share a source report the same things.
        verification.differences = list(dict.fromkeys(verification.differences))
        verification.unchecked = list(dict.fromkeys(verification.unchecked))
        verification.differences += result_diff.diff_results(
            self.saved, result.tree, is_complete, version
        )
        if version and version.exemptions:
            keys = ", ".join(version.exemptions)
            verification.unchecked.append(f"{keys} (saved by priorly {number})")
        return version

    def _compare_page(
        self, page: ReportPage, result: Result, spec: specs.Spec, version: VersionExemptions | None
    ) -> None:
        entries = self.locator.embedded_entries
        has_template = page.format in get_template_formats(spec)
        omitted = [kind for kind in SUBANALYSIS_COLUMNS if any(x[kind] is None for x in entries)]
        if omitted:
            reason = f"the {' and '.join(omitted)} can be recomputed only from the data"
        elif any(entry.get("slimmed") for entry in entries):
            reason = "the checks of so many groups can be recomputed only from the data"
        elif has_template and not self.locator.is_trusted:
            reason = "a report alone runs no template; give --spec"
        else:
            # The built-in page changes with each version, but a user's template may not.
            if has_template or version is None:
                edits = list(page.compare_with_rendering(result))
                if version is None or not edits:
                    self.verification.differences += edits
                    return
            assert version is not None
            reason = f"only priorly {version.number} renders it the same"
        if self.saved.keys() == {"provenance"}:
            cause = f"this report embeds no results, and its text cannot be checked: {reason}"
            fix = "Verify the JSON result, or run the spec again."
            raise build_file_error(page.path, cause, fix)
        self.verification.unchecked.append(f"the page's text, except by its own hash ({reason})")


def _is_same_spec(saved_text: str, text: str) -> bool:
    try:
        return mask_spec(saved_text).splitlines() == mask_spec(text).splitlines()
    except YAMLError:
        return False


def _format_failures(error: SpecError) -> list[str]:
    return [f"it can no longer be computed: {diagnostic.cause}" for diagnostic in error.problems]


def _read_report(path: Path, verification: Verification) -> tuple[Any, ReportPage | None]:
    """Return the saved result and its page (None for JSON), after checking the page's hashes."""
    if not path.is_file():
        fix = "Give an HTML, Markdown or JSON report."
        raise build_file_error(path, "there is no such file", fix)
    content = path.read_bytes()
    try:
        document, embedded = manifest.extract_manifest(content)
        if embedded is None or content.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
            return _parse_json_report(path, content), None
        _check_format(path, embedded, manifest.FORMAT)
        page = ReportPage(path, document, embedded)
        verification.differences += page.compare_with_hashes()
        if missing_count := page.count_missing_charts():
            verification.unchecked.append(f"{missing_count} of its charts (not beside it)")
        return embedded["result"], page
    except MALFORMED_REPORT_ERRORS as error:
        verification.differences.append(f"the record at its end is damaged: {error}")
        return None, None


def _parse_json_report(path: Path, content: bytes) -> Any:
    try:
        saved = json.loads(content)
    except ValueError, RecursionError:
        saved = None
    if not isinstance(saved, dict) or "provenance" not in saved:
        cause = "this is not a whole priorly report: it carries no record to check it by"
        fix = "Give the HTML, Markdown or JSON file as priorly wrote it. Tables carry no record."
        raise build_file_error(path, cause, fix)
    _check_format(path, saved, 1)
    return saved


def _check_format(path: Path, saved: Mapping[str, Any], max_format: int) -> None:
    if isinstance(saved.get("format"), int) and saved["format"] > max_format:
        raise build_file_error(
            path, "a later version of priorly wrote this", "Upgrade priorly to check it."
        )


def _describe_version_changes(saved: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    changed = [
        f"{name} {saved[name]} (now {current[name]})"
        for name in current
        if saved.get(name, current[name]) != current[name]
    ]
    return [f"It was made with {', '.join(changed)}."] if changed else []
