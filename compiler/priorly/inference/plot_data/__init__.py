"""Compute the plot data that a report needs in addition to the JSON result."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from priorly.inference.pipeline import Run
from priorly.inference.plot_data.curves import plot_derived_quantity
from priorly.inference.plot_data.distributions import build_distribution_plots
from priorly.inference.plot_data.group_selection import rank_groups
from priorly.result.plot_data import AnalysisPlotData, GroupRanking, Plot, PlotData
from priorly.spec.model import ReportSpec
lazy from priorly.inference.tipping_points import search_tipping_points


def build_plot_data(run: Run) -> PlotData:
    return _build_run_plot_data(run, run.spec.report, None)


def _build_run_plot_data(
    run: Run, report: ReportSpec, parent: tuple[Sequence[str], GroupRanking] | None
) -> PlotData:
    """An analysis with the same groups as its `parent` reuses the parent's ranking."""
    fit = max(run.fits.values(), key=lambda candidate: len(candidate.groups))
    groups = run.analysis.comparison.groups if run.analysis.comparison else fit.groups
    if parent and parent[1].column and list(parent[0]) == list(groups):
        ranking = parent[1]
    else:
        ranking = rank_groups(run.tree, groups, () if run.analyses else fit.family.keys, report)

    def is_discrete(name: str) -> bool:
        quantity = run.quantities.get(name)
        return quantity is not None and quantity.discrete

    def plot_quantity(name: str, quantiles: Sequence[float]) -> Plot | None:
        quantity = run.quantities.get(name)
        if quantity is None or quantity.size > 1:
            return None
        return plot_derived_quantity(quantity, quantiles)

    return PlotData(
        run.spec,
        groups,
        ranking,
        None if run.analyses else _build_analysis_plot_data(run, ranking),
        {
            name: _build_run_plot_data(analysis_run, report, (groups, ranking))
            for name, analysis_run in run.analyses.items()
        },
        is_discrete,
        cache(plot_quantity),
        cache(lambda node: run.evaluate_query(node, run.spec.location)),
        cache(lambda: search_tipping_points(run.spec, run.fits, run.tree)),
        lambda: run.design_curves or (None, None),
    )


def _build_analysis_plot_data(run: Run, ranking: GroupRanking) -> AnalysisPlotData:
    fit = run.fits[None]

    def is_discrete(key: Any) -> bool:
        posterior = fit.posterior.take(np.array(ranking.displayed[:1]))
        return bool(posterior.proper.all()) and posterior.marginal(key).discrete

    return AnalysisPlotData(
        fit.family,
        fit.data,
        fit.rows_skipped,
        fit.pooled,
        fit.notes,
        run.reductions[None].notes,
        cache(is_discrete),
        cache(lambda: build_distribution_plots(run.spec, fit, ranking.displayed)),
    )
