"""Selects the family's `Form` that matches the data fields of a spec."""

from collections.abc import Sequence

from priorly.errors import DiagnosticCollector, suggest_choices
from priorly.family.statistics import Form
from priorly.spec.model import DataSpec


def select_form(data: DataSpec, forms: Sequence[Form]) -> Form:
    provided = data.fields.keys()
    for form in forms:
        if form.fields.keys() - form.defaults.keys() <= provided <= form.fields.keys():
            return form

    forms_hint = f"This likelihood takes {'; or '.join(map(_describe_form, forms))}."
    known = list(dict.fromkeys(name for form in forms for name in form.fields))
    diagnostics = DiagnosticCollector()
    for name, field in data.fields.items():
        if name not in known:
            suggestion = suggest_choices(name, known)
            fix = suggestion if suggestion.startswith("Did") else forms_hint
            diagnostics.add(
                field.location.key.build_error(f"`{name}` is not a field of these data", fix)
            )
    diagnostics.raise_if_any()
    if not provided:
        raise data.location.build_error("the data name no fields", forms_hint)

    closest = max(forms, key=lambda form: len(provided & form.fields.keys()))
    if unexpected := [name for name in provided if name not in closest.fields]:
        others = _join_names([name for name in provided if name in closest.fields])
        raise data.fields[unexpected[0]].location.key.build_error(
            f"`{unexpected[0]}` cannot go with {others}", forms_hint
        )
    absent = [
        name for name in closest.fields if name not in provided and name not in closest.defaults
    ]
    raise data.location.build_error(
        f"the data have {_join_names(list(provided))} but lack {_join_names(absent)}", forms_hint
    )


def _describe_form(form: Form) -> str:
    required = _join_names([name for name in form.fields if name not in form.defaults])
    return (
        f"{required}, with optional {_join_names(list(form.defaults))}"
        if form.defaults
        else required
    )


def _join_names(names: Sequence[str]) -> str:
    *leading, last = (f"`{name}`" for name in names)
    return f"{', '.join(leading)} and {last}" if leading else last
