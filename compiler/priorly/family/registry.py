"""The registry of installed families and priors. A failing plugin is skipped and recorded."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from hashlib import sha256

import pluggy

from priorly.errors import Diagnostic, SpecError, suggest_choices
from priorly.family import hooks
from priorly.family.base import Family, Known
from priorly.family.domains import Domain
from priorly.family.priors import PriorFamily
from priorly.family.statistics import Form
from priorly.family.tracebacks import find_plugin_line

BUILT_IN_MODULE = "priorly_families"
NAMED_PRIORS = ("uniform", "flat", "jeffreys", "reference", "haldane", "scale_invariant")
POOLED_PRIORS = ("empirical_bayes", "hierarchical")
COMPOSED_PRIORS = ("point", "discrete", "mixture", "natural")
RESERVED_PRIORS = (*NAMED_PRIORS, *POOLED_PRIORS, *COMPOSED_PRIORS)
"""Priors that the compiler builds for any likelihood, and no plugin declares."""


@dataclass(frozen=True)
class Plugin:
    name: str
    """The name of the distribution package, or of the file without its directory."""
    version: str = ""
    """For a file, a hash of its contents."""
    is_file: bool = False


@dataclass(frozen=True)
class PluginFailure:
    plugin: Plugin
    cause: str

    def __str__(self) -> str:
        return f"the plugin `{self.plugin.name}` {self.cause}"


class Registry:
    """Families and priors by name. `families` maps each name and alias to its variants."""

    def __init__(self, *modules: Any):
        """Register only the plugin `modules`. On a name conflict, the first registration wins."""
        self.families: dict[str, list[type[Family]]] = {}
        self.priors: dict[str, PriorFamily] = {}
        self.failures: list[PluginFailure] = []
        self._origins: dict[int, Plugin] = {}
        for module in modules:
            plugin = Plugin(getattr(module, "__name__", type(module).__name__))
            self._register_plugin(plugin, module)

    @classmethod
    @cache
    def load_installed(cls) -> Registry:
        """Load the plugins from entry points, the built-in one first. The result is cached."""
        registry = cls()
        installed = entry_points(group=hooks.PROJECT_NAME)
        for entry in sorted(installed, key=lambda e: (e.module != BUILT_IN_MODULE, e.name)):
            package = entry.dist
            plugin = Plugin(package.name, package.version) if package else Plugin(entry.name)
            registry._load_plugin(plugin, entry.load)
        return registry

    def load_file(self, path: Path) -> None:
        """Execute the Python file `path` and register it as a plugin, or raise SpecError.

        Only the command line may supply `path`: a spec or a report must never run code.
        """
        source = path.read_bytes()
        digest = sha256(source).hexdigest()[:12]
        plugin = Plugin(path.name, f"0+sha256.{digest}", is_file=True)
        if plugin in self._origins.values():
            return
        module = ModuleType(f"priorly_plugin_{digest}")
        module.__file__ = str(path)

        def execute_module() -> ModuleType:
            sys.modules[module.__name__] = module  # `dataclass` looks the module up by name.
            exec(compile(source, path, "exec"), vars(module))
            return module

        failure_count = len(self.failures)
        self._load_plugin(plugin, execute_module)
        if new_failures := self.failures[failure_count:]:
            raise SpecError(*(Diagnostic(str(failure)) for failure in new_failures))
        if plugin not in self._origins.values():
            fix = "Define `priorly_families()` or `priorly_priors()`, decorated with `@hookimpl`."
            raise SpecError(Diagnostic(f"the plugin `{path.name}` registers nothing", fix))

    def get_plugin(self, declaration: type[Family] | PriorFamily) -> Plugin:
        """Return the plugin that registered `declaration`."""
        return self._origins[id(declaration)]

    def collect_versions(self, families: Iterable[Family], spec_text: str) -> dict[str, str]:
        """Return the versions, by name, of the plugins of `families` and of the plugin files that
        declare a prior whose name is a word in `spec_text`."""
        plugins = {self.get_plugin(type(family)) for family in families}
        for name, prior in self.priors.items():
            plugin = self.get_plugin(prior)
            if plugin.is_file and re.search(rf"\b{re.escape(name)}\b", spec_text):
                plugins.add(plugin)
        return {p.name: p.version for p in plugins if p.name != hooks.PROJECT_NAME}

    def select_family(self, name: str, known_keys: Collection[str]) -> type[Family]:
        """Return the variant of the family `name` that accepts exactly `known_keys`.

        Raises ValueError(cause, fix) if there is none.
        """
        if name not in self.families:
            raise ValueError(
                f"there is no likelihood `{name}`", self.suggest_fix(name, self.families)
            )
        variants = self.families[name]
        matches = [variant for variant in variants if _accepts_keys(variant, known_keys)]
        if matches:
            return matches[0]
        key_list = " and ".join(f"`{key}`" for key in known_keys)
        cause = (
            f"cannot take {key_list} alone" if len(known_keys) == 1 else f"cannot take {key_list}"
        )
        choices = "; or ".join(dict.fromkeys(map(_format_required_keys, variants)))
        raise ValueError(
            f"the `{name}` likelihood {cause if known_keys else 'needs a known value'}",
            f"Beside `family`, give {choices}.",
        )

    def suggest_fix(self, name: str, choices: Iterable[str]) -> str:
        """Suggest `choices` for an unknown `name`, and list the plugins that failed to load."""
        notes = (f"Note that {failure}." for failure in self.failures)
        return "\n".join([suggest_choices(name, sorted(choices), max_choices=60), *notes])

    @contextmanager
    def _record_errors(self, plugin: Plugin, description: str) -> Iterator[None]:
        """Record an exception in the block as a failure of `plugin`, with its file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            message = error.msg if isinstance(error, SyntaxError) else error
            cause = f"{description} ({type(error).__name__}: {message})"
            if location := find_plugin_line(error):
                cause += f" at {location[0]}:{location[1]}"
            self.failures.append(PluginFailure(plugin, cause))

    def _load_plugin(self, plugin: Plugin, import_module: Callable[[], Any]) -> None:
        with self._record_errors(plugin, "cannot be imported"):
            self._register_plugin(plugin, import_module())

    def _register_plugin(self, plugin: Plugin, module: Any) -> None:
        with self._record_errors(plugin, "failed to declare its families"):
            manager = pluggy.PluginManager(hooks.PROJECT_NAME)
            manager.add_hookspecs(hooks)
            manager.register(module, plugin.name)
            manager.check_pending()
            for priors in manager.hook.priorly_priors():
                for prior in priors:
                    self._add_prior(plugin, prior)
            for families in manager.hook.priorly_families():
                for family in families:
                    self._add_family(plugin, family)

    def _add_prior(self, plugin: Plugin, prior: PriorFamily) -> bool:
        """Register `prior`, or record a name conflict and return False."""
        if not isinstance(prior, PriorFamily):
            raise TypeError(f"{prior!r} is not a PriorFamily")
        _require_instances(Domain, prior.parameters.values(), f"the `parameters` of `{prior.name}`")
        existing = self.priors.get(prior.name)
        if existing is prior:
            return True
        if existing or prior.name in RESERVED_PRIORS:
            self._record_name_conflict(plugin, "prior", prior.name, existing)
            return False
        self.priors[prior.name] = prior
        self._origins[id(prior)] = plugin
        return True

    def _add_family(self, plugin: Plugin, family: type[Family]) -> None:
        if not (isinstance(family, type) and issubclass(family, Family)):
            raise TypeError(f"{family!r} is not a subclass of Family")
        # The schema is built from every family, so reject a malformed one here.
        _require_instances(Form, family.forms, f"the class-level `forms` of `{family.name}`")
        _require_instances(Known, family.known.values(), f"the `known` of `{family.name}`")
        domains = [known.domain for known in family.known.values()]
        _require_instances(Domain, domains, f"the domains in `known` of `{family.name}`")
        names = (family.name, *family.aliases)
        for name in names:
            for existing in self.families.get(name, ()):
                if self.get_plugin(existing) != plugin or existing.known == family.known:
                    self._record_name_conflict(plugin, "likelihood", name, existing)
                    return
        if self._needs_registration(family.prior) and not self._add_prior(plugin, family.prior):
            return
        for name in names:
            self.families.setdefault(name, []).append(family)
        self._origins[id(family)] = plugin

    def _needs_registration(self, prior: Any) -> bool:
        """Test whether specs cannot yet give the parameters of a family's conjugate `prior`.

        A spec is validated against the registered prior of that name, so a second prior may share
        the name only if it has the same parameters.
        """
        if not isinstance(prior, PriorFamily) or prior.name == "natural":
            return False
        existing = self.priors.get(prior.name)
        return existing is None or existing.parameters != prior.parameters

    def _record_name_conflict(
        self, plugin: Plugin, kind: str, name: str, existing: type[Family] | PriorFamily | None
    ) -> None:
        """Record that `name` belongs to `existing`, or is reserved if `existing` is None."""
        owner = self.get_plugin(existing).name if existing else hooks.PROJECT_NAME
        cause = f"declares the {kind} `{name}`, which `{owner}` already has; it needs another name"
        self.failures.append(PluginFailure(plugin, cause))


def _require_instances(expected_type: type, items: Any, description: str) -> None:
    if not isinstance(items, Collection) or not all(
        isinstance(item, expected_type) for item in items
    ):
        raise TypeError(f"each of {description} must be a {expected_type.__name__}")


def _get_key_alternatives(family: type[Family]) -> Mapping[str, list[str]]:
    """Map each primary known key to itself and the keys that may replace it."""
    choices = {key: [key] for key, known in family.known.items() if not known.instead_of}
    for key, known in family.known.items():
        if known.instead_of:
            choices[known.instead_of].append(key)
    return choices


def _accepts_keys(family: type[Family], keys: Collection[str]) -> bool:
    for primary_key, alternatives in _get_key_alternatives(family).items():
        given_count = sum(key in keys for key in alternatives)
        if given_count > 1 or (given_count == 0 and family.known[primary_key].required):
            return False
    return all(key in family.known for key in keys)


def _format_required_keys(family: type[Family]) -> str:
    required = [
        " or ".join(f"`{key}`" for key in alternatives)
        for primary_key, alternatives in _get_key_alternatives(family).items()
        if family.known[primary_key].required
    ]
    return " and ".join(required) or "nothing"
