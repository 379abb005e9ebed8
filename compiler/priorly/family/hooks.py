"""The pluggy hooks through which a package registers families and priors.

The package names a module under the entry-point group `priorly`, and that module marks either or
both of these functions with `hookimpl`.
"""

from collections.abc import Iterable

import pluggy

lazy from priorly.family.base import Family
lazy from priorly.family.priors import PriorFamily

PROJECT_NAME = "priorly"

hookimpl = pluggy.HookimplMarker(PROJECT_NAME)
hookspec = pluggy.HookspecMarker(PROJECT_NAME)


@hookspec
def priorly_families() -> Iterable[type[Family]]:
    """Return the likelihood families that this plugin provides."""
    return ()


@hookspec
def priorly_priors() -> Iterable[PriorFamily]:
    """Return this plugin's prior families. A likelihood's `prior` need not be listed."""
    return ()
