"""The terminal summary."""

import priorly
from priorly.report.terminal import format_summary


def test_summary_lists_estimates_of_groups_with_many_parameters():
    counts = {"a": [9, 19, 29, 39], "b": [39, 29, 19, 9]}
    groups = {
        label: {"counts": dict(zip("wxyz", values, strict=True))}
        for label, values in counts.items()
    }
    spec = {"likelihood": "multinomial", "prior": "uniform", "data": {"groups": groups}}

    rows = [line.split() for line in format_summary(priorly.run(spec)).splitlines()]

    actual = [(row[0], float(row[-4])) for row in rows if row[:1] in (["a:"], ["b:"])]
    # The posterior means are (count + 1) / 100.
    expected = [(f"{g}:", (counts[g][k] + 1) / 100) for k in range(4) for g in counts]
    assert actual == expected
