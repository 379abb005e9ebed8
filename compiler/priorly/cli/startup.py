"""Import deferral for CLI startup. It patches `sys.modules`, so the library must not use it."""

import sys
from importlib.machinery import PathFinder
from importlib.util import LazyLoader, find_spec, module_from_spec

lazy import numpy

_UNUSED_NUMPY_MODULES = ("f2py", "testing", "random")
_LAPACK_MODULE = "scipy.linalg.cython_lapack"


def defer_unused_imports() -> None:
    """Keep `import scipy.special` from loading the packages that it does not call."""
    _defer_numpy_modules()
    _load_lapack_extension()


def _defer_numpy_modules() -> None:
    """SciPy's `from numpy import *` would load these, which takes an eighth of an ordinary run."""
    for name in _UNUSED_NUMPY_MODULES:
        if name not in vars(numpy):
            spec = find_spec(f"numpy.{name}")
            assert spec is not None and spec.loader is not None
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


def _load_lapack_extension() -> None:
    """`scipy.special` links to this one extension, and would run all of `scipy.linalg` for it."""
    package = find_spec("scipy.linalg")
    spec = package and PathFinder.find_spec(_LAPACK_MODULE, package.submodule_search_locations)
    if spec and spec.loader and spec.name not in sys.modules:
        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
