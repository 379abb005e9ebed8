"""Locates an exception in a plugin's source, for error messages."""

import sys
from pathlib import Path
lazy from traceback import walk_tb

_HOST_PACKAGES = {"priorly", "priorly_families", "pluggy", "numpy", "scipy"}


def find_plugin_line(error: BaseException) -> tuple[Path, int] | None:
    """Return the file and line at which a plugin raised `error`, or called the library that did.

    The plugin is the outermost package in the traceback that is neither in the standard library nor
    one of `_HOST_PACKAGES`. The result is None if there is no such package.
    """
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Path(error.filename), error.lineno
    plugin_package, location = None, None
    for frame, line in walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in _HOST_PACKAGES or package in sys.stdlib_module_names:
            continue
        plugin_package = plugin_package or package
        if package == plugin_package and frame.f_code.co_filename.endswith(".py"):
            location = Path(frame.f_code.co_filename), line
    return location
