"""The public entry points: load, resolve, reduce, update and evaluate a spec."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from priorly.data import has_source, list_data_files, reduce_data, validate_data
from priorly.data.statistics_table import ProgressCallback, Reduction
from priorly.errors import DiagnosticCollector, SpecError, sort_by_position
from priorly.family.registry import Registry
from priorly.inference.pipeline import Run
from priorly.inference.provenance import build_provenance
from priorly.model import Model, resolve_model
from priorly.report import render_report, validate_report_spec
from priorly.result import Result
from priorly.result.lazy_columns import LazyMapping
from priorly.spec import PartialSpecError, load_spec
from priorly.spec.model import DataSpec, ReportSpec, Spec
lazy from priorly.inference import dry_run
lazy from priorly.inference.plot_data import build_plot_data

FORMAT = 1
type SpecSource = str | os.PathLike[str] | Mapping[str, Any]


def run(spec: SpecSource, data: Any = None) -> Result:
    """Evaluate `spec`, a path or a dict. `data` is a dataframe whose columns the spec names.

    Raises `SpecError` if the spec or the data are invalid.
    """
    return run_spec(read_spec(spec, has_frame=data is not None), data)


def read_spec(source: SpecSource, has_frame: bool = False) -> Spec:
    try:
        return load_spec(source, Registry.load_installed(), has_frame)
    except PartialSpecError as error:
        compilation = _Compilation(error.spec, load_error=error)
    compilation.validate_without_rows(with_data=not has_frame)
    raise compilation.merge_errors()


def run_spec(spec: Spec, frame: Any = None, progress: ProgressCallback | None = None) -> Result:
    run = _Compilation(spec).build_run(frame, progress)
    return _build_result(run, list_input_paths(spec), frame)


def evaluate_spec(spec: Spec, reductions: Mapping[str | None, Reduction] | None = None) -> Result:
    """Like `run_spec`, without validating the report settings. `reductions` replace the data."""
    if reductions is None:
        return run_spec(replace(spec, report=ReportSpec(spec.report.location)))
    return _build_result(_Compilation(spec, with_report=False).build_run(reductions=reductions), [])


def check(source: SpecSource) -> None:
    """Raise `SpecError` for every error detectable without scanning data or evaluating queries."""
    compilation = _Compilation(read_spec(source))
    if not any(has_source(part.data) for part in compilation.spec.parts.values()):
        compilation.build_run()
        return
    compilation.validate_without_rows(with_data=True)
    if compilation.errors:
        raise compilation.merge_errors()
    for model in compilation.models.values():
        dry_run.validate_design(model)


def list_input_paths(spec: Spec) -> list[Path]:
    """The files that a run reads, which no output may replace."""
    spec_files = [spec.directory / name for name in (spec.name, spec.report.template) if name]
    parts = (spec, *spec.analyses.values())
    return [
        *spec_files,
        *(path for part in parts for path in list_data_files(part.data, spec.directory)),
    ]


class _Compilation:
    """The stages after loading: resolve the models, reduce the data, fit, and bind the queries.

    After a stage fails, the later ones read no rows and use placeholders for what is invalid, so
    that all errors are reported at once. `errors` has one entry for each stage that failed.
    """

    def __init__(self, spec: Spec, load_error: SpecError | None = None, with_report: bool = True):
        self.spec, self._registry = spec, Registry.load_installed()
        self.errors = [load_error] if load_error else []
        self.models: dict[str | None, Model] = {}
        with self._run_stage() as diagnostics:
            if load_error:
                self._validate_loaded_priors(diagnostics)
            else:
                self._resolve_models(diagnostics)
                if with_report:
                    validate_report_spec(spec)

    @contextmanager
    def _run_stage(self) -> Iterator[DiagnosticCollector]:
        """Record the errors that the block collects or raises, as one entry of `errors`."""
        diagnostics = DiagnosticCollector()
        try:
            yield diagnostics
        except SpecError as error:
            if not diagnostics.diagnostics:
                self.errors.append(error)  # Unwrapped, to keep its subclass.
                return
            diagnostics.add(error)
        if diagnostics.diagnostics:
            self.errors.append(SpecError(*diagnostics.diagnostics))

    def _resolve_models(self, diagnostics: DiagnosticCollector) -> None:
        spec = self.spec
        if spec.analyses and spec.design:
            cause = "`design` cannot span several analyses"
            fix = "Move it into the analysis whose decision it is about."
            diagnostics.add(spec.design.location.key.build_error(cause, fix))
        for name, part in spec.parts.items():
            if name is not None:
                part = replace(part, sensitivity={**part.sensitivity, **spec.sensitivity})
            with diagnostics.catch_errors():
                self.models[name] = resolve_model(part, self._registry)

    def _validate_loaded_priors(self, diagnostics: DiagnosticCollector) -> None:
        for part in self.spec.parts.values():
            if part.likelihood and part.prior:
                # `data` may be None because it is invalid, so the labels are not required.
                data = part.data or DataSpec(part.location)
                with diagnostics.catch_errors():
                    resolve_model(replace(part, data=data), self._registry)

    def build_run(
        self,
        frame: Any = None,
        progress: ProgressCallback | None = None,
        reductions: Mapping[str | None, Reduction] | None = None,
    ) -> Run:
        """Reduce the data unless `reductions` are given, fit the models and bind the queries."""
        if not self.errors:
            with self._run_stage():
                if reductions is None:
                    requests = [model.request for model in self.models.values()]
                    reduced = reduce_data(requests, self.spec.directory, frame, progress)
                    reductions = dict(zip(self.models, reduced, strict=True))
                run = Run(self.spec, self.models, reductions, progress=progress)
                run.validate_queries()
                return run
        self.validate_without_rows(with_data=reductions is None and frame is None)
        raise self.merge_errors()

    def validate_without_rows(self, with_data: bool) -> None:
        """Bind the queries to placeholder fits. `with_data` also validates the data settings."""
        spec, fits = self.spec, {}
        with self._run_stage() as diagnostics:
            for name, part in spec.parts.items():
                if part.likelihood is None:
                    continue
                with diagnostics.catch_errors():
                    model = self.models.get(name) or Model(part, self._registry)
                    if with_data:
                        with diagnostics.catch_errors():
                            validate_data(model.request, spec.directory)
                    if fit := dry_run.fit_placeholder(model, spec):
                        fits[name] = fit
                        if name is not None:
                            dry_run.validate_queries(part, {None: fit})
            if len(fits) == len(spec.parts):
                dry_run.validate_queries(spec, fits)

    def merge_errors(self) -> SpecError:
        """Add to the first failed stage's diagnostics those of later stages at other positions."""
        first, *later = self.errors
        positions = {diagnostic.place for diagnostic in first.problems}
        additional = [d for error in later for d in error.problems if d.place not in positions]
        if not additional and not isinstance(first, PartialSpecError):
            return first
        return SpecError(*sort_by_position([*first.problems, *additional]))


def _build_result(run: Run, inputs: list[Path], frame: Any = None) -> Result:
    spec = run.spec

    def get_provenance() -> Any:
        families = (fit.family for fit in run.fits.values())
        versions = Registry.load_installed().collect_versions(families, spec.text)
        return build_provenance(spec, run.reductions, versions)

    header = {"format": FORMAT, "title": spec.title, "level": spec.level}
    tree = LazyMapping({**header, **run.entries, "provenance": get_provenance})
    return Result(tree, lambda: build_plot_data(run), render_report, inputs=inputs, frame=frame)
