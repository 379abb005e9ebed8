"""The base of count families, which accept non-integer data with `fractional: true`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from priorly.family import FLAG, NONNEGATIVE, PROBABILITY, Domain, Family, Form, Known, Undeclared

FRACTIONAL = Known(FLAG, "allow counts that are not whole, such as audit taints", False, False)


class Counts(Family):
    known: ClassVar[Mapping[str, Known]] = {"fractional": FRACTIONAL}

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        if self.values["fractional"]:
            self.experiments = ()
            self.forms = [_to_fractional_form(form) for form in self.forms]

    def simulation_dimension(self, size: int) -> int:
        if self.values["fractional"]:
            raise Undeclared(
                "sampling distribution for fractional counts",
                "Plan in a separate spec, with whole counts and without `fractional: true`.",
            )
        return super().simulation_dimension(size)


def _to_fractional_form(form: Form) -> Form:
    fields = {name: _to_fractional_domain(domain) for name, domain in form.fields.items()}
    return replace(form, fields=fields)


def _to_fractional_domain(domain: Domain) -> Domain:
    if domain.kind == "binary":
        return PROBABILITY
    return replace(NONNEGATIVE, shape=domain.shape) if domain.is_integer else domain
