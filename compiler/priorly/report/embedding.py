"""Selects what an HTML or Markdown report embeds: by default, only what its page shows.

| embedded                          | if the page shows                              |
|-----------------------------------|------------------------------------------------|
| sources, hashes, library versions | the provenance section                         |
| the spec's text                   | the provenance section, with the spec in full  |
| an analysis's statistics          | the data section, with every group             |
| a result                          | the spec and all the statistics that it uses   |

No section shows the statistics of segments and history steps. Nothing is embedded as a hash
instead, because a hash of a small secret is reversed by enumeration.
"""

from collections.abc import Callable, Mapping
from typing import Any

from priorly.report.sections.reuse import MAX_LISTING_LENGTH, select_sources
from priorly.report.view_model import View
from priorly.result.subset import select_manifest_sample, select_matching, take_groups
from priorly.result.table import SUBANALYSIS_COLUMNS


def select_embedded(view: View, is_shown: Callable[[str], bool]) -> dict[str, Any]:
    """Return the manifest's `result`. `is_shown` tells whether the page has a named section.

    An omitted spec, list of data entries or table of statistics is None.
    """
    provenance = view.tree["provenance"]
    results = _omit_keys(view.tree, "provenance")
    if view.spec.report.embed_statistics == "all":
        return select_manifest_sample(results) | {"provenance": dict(provenance)}
    shows_provenance = is_shown("provenance")
    # A plan has an empty data section, and its group labels come from the spec.
    shows_data = shows_provenance if view.is_planning else is_shown("data")
    shows_spec = shows_provenance and len(provenance["spec"]) <= MAX_LISTING_LENGTH
    labels = {part.name: part.labels for part in view.analyses}
    sources = select_sources(view) if shows_provenance else {}
    entries = []
    for entry in provenance["data"]:
        name = entry["analysis"]
        entries.append(_select_data(entry, labels[name], sources.get(name, {}), shows_data))
    if shows_spec and all(entry["statistics"] is not None for entry in entries):
        embedded = _omit_keys(results, *SUBANALYSIS_COLUMNS)
        if "analyses" in embedded:
            analyses = embedded["analyses"].items()
            embedded["analyses"] = {
                name: _omit_keys(tree, *SUBANALYSIS_COLUMNS) for name, tree in analyses
            }
    else:
        embedded = _select_shown_groups(view) if shows_spec and shows_data else {}
        if "verdict" in view.decision and is_shown("decision"):
            embedded["decision"] = {"verdict": view.decision["verdict"]}
    versions = provenance["versions"]
    return select_manifest_sample(embedded) | {
        "provenance": {
            "spec": provenance["spec"] if shows_spec else None,
            "versions": versions if shows_provenance else {"priorly": versions["priorly"]},
            "data": entries if shows_provenance or shows_data else None,
        }
    }


def _select_data(
    entry: Mapping[str, Any],
    shown_labels: list[str],
    shown_source: Mapping[str, Any],
    shows_data: bool,
) -> dict[str, Any]:
    labels = entry["statistics"]["groups"]
    shows_all_groups = shows_data and set(shown_labels).issuperset(labels)
    source = shown_source if shown_source.get("name") else {"kind": entry["source"].get("kind")}
    return {
        "analysis": entry["analysis"],
        "source": source,
        "notes": entry["notes"] if shows_data else None,
        "statistics": entry["statistics"] if shows_all_groups else None,
        **{kind: None if entry[kind] else {} for kind in SUBANALYSIS_COLUMNS},
    }


def _select_shown_groups(view: View) -> dict[str, Any]:
    if view.plot_data.analysis is None:
        return {"analyses": {part.name: _select_shown_groups(part) for part in view.analyses}}
    groups = view.tree["groups"]
    shown_labels = set(view.labels)
    groups = take_groups(groups, [i for i, x in enumerate(groups.labels) if x in shown_labels])
    if view.analysis.pooled:  # Each posterior then depends on the hidden groups.
        groups = select_matching(groups, [{label: {"statistics": None} for label in shown_labels}])
    return {"groups": groups}


def _omit_keys(tree: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: tree[key] for key in tree if key not in keys}
