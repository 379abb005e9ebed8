"""Writes docs/plugin-reference.md from the signatures and docstrings of the plugin API."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import priorly.family
from priorly.family import Domain, Family, hooks
from priorly_families import kernels
from priorly_families.common.location import Location
from priorly_families.common.proportion import Proportion
from priorly_families.common.rate import GammaTotal, Rate

PAGE_PATH = Path(__file__).parents[2] / "plugin-reference.md"
HEADER = """\
# Plugin reference

[Plugins](plugins.md) has the tutorial. This page is generated from docstrings by
`python docs/families/source/reference.py`. `Array` is a NumPy array with one entry for each group,
unless a shape is given."""
KERNELS = (
    kernels.GammaKernel,
    kernels.InverseGammaKernel,
    kernels.BetaKernel,
    kernels.NormalKernel,
)
INTERNAL_MEMBERS = {
    *("keys", "stack_parameters", "get_declared_labels", "mean_function"),
    *("requires_only_values", "undefined_without_rows", "is_satisfied"),
}


def format_signature(function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix(", ")
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", arguments)
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if any("property" in ast.unparse(decorator) for decorator in function.decorator_list):
        return function.name + returns.replace(" ->", ":")
    return f"{function.name}({arguments}){returns}"


def format_attribute(node: ast.stmt) -> str:
    """Return the declaration `node` as source code, abbreviating a long default."""
    text = ast.unparse(node)
    return text if len(text) < 90 else f"{text.partition(' = ')[0]} = …"


def format_entry(signature: str, docstring: str | None) -> str:
    description = " ".join((docstring or "").split())
    return f"- `{signature}`" + (f"<br>{description}" if description else "")


def get_string_literal(node: ast.stmt | None) -> str | None:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return text
    return None


def list_members(definition: ast.ClassDef) -> Iterator[str]:
    """Yield a Markdown list item for each annotated or documented public member."""
    for node, next_node in pairwise([*definition.body, None]):
        match node:
            case ast.FunctionDef("__init__"):
                yield format_entry(format_signature(node), ast.get_docstring(node))
                continue
            case ast.FunctionDef(name):
                signature, docstring = format_signature(node), ast.get_docstring(node)
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                signature, docstring = format_attribute(node), get_string_literal(next_node)
            case _:
                continue
        is_public = not name.startswith("_") and name not in INTERNAL_MEMBERS
        if is_public and (docstring or isinstance(node, ast.AnnAssign)):
            yield format_entry(signature, docstring)


def render_definition(declaration: Any, heading: str) -> Iterator[str]:
    """Yield the paragraphs that describe a class or a function."""
    (definition,) = ast.parse(inspect.getsource(declaration)).body
    yield f"### {heading}"
    if isinstance(definition, ast.FunctionDef):
        yield f"`{format_signature(definition)}`"
    yield inspect.getdoc(declaration)
    if isinstance(definition, ast.ClassDef) and (members := list(list_members(definition))):
        yield "\n".join(members)


def render_page() -> str:
    exports = {name: getattr(priorly.family, name) for name in priorly.family.__all__}
    classes = [item for item in exports.values() if inspect.isclass(item) and item is not Family]
    sections = {
        "`priorly.family`: the base class": [Family],
        "`priorly_families.kernels`": KERNELS,
        "`priorly.family`: other classes": classes,
        "`priorly.family`: functions": list(filter(inspect.isfunction, exports.values())),
        "Hooks": [hooks.priorly_families, hooks.priorly_priors],
    }
    paragraphs = [HEADER]
    for title, declarations in sections.items():
        paragraphs.append(f"## {title}")
        for declaration in declarations:
            paragraphs += render_definition(declaration, f"`{declaration.__name__}`")
    paragraphs.append("## Base classes of the built-in families")
    for base in (Rate, GammaTotal, Proportion, Location):
        paragraphs += render_definition(base, f"`{base.__module__}.{base.__name__}`")
    domains = {name: item for name, item in exports.items() if isinstance(item, Domain)}
    rows = [f"| `{name}` | {domain.description} |" for name, domain in domains.items()]
    table = "\n".join(["| `Domain` | a value must be |", "|---|---|", *rows])
    return "\n\n".join([*paragraphs, "## `priorly.family`: domains", table]) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
