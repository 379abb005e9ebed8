"""Resolution of a spec and the installed families into a likelihood and compatible priors."""

from priorly.model.resolution import Model, resolve_model

__all__ = ["Model", "resolve_model"]
