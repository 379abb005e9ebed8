"""The `Result` that `priorly.run` returns."""

import html
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

lazy import narwhals as nw

from priorly.numerics.arrays import Array
from priorly.result.atomic_write import Content, check_targets, write_atomically
from priorly.result.json_writer import encode_json_chunks, to_json_value
from priorly.result.ownership import check_replaceable, is_chart, is_stacked_table
from priorly.result.table import SUBANALYSIS_COLUMNS, build_table
from priorly.result.table_writers import encode_csv_chunks, encode_parquet_chunks
lazy from priorly.result.plot_data import PlotData

type ReportFormat = Literal["html", "md"]


class Renderer(Protocol):
    """Return a report's files by relative path, with the main document first."""

    def __call__(
        self, result: Result, format: ReportFormat, stem: str, *, with_manifest: bool = False
    ) -> dict[str, bytes]: ...


class Result:
    """The answers to a spec. Each number is computed on first access."""

    def __init__(
        self,
        tree: Mapping[str, Any],
        get_plot_data: Callable[[], PlotData],
        render: Renderer,
        *,
        inputs: Sequence[Path] = (),
        frame: Any = None,
    ):
        """`inputs` are files never to overwrite, and `frame` is the caller's dataframe, if any."""
        self.tree = tree
        self._get_plot_data = get_plot_data
        self._render = render
        self._inputs = [path.absolute() for path in inputs]
        self._frame = frame

    @cached_property
    def plot_data(self) -> PlotData:
        """The data that a report displays beyond the JSON."""
        return self._get_plot_data()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the JSON output."""
        content: dict[str, Any] = to_json_value(self.tree)
        return content

    def table(self, columns: str | Sequence[str] | None = None, rows: str | None = None) -> Any:
        """A row for each group: a dataframe of the kind given to `run`, else a dict of arrays.

        `columns` are paths such as `parameters.p.mean`, or beginnings such as `parameters.p`.
        Nothing else is computed. `rows="segments"` or `"history"` stacks a table for each of those.
        """
        table_columns = build_table(self.tree, columns, rows)
        if self._frame is None:
            return table_columns
        return _convert_to_dataframe(self._frame, table_columns)

    def save(self, *paths: str | os.PathLike[str]) -> list[Path]:
        """Write `.html`, `.md`, `.json`, `.csv` or `.parquet` files, all or none, and list them."""
        targets = [Path(path) for path in paths]
        check_targets(targets, self._inputs)
        return write_atomically(
            (file for path in targets for file in self._generate_files(path)), self._inputs
        )

    def _generate_files(self, path: Path) -> Iterator[tuple[Path, Content]]:
        """Yield the files of one output; `path` itself comes last, after those it refers to."""
        suffix = path.suffix.lower()
        if suffix == ".json":
            yield path, encode_json_chunks(self.tree)
        elif suffix in (".html", ".md"):
            format: ReportFormat = "md" if suffix == ".md" else "html"
            files = self._render(self, format, path.stem, with_manifest=True)
            (_, document), *charts = files.items()
            for name, content in charts:
                check_replaceable(path.parent / name, is_chart)
                yield path.parent / name, [content]
            yield path, [document]
        else:
            encode_table = encode_csv_chunks if suffix == ".csv" else encode_parquet_chunks
            for rows in (*(name for name in SUBANALYSIS_COLUMNS if name in self.tree), None):
                table_columns = build_table(self.tree, rows=rows)
                target = path.with_suffix(f".{rows}{path.suffix}") if rows else path
                if rows:
                    check_replaceable(target, is_stacked_table)
                yield target, encode_table(table_columns)

    def __repr__(self) -> str:
        title = self.tree.get("title")
        return f"<priorly result: {title!r}>" if title else "<priorly result>"

    def _repr_html_(self) -> str:
        """Return the report in an iframe, so that its styles do not affect the notebook."""
        document = self._render(self, "html", "report")["report.html"].decode()
        # Otherwise the table of contents would link to the notebook's URL.
        document = document.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="priorly report" sandbox="" '
            'style="width:100%;height:44rem;border:0;resize:vertical" '
            f'srcdoc="{html.escape(document)}"></iframe>'
        )


def _convert_to_dataframe(frame: Any, columns: dict[str, Array]) -> Any:
    """Convert `columns` to a dataframe of the same library as `frame`, with native nulls."""
    wrapped = nw.from_native(frame, eager_only=False, pass_through=True)
    library: Any = getattr(wrapped, "implementation", nw.Implementation.UNKNOWN)
    if library.is_pandas_like():
        return library.to_native_namespace().DataFrame(columns, copy=False)
    if library.is_spark_like():
        cells = (np_column.tolist() for np_column in columns.values())
        return frame.sparkSession.createDataFrame(list(zip(*cells, strict=True)), list(columns))
    if not (library.is_polars() or library.is_pyarrow()):
        return columns
    typed = {name: c.tolist() if c.dtype == object else c for name, c in columns.items()}
    converted = nw.from_dict(typed, backend=library)
    return converted.with_columns(nw.selectors.numeric().fill_nan(None)).to_native()
