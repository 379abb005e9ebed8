"""Plots of one analysis's priors, posteriors and predictions, for the displayed groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Name, walk_tree
from priorly.family.base import Family
from priorly.family.undeclared import Undeclared
from priorly.inference.fitted_model import Fit
from priorly.inference.plot_data.curves import build_plot
from priorly.inference.queries.angles import compute_group_offsets, get_period
from priorly.inference.summary import summarize_distribution
from priorly.model.base import ParameterDistribution
from priorly.model.likelihood import Likelihood
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.result import to_json_value
from priorly.result.lazy_columns import PerGroup
from priorly.result.plot_data import DistributionPlots, Plot, Prediction, PriorDescription, Summary
from priorly.spec.model import PriorSpec, Spec
lazy from priorly.model.elicitation.transforms import TransformedQuantity

MAX_OVERLAID_GROUPS = 6
MAX_PANELS = 4
MAX_KEYS = 12
MAX_PREDICTED_GROUPS = 20
_BINARY_PREDICTION_SIZE = 10


def build_distribution_plots(spec: Spec, fit: Fit, displayed: Sequence[int]) -> DistributionPlots:
    group_indices = {fit.groups[index]: np.array([index]) for index in displayed}
    overlaid = group_indices if len(group_indices) <= MAX_OVERLAID_GROUPS else {}
    keys = fit.family.keys
    marginals = {label: fit.posterior.take(i).marginal(keys[0]) for label, i in overlaid.items()}
    priors = list(_describe_priors(spec, fit, group_indices))
    panels = product(keys, group_indices if len(group_indices) <= MAX_PANELS else ())
    updates = {}
    for key, label in islice(panels, 2 * MAX_PANELS):
        if plot := _plot_update(fit, group_indices[label], key):
            updates[label, key] = plot
    overlay = _plot_groups(marginals, get_period(fit.family, keys[0][0]))
    predicted = dict(islice(group_indices.items(), MAX_PREDICTED_GROUPS))
    predictions = list(_build_predictions(spec, fit, predicted))
    weights = {}
    for label, index in predicted.items():
        if components := fit.prior.take(index).get_components():
            pairs = zip(components, fit.posterior.take(index).get_components(), strict=True)
            weights[label] = {
                before.name: (float(before.log_weight[0]), float(after.log_weight[0]))
                for before, after in pairs
            }
    return DistributionPlots(priors, updates, overlay, predictions, weights)


def _plot_groups(by_group: Mapping[str, Distribution], period: float | None) -> Plot | None:
    """Overlay the groups' distributions; angles are shifted into one `period`."""
    if not period:
        return build_plot(by_group)
    offsets = compute_group_offsets([item.mean().item() for item in by_group.values()], period)
    shifted = map(_shift_distribution, by_group.values(), offsets, strict=True)
    return build_plot(dict(zip(by_group, shifted, strict=True)))


def _shift_distribution(distribution: Distribution, offset: float) -> Any:
    if not offset:
        return distribution
    if isinstance(distribution, distributions.Finite):
        return replace(distribution, values=distribution.values + offset)
    log_weights, parts = zip(*distribution.get_components(), strict=True)
    if len(parts) == 1:
        return distributions.Affine(parts[0], 1.0, offset)
    return distributions.Mixture(
        np.array(log_weights), tuple(_shift_distribution(p, offset) for p in parts)
    )


def _summarize_groups(distribution: Distribution, level: float) -> list[Summary]:
    """Return the mean, median and equal-tailed interval of each group."""
    columns = summarize_distribution(distribution, level)
    labels = [*map(str, range(distribution.size))]
    selected = {name: columns[name] for name in ("mean", "median", "eti")}
    return [*to_json_value(PerGroup(labels, lambda _: selected)).values()]


def _describe_priors(
    spec: Spec, fit: Fit, group_indices: Mapping[str, Array]
) -> Iterator[PriorDescription]:
    assert spec.prior is not None
    group_priors = {
        label: spec.prior.groups[label] for label in group_indices if label in spec.prior.groups
    }
    specs: list[tuple[str | None, PriorSpec]] = [*group_priors.items()] or [(None, spec.prior)]
    for label, prior in specs[:MAX_PREDICTED_GROUPS]:
        group_prior = fit.prior.take(
            next(iter(group_indices.values())) if label is None else group_indices[label]
        )
        if not group_prior.proper.all():
            yield PriorDescription(label, prior, False, {}, {}, None, ())
            continue
        marginals = {key: group_prior.marginal(key) for key in fit.family.keys[:MAX_KEYS]}
        plotted = marginals if len(marginals) == 1 and len(specs) <= 2 else {}
        summaries = {key: _summarize_groups(item, spec.level)[0] for key, item in marginals.items()}
        plots = {key: plot for key in plotted if (plot := build_plot({"prior": plotted[key]}))}
        prediction = _build_prediction([""], group_prior, 1, spec.level, with_plot=False)
        quantiles = list(_compare_elicited_quantiles(prior, fit.family, marginals))
        yield PriorDescription(label, prior, True, summaries, plots, prediction, quantiles)


def _compare_elicited_quantiles(
    prior: PriorSpec, family: Family, marginals: Mapping[Key, Distribution]
) -> Iterator[tuple[float, float, float]]:
    """Yield each elicited quantile's level, specified value and fitted value."""
    if not (quantiles := prior.parameters.get("quantiles")):
        return
    ((key, marginal),) = marginals.items()
    levels = np.array(sorted(quantiles))
    quantile_pairs = marginal.ppf(np.stack([levels, 1 - levels])[..., None])[..., 0]
    if prior.of:
        with np.errstate(all="ignore"):
            quantity = TransformedQuantity(prior.of, family, family.inferred[key[0]])
            quantile_pairs = quantity.from_parameter(quantile_pairs)
    # A decreasing function swaps the upper and lower quantiles.
    fitted = np.where(levels < 0.5, quantile_pairs.min(axis=0), quantile_pairs.max(axis=0))
    for level, value in zip(levels.tolist(), fitted.tolist(), strict=True):
        yield level, quantiles[level], value


def _plot_update(fit: Fit, index: Array, key: Key) -> Plot | None:
    family, data = fit.family, fit.data.take(index)
    prior, posterior = fit.prior.take(index), fit.posterior.take(index).marginal(key)
    is_scalar = len(family.keys) == 1
    secondary = {"prior": prior.marginal(key)} if is_scalar or prior.proper.all() else {}
    if not data.rows.any():
        return build_plot({"posterior": posterior})
    log_kernels: dict[str, Callable[[Array], Array]] = {}
    estimates = []
    if is_scalar:
        likelihood = Likelihood(family, (data,))
        log_kernels["likelihood"] = lambda x: likelihood.log(ExtendedFloat(x[:, None]))[:, 0]
        with suppress(Undeclared), np.errstate(all="ignore"):
            estimates = family.mle(data)[key[0]].tolist()
    return build_plot({"posterior": posterior}, secondary, log_kernels, estimates)


def _get_predictive_marginals(
    distribution: ParameterDistribution, size: float
) -> dict[Key, Distribution]:
    try:
        predictive = distribution.predictive(size)
    except Undeclared:
        return {}
    if isinstance(predictive, Joint):
        return {key: predictive.marginal(key) for key in predictive.keys[:MAX_KEYS]}
    return {("next",): predictive}


def _build_predictions(
    spec: Spec, fit: Fit, group_indices: Mapping[str, Array]
) -> Iterator[Prediction]:
    """Yield predictions of one observation, and of the first total that a question uses."""
    labels = [
        label for label, index in group_indices.items() if fit.posterior.take(index).proper.all()
    ]
    if not labels:
        return
    posterior = fit.posterior.take(np.concatenate([group_indices[label] for label in labels]))
    requested_sizes = [
        float(evaluate_expression(node.size, {}))
        for question in spec.questions.values()
        for node in walk_tree(question.tree)
        if isinstance(node, Name) and node.size is not None
    ]
    if not (single := _build_prediction(labels, posterior, 1, spec.level)):
        return
    yield single
    sizes = [size for size in requested_sizes if size != 1]
    if single.is_binary:  # One binary outcome is uninformative, so a total is predicted as well.
        sizes.append(_BINARY_PREDICTION_SIZE)
    if sizes and (total := _build_prediction(labels, posterior, sizes[0], spec.level)):
        yield total


def _build_prediction(
    labels: Sequence[str],
    parameter_distribution: ParameterDistribution,
    size: float,
    level: float,
    with_plot: bool = True,
) -> Prediction | None:
    """Predict `size` observations, in one batch for each type of distribution."""
    outcomes: dict[int, dict[Key, Distribution]] = {}
    summaries: dict[int, dict[Key, Summary]] = {}
    unpartitioned = [(np.arange(len(labels)), parameter_distribution)]
    for indices, partition in parameter_distribution.get_partitions() or unpartitioned:
        for key, marginal in _get_predictive_marginals(partition, size).items():
            items = _summarize_groups(marginal, level)
            for row, index in enumerate(indices.tolist()):
                outcomes.setdefault(index, {})[key] = marginal.take(np.array([row]))
                summaries.setdefault(index, {})[key] = items[row % len(items)]
    if not outcomes:
        return None
    marginals = [distribution for items in outcomes.values() for distribution in items.values()]
    is_discrete = all(distribution.discrete for distribution in marginals)
    is_binary = is_discrete and size == 1 and all(np.max(m.support()[1]) <= 1 for m in marginals)
    order = sorted(outcomes)
    plotted = {labels[i]: outcomes[i][("next",)] for i in order if ("next",) in outcomes[i]}
    plot = None
    if with_plot and len(plotted) <= MAX_PANELS and not is_binary:
        plot = _plot_groups(plotted, get_period(parameter_distribution.family, "next"))
    return Prediction(size, {labels[i]: summaries[i] for i in order}, plot, is_discrete, is_binary)
