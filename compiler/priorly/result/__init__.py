"""A result and its output formats: JSON, tables and reports."""

from priorly.result.json_writer import to_json_value
from priorly.result.result import Result

__all__ = ["Result", "to_json_value"]
