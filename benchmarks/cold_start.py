"""Cold-start time from a spec to an HTML report with charts."""

import tempfile
from pathlib import Path

from harness import PEER_PYTHON, PRIORLY, BenchmarkResult, time_interleaved

SPECS = Path(__file__).parent.parent / "specs"

# The analysis of specs/teaching/children.yaml, as a user of these libraries would write it: the
# same posteriors and questions (by simulation), and one chart each of the update, the predictive
# and the difference, in one HTML file. With `all`, it draws every chart that priorly's report has.
PEER_SCRIPT = """
import io, sys
import matplotlib
matplotlib.use("svg")
import matplotlib.pyplot as plt
import numpy as np
from conjugate.distributions import Gamma
from conjugate.models import poisson_gamma, poisson_gamma_predictive

prior = Gamma(2, 1)
data = {"no_degree": (217, 111), "degree": (66, 44)}
posteriors = {k: poisson_gamma(x_total=t, n=n, prior=prior) for k, (t, n) in data.items()}
predictives = {k: poisson_gamma_predictive(distribution=p) for k, p in posteriors.items()}
random = np.random.default_rng(1)
rates = [p.dist.rvs(100_000, random_state=random) for p in posteriors.values()]
counts = [p.dist.rvs(100_000, random_state=random) for p in predictives.values()]
page = [f"<p>{np.mean(rates[0] > rates[1])}, {np.mean(counts[0] > counts[1])}</p>"]
page += [f"<p>{k}: {p.dist.mean()}, {p.dist.interval(0.95)}</p>" for k, p in posteriors.items()]

def chart(draw):
    figure, axes = plt.subplots()
    draw(axes)
    text = io.StringIO()
    figure.savefig(text, format="svg")
    page.append(text.getvalue())

chart(lambda axes: [
    d.set_bounds(0, 4).plot_pdf(ax=axes, label=k) for k, d in {"prior": prior, **posteriors}.items()
])
chart(lambda axes: [d.set_bounds(0, 8).plot_pmf(ax=axes, label=k) for k, d in predictives.items()])
chart(lambda axes: axes.hist(rates[0] - rates[1], bins=60))
if "all" in sys.argv:
    chart(lambda axes: prior.set_bounds(0, 9).plot_pdf(ax=axes))
    for posterior in posteriors.values():
        chart(lambda axes: [d.set_bounds(0, 4).plot_pdf(ax=axes) for d in (prior, posterior)])
with open(sys.argv[1], "w") as file:
    file.write("".join(page))
"""


def run_benchmarks() -> list[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        priorly_run, *peer_runs = time_interleaved(
            [PRIORLY, "run", SPECS / "teaching" / "children.yaml", "-o", directory / "ours.html"],
            [PEER_PYTHON, "-c", PEER_SCRIPT, directory / "few.html"],
            [PEER_PYTHON, "-c", PEER_SCRIPT, directory / "all.html", "all"],
            repeats=9,
        )
        chart_count = (directory / "ours.html").read_text(encoding="utf-8").count("<figure>")
        peer_chart_counts = [
            (directory / f"{n}.html").read_text("utf-8").count("<svg") for n in ("few", "all")
        ]
    return [
        BenchmarkResult(
            "Cold process, spec to HTML with charts",
            priorly_run.seconds,
            f"conjugate-models and Matplotlib, {count} charts",
            peer_run.seconds,
            min_speedup=2,
            target_speedup=3,
            note=f"priorly draws {chart_count} charts",
        )
        for count, peer_run in zip(peer_chart_counts, peer_runs, strict=True)
    ]
