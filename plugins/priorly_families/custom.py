"""A user-defined density, whose statistics, natural prior and Jeffreys prior are derived."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from priorly.distributions import Distribution
from priorly.expressions.nodes import ExpressionError
from priorly.family import (
    FLAG,
    REAL,
    Array,
    Density,
    Domain,
    Family,
    Form,
    Known,
    PriorFamily,
    Statistics,
    Sums,
    only_one,
)
from priorly.numerics.extended_float import ExtendedFloat
lazy from priorly.symbolic.custom_density import CustomDensity

INTERVAL = Domain("two numbers, the lower first", kind="interval")


@dataclass(frozen=True, kw_only=True)
class CustomNaturalPrior(PriorFamily):
    model: Any

    def serialize_distribution(self, distribution: Any) -> dict[str, Any] | None:
        parameters = self.model.get_size_and_total(distribution)
        return parameters and {"family": self.name, "size": parameters[0], "total": parameters[1]}


class Custom(Family):
    name = "custom"
    about = "Any one-parameter exponential family, from its density alone."
    known = {
        "density": Known(Domain("a formula", kind="expression"), "in `x` and `theta`"),
        "support": Known(INTERVAL, "the values that `x` takes"),
        "domain": Known(INTERVAL, "the values that `theta` takes"),
        "discrete": Known(FLAG, "`x` is a whole number", required=False, default=False),
    }
    # `__init__` specializes these three attributes to the density.
    inferred = {"theta": REAL}
    forms = (Form({"values": REAL}, (Sums(total="values", n="1"),)),)
    prior = PriorFamily(
        "natural",
        Distribution,
        {"size": REAL, "total": REAL},
        REAL,
        r"\mathrm{Natural}",
        r"A(<x>)^{<size>} \exp(<total> \, B(<x>))",
    )
    symbols = {"theta": r"\theta"}
    update_latex = {"size": "<prior.size> + <n>", "total": "<prior.total> + <total>"}
    example = {
        "likelihood": {
            "family": "custom",
            "density": "theta**2 / (1 + theta) * (1 + x) * exp(-theta * x)",
            "support": [0, inf],
            "domain": [0, inf],
        },
        "prior": {"family": "natural", "size": 1, "total": 2},
        "data": {"values": [0.8, 2.6, 1.9, 4.3, 0.4]},
        "questions": {"mean_wait": "expected", "long_wait": "P(next > 5)"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        density, support, domain, discrete = (self.values[key] for key in self.known)
        try:
            self.custom_density = CustomDensity(density.tree, support, domain, discrete)
        except ExpressionError as error:
            raise density.location.with_span(error.span).build_error(
                error.cause, error.fix
            ) from None
        except ValueError as error:
            raise density.location.build_error(*error.args) from None
        self.model = model = self.custom_density.model
        t, log_psi = self.custom_density.format_row_formulas("values")
        self.forms = (
            Form(
                {"values": self.custom_density.support}, (Sums(total=t, n="1", log_base=log_psi),)
            ),
        )
        self.inferred = {"theta": self.custom_density.domain}
        self.density = Density(density.text, (repr(support[0]), repr(support[1])), discrete)
        self.model_latex = self.custom_density.latex()
        overrides: dict[str, Any] = {
            "distribution": model.build_prior,
            "support": self.custom_density.domain,
        }
        self.prior = CustomNaturalPrior(**vars(Custom.prior) | overrides, model=model)

    @cached_property
    def expected(self) -> str | None:  # type: ignore[override]
        return self.custom_density.expected()

    @cached_property
    def mean_function(self) -> Any:
        return self.custom_density.expected_curve()

    def update(self, belief: Distribution, data: Statistics) -> Distribution:
        return self.model.update(belief, data.n, data.total)

    def log_likelihood(self, data: Statistics, theta: Array) -> Array:
        return self.model.log_kernel(ExtendedFloat(theta), data.n, data.total)

    def lost_to_rounding(self, belief: Distribution) -> Array:
        return self.model.bound_rounding_error(belief)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return {"theta": self.model.find_mode(data.n, data.total)}

    def outcome(self, size: Array, theta: Array) -> Distribution:
        only_one(size)
        return self.custom_density.outcome(theta)

    def predictive(self, belief: Distribution, size: Array) -> Distribution:
        only_one(size)
        return self.custom_density.predictive(belief)

    def named_priors(self) -> Mapping[str, Distribution]:
        model, domain = self.model, self.custom_density.domain
        factories: dict[str, Callable[[], Distribution]] = {
            "uniform": lambda: model.build_prior(0, 0),
            "jeffreys": model.build_jeffreys_prior,
            "reference": model.build_jeffreys_prior,
        }
        if domain.low >= 0:
            factories["scale_invariant"] = model.build_reciprocal_prior
        if (domain.low, domain.high) == (0, 1):
            factories["haldane"] = lambda: model.build_reciprocal_prior(both_bounds=True)
        return _LazyPriors(factories)

    def remedy(self, posterior: Distribution) -> str:
        return "more observations, not all at an end of the support"


class _LazyPriors(Mapping[str, Distribution]):
    """A mapping that builds each prior on access, since normalizing one can need quadrature."""

    def __init__(self, factories: Mapping[str, Callable[[], Distribution]]):
        self._factories = factories

    def __getitem__(self, name: str) -> Distribution:
        return self._factories[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._factories

    def __iter__(self) -> Iterator[str]:
        return iter(self._factories)

    def __len__(self) -> int:
        return len(self._factories)
