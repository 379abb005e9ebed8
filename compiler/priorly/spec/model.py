"""A validated spec. Numbers are floats, labels are text as typed, and expressions are parsed.

Every part keeps its `location`, so that later stages can report errors at their source.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from priorly.errors import SourceLocation
from priorly.expressions.nodes import Node


@dataclass(frozen=True)
class Expression:
    text: str
    tree: Node
    location: SourceLocation


@dataclass(frozen=True)
class LikelihoodSpec:
    family: str
    known: Mapping[str, Any]
    location: SourceLocation


@dataclass(frozen=True)
class PriorSpec:
    family: str
    """A prior family or a named prior (`flat` is read as `uniform`). Empty if `groups` is set."""
    location: SourceLocation
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The family's parameters, or constraints: `mean`, `sd`, `size`, `quantiles` (float: float).

    A discrete prior's `values` are a list, even where the spec gives a grid.
    """
    of: Expression | None = None
    lower: float | None = None
    upper: float | None = None
    why: str | None = None
    weight: float | None = None
    components: Mapping[str, PriorSpec] = field(default_factory=dict)
    hyperpriors: Mapping[str, PriorSpec] = field(default_factory=dict)
    groups: Mapping[str, PriorSpec] = field(default_factory=dict)


@dataclass(frozen=True)
class Condition:
    """Either `values`, as typed, or bounds (`min`, `max`, `above`, `below`): numbers or dates."""

    location: SourceLocation
    values: tuple[str, ...] = ()
    bounds: Mapping[str, float | str] = field(default_factory=dict)
    negated: bool = False


@dataclass(frozen=True)
class FieldSpec:
    """What a spec gives for one of the family's data fields.

    With a source: a column's name, a list of names, or label: name. Written in the spec: a cell, a
    list of cells, or label: either. A cell is a float, None for a blank, or else the text as
    typed; a label field's cells are always text.
    """

    value: Any
    location: SourceLocation


@dataclass(frozen=True)
class DataSpec:
    location: SourceLocation
    key_locations: Mapping[str, SourceLocation] = field(default_factory=dict)
    """The location of each key, which for an inherited key is not under `location`."""
    fields: Mapping[str, FieldSpec] = field(default_factory=dict)
    groups: Mapping[str, DataSpec] = field(default_factory=dict)
    file: str | None = None
    """As typed, relative to `Spec.directory`."""
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool = True
    summary_rows: bool = True
    """False states that no row is a total or another summary of the rest."""
    database: str | None = None
    database_env: str | None = None
    table: str | None = None
    query: str | None = None
    by: tuple[str, ...] = ()
    where: Mapping[str, Condition] = field(default_factory=dict)
    success: Condition | None = None
    missing: Literal["skip", "zero"] | None = None
    ignore_case: bool | None = None
    segments: str | None = None
    over: str | None = None
    order: tuple[str, ...] = ()
    """The steps of `over`, first to last. Empty if their order is to be inferred."""


@dataclass(frozen=True)
class CompareSpec:
    location: SourceLocation
    baseline: str | None = None
    better: Literal["higher", "lower"] = "higher"
    of: Expression | None = None
    split: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_split_only(self) -> bool:
        return bool(self.split) and self.of is None and self.baseline is None


type Size = float | Mapping[str, float]
"""One number for every group, or group: number."""
type Truth = float | Literal["prior", "posterior"] | PriorSpec | Mapping[str, Any]
"""A mapping gives several parameters' true values by name."""


@dataclass(frozen=True)
class Scenario:
    location: SourceLocation
    truth: Truth | None = None
    groups: Mapping[str, Truth] = field(default_factory=dict)


@dataclass(frozen=True)
class FindSize:
    location: SourceLocation
    verdict: str
    scenario: str | None = None
    at_least: float | None = None
    given: Mapping[str, float] = field(default_factory=dict)
    max: float = 1000
    ratio: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class DesignSpec:
    location: SourceLocation
    size: Size | None = None
    find_size: FindSize | None = None
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    looks: tuple[Size, ...] = ()
    stop_on: tuple[str, ...] | None = None
    until: str | None = None

    @property
    def continues_from_data(self) -> bool:
        """Whether any scenario draws its true values from the posterior."""
        return any("posterior" in (s.truth, *s.groups.values()) for s in self.scenarios.values())


@dataclass(frozen=True)
class ReportSpec:
    location: SourceLocation
    top: int | None = None
    sort: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    percent: bool = False
    digits: int | None = None
    template: str | None = None
    embed_statistics: str = "shown"


@dataclass(frozen=True)
class Spec:
    """With `analyses`, the top level has no likelihood, prior or data: the analyses do."""

    location: SourceLocation
    directory: Path
    report: ReportSpec
    name: str | None = None
    """The spec file's name, without its directory."""
    write_text: Callable[[], str] = field(default=str, repr=False)
    title: str | None = None
    description: str | None = None
    level: float = 0.95
    likelihood: LikelihoodSpec | None = None
    prior: PriorSpec | None = None
    data: DataSpec | None = None
    questions: Mapping[str, Expression] = field(default_factory=dict)
    compare: CompareSpec | None = None
    decision: Mapping[str, Expression] = field(default_factory=dict)
    warn_checks: frozenset[str] = frozenset()
    """The checks that `checks` sets to `warn`, at this level or the top one."""
    sensitivity: Mapping[str, PriorSpec] = field(default_factory=dict)
    design: DesignSpec | None = None
    analyses: Mapping[str, Spec] = field(default_factory=dict)

    @property
    def parts(self) -> dict[str | None, Spec]:
        """The specs that have a likelihood: the analyses by name, or else `{None: self}`."""
        return dict(self.analyses.items()) if self.analyses else {None: self}

    @property
    def text(self) -> str:
        """The whole spec as YAML: the file's own text, if there is a file."""
        return self.write_text()
