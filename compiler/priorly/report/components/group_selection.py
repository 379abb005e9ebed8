"""Descriptions of which groups a table or chart includes."""

from priorly.report.rich_text import Text, format_text
from priorly.report.view_model import View


def describe_sort_key(view: View) -> Text:
    """Describe the sort key of the shown groups, or return "" if they are unsorted."""
    column, sort = view.plot_data.ranking.column, view.formatter.report.sort
    if column is None:
        return ""
    if column.startswith("answers."):
        return format_text("“{}”", view.formatter.format_title(str(sort)))
    if column.startswith("compare."):
        return "chance to be best"
    family = view.analyses[0].analysis.family
    key = next((key for key in family.keys if key[0] == sort), family.keys[0])
    return format_text("estimated {}", view.analyses[0].formatter.format_parameter(key))


def describe_groups(view: View, shown_count: int) -> Text:
    """Describe the first `shown_count` groups, as in `the top 3 of 4 groups by ...`."""
    group_count, sort_key = len(view.plot_data.groups), describe_sort_key(view)
    if shown_count == group_count:
        return format_text("each group, by {}", sort_key) if sort_key else "each group"
    subset = f"{shown_count:,} of {group_count:,} groups"
    return format_text("the top {} by {}", subset, sort_key) if sort_key else f"the first {subset}"


def format_scope_suffix(view: View) -> Text:
    """Return a caption suffix that describes the shown groups, or "" if all are shown."""
    return [": ", describe_groups(view, len(view.labels))] if view.has_hidden_groups else ""
