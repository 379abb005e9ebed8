"""Compare a saved result with its recomputation."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from priorly.family.statistics import INTERNAL_STATISTICS
from priorly.numerics.arrays import iter_chunks
from priorly.result.json_writer import to_json_value
from priorly.result.lazy_columns import GROUP_BATCH_SIZE, PerGroup
from priorly.result.subset import select_matching, take_groups
from priorly.result.table import SUBANALYSIS_COLUMNS
from priorly.verify.text_diff import truncate_text
from priorly.verify.tolerance import CLOSED_FORM_RTOL, Tolerance, is_number, is_unresolved_log10
from priorly.verify.versions import VersionExemptions

_DEFAULT_TOLERANCE = Tolerance()


def diff_results(
    saved: Any, tree: Mapping[str, Any], is_complete: bool, version: VersionExemptions | None = None
) -> Iterator[str]:
    """Yield the differences. Unless `is_complete`, only the keys in `saved` are recomputed.

    `version` is the one that saved the result, or None if that is the running version.
    """
    results = {key: value for key, value in saved.items() if key != "provenance"}
    if not is_complete:
        recomputed = to_json_value(select_matching(tree, [results]))
        yield from _diff_values(results, recomputed, (), version, is_complete)
        return
    parts = {key: tree[key] for key in tree if key != "provenance"}
    if isinstance(parts.get("groups"), PerGroup) and isinstance(results.get("groups"), dict):
        yield from _diff_groups(results.pop("groups"), parts.pop("groups"), version)
    yield from _diff_values(results, to_json_value(parts), (), version)


def _diff_groups(
    saved: dict[str, Any], groups: PerGroup, version: VersionExemptions | None
) -> Iterator[str]:
    """Compare in batches, so that the recomputed groups are never all in memory."""
    indices = range(len(groups.labels))
    for chunk in iter_chunks(len(indices), GROUP_BATCH_SIZE):
        recomputed = to_json_value(take_groups(groups, indices[chunk]))
        saved_batch = {label: saved[label] for label in recomputed if label in saved}
        yield from _diff_values(saved_batch, recomputed, ("groups",), version)
    labels = set(groups.labels)
    yield from (_format_extra(("groups", label)) for label in saved if label not in labels)


def _diff_values(
    saved: Any,
    recomputed: Any,
    path: tuple[str, ...],
    version: VersionExemptions | None,
    is_complete: bool = True,
    tolerance: Tolerance = _DEFAULT_TOLERANCE,
) -> Iterator[str]:
    if saved == recomputed:
        return
    if isinstance(saved, dict) and isinstance(recomputed, dict):
        tolerance = tolerance.adapt_to_entry(saved, recomputed)
        for key in recomputed | saved if is_complete else saved:
            key_path, saved_value, new_value = (*path, key), saved.get(key), recomputed.get(key)
            if key in saved and key in recomputed and saved_value == new_value:
                continue
            if version and version.exempt_wording(key, saved_value, new_value):
                continue
            if key not in recomputed:
                yield _format_extra(key_path)
            elif key not in saved:
                if not (version and version.exempt_missing_key(key_path, new_value)):
                    yield _format_missing(key_path)
            elif key == "error" and is_number(saved_value) and is_number(new_value):
                if not tolerance.is_error_plausible(saved, recomputed):
                    yield _format_changed(key_path, saved_value, new_value)
            elif not (key == "log10" and is_unresolved_log10(saved, recomputed)):
                field_tolerance = tolerance.adapt_to_field(key, recomputed)
                yield from _diff_values(
                    saved_value, new_value, key_path, version, is_complete, field_tolerance
                )
    elif isinstance(saved, list) and isinstance(recomputed, list) and len(saved) == len(recomputed):
        for index, (saved_item, new_item) in enumerate(zip(saved, recomputed, strict=True)):
            item_path = (*path, str(index))
            yield from _diff_values(
                saved_item, new_item, item_path, version, is_complete, tolerance
            )
    elif not tolerance.is_close(saved, recomputed):
        yield _format_changed(path, saved, recomputed)


def diff_data_entries(
    saved: Mapping[str, Any],
    recomputed: Mapping[str, Any],
    is_complete: bool,
    version: VersionExemptions | None,
) -> Iterator[str]:
    """Compare two entries of `provenance.data`. Unless `is_complete`, None marks an omission."""
    old, new = saved["source"], recomputed["source"]
    for key in new | old if is_complete else old:
        if old.get(key) != new.get(key):
            name = new.get("name") or new.get("kind")
            yield (
                f"the data changed: the {key} of {name} was {old.get(key)}, and is {new.get(key)}"
            )
    prefix = () if saved["analysis"] is None else ("analyses", saved["analysis"])
    for key in ("notes", "statistics", *SUBANALYSIS_COLUMNS):
        if saved[key] is None:
            if is_complete:
                yield _format_missing((*prefix, "provenance", key))
        elif key == "notes":
            notes = {key: saved[key]}, {key: recomputed[key]}
            yield from _diff_values(*notes, (*prefix, "provenance"), version)
        elif key == "statistics":
            yield from _diff_statistics(saved[key], recomputed[key], prefix, is_complete)
        else:
            for name in saved[key] | recomputed[key]:
                path = (*prefix, key, name)
                if name in saved[key] and name in recomputed[key]:
                    yield from _diff_statistics(
                        saved[key][name], recomputed[key][name], path, is_complete
                    )
                else:
                    yield (_format_extra if name in saved[key] else _format_missing)(path)


def _diff_statistics(
    saved: Any, recomputed: Any, path: tuple[str, ...], is_complete: bool
) -> Iterator[str]:
    """Unless `is_complete`, a saved internal statistic of 0 may have been pruned."""
    if saved == recomputed:
        return
    old, new = _group_statistics(saved, drop_pruned=not is_complete), _group_statistics(recomputed)
    path = (*path, "statistics")
    if not is_complete:
        yield from (_format_missing((*path, label)) for label in new if label not in old)
    yield from _diff_values(old, new, path, None, is_complete, Tolerance(CLOSED_FORM_RTOL))


def _group_statistics(table: Any, drop_pruned: bool = False) -> dict[str, Any]:
    """Convert a JSON table of statistics from columns to a record for each group."""
    records = {}
    for index, label in enumerate(table["groups"]):
        record = {name: column[index] for name, column in table["columns"].items()}
        if drop_pruned:
            record = {k: v for k, v in record.items() if k not in INTERNAL_STATISTICS or v != 0}
        skipped_count = table["rows_skipped"][index]
        records[label] = record | {"rows_skipped": skipped_count, "labels": table["labels"]}
    return records


def _format_changed(path: tuple[str, ...], saved: Any, recomputed: Any) -> str:
    old, new = (
        truncate_text(json.dumps(value, ensure_ascii=False)) for value in (saved, recomputed)
    )
    return f"{truncate_text('.'.join(path))}: the report has {old}, but it comes to {new}"


def _format_missing(path: tuple[str, ...]) -> str:
    return f"{truncate_text('.'.join(path))}: the report lacks this"


def _format_extra(path: tuple[str, ...]) -> str:
    return (
        f"{truncate_text('.'.join(path))}: the report has this, but the recomputed result does not"
    )
