"""Reads from a sheet's XML what calamine omits: uncalculated formulas, and merged ODS cells."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

from priorly.data.error_values import ERROR_VALUES, UNCALCULATED

type CellIndex = tuple[int, int]
"""Row and column, from 0."""

_FORMULA_END = rb"<(/(\w+:)?f|(\w+:)?f\b[^<>]*/)>"
_NO_VALUE = rb"(?!<(\w+:)?v>[^<])"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class SheetDetails:
    error_cells: dict[CellIndex, str] = field(default_factory=dict)
    merged_ranges: list[tuple[CellIndex, CellIndex]] = field(default_factory=list)


def read_sheet_details(path: Path, sheet_name: str) -> SheetDetails:
    """The binary formats, `.xls` and `.xlsb`, store a value with every formula."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return _read_xlsx(archive, sheet_name)
            if "content.xml" in archive.namelist():
                return _read_ods(archive.read("content.xml"), sheet_name)
    return SheetDetails()


def _read_xlsx(archive: ZipFile, sheet_name: str) -> SheetDetails:
    book = fromstring(archive.read("xl/workbook.xml"))
    sheet = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == sheet_name)
    link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    xml = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
    # XlsxWriter caches 0 for every formula, and sets a flag that Excel clears on saving.
    is_stale = any(s.get("fullCalcOnLoad") in ("1", "true") for s in book.iterfind("{*}calcPr"))
    if not re.search(_FORMULA_END if is_stale else _FORMULA_END + _NO_VALUE, xml):
        return SheetDetails()  # Parsing would triple the time that a sheet takes to read.
    values = dict(_iterate_cached_values(xml))
    has_placeholders = is_stale and set(values.values()) <= {"0", None}
    return SheetDetails(
        {
            index: UNCALCULATED
            for index, value in values.items()
            if has_placeholders or value is None
        }
    )


def _iterate_cached_values(xml: bytes) -> Iterator[tuple[CellIndex, str | None]]:
    """Yield each cell that a formula fills, with its cached value or None."""
    row_index = -1
    for _, row in iterparse(BytesIO(xml)):
        if not row.tag.endswith("}row"):
            continue
        namespace = row.tag.removesuffix("row")
        row_index = int(row.get("r", row_index + 2)) - 1
        column_index = -1
        for cell in row:
            reference = cell.get("r")
            column_index = _parse_reference(reference)[1] if reference else column_index + 1
            if (formula := cell.find(f"{namespace}f")) is None:
                continue
            value = cell.findtext(f"{namespace}v")
            if not value:  # Excel caches the result of `=""` as an empty string.
                is_text = cell.get("t") == "inlineStr" or (cell.get("t"), value) == ("str", "")
                value = "" if is_text else None
            yield (row_index, column_index), value
            if formula.get("t") == "array" and ":" in formula.get("ref", ""):
                corners = map(_parse_reference, formula.attrib["ref"].split(":"))
                (first_row, first_column), (last_row, last_column) = corners
                for index in product(
                    range(first_row, last_row + 1), range(first_column, last_column + 1)
                ):
                    yield index, value
        row.clear()


def _parse_reference(reference: str) -> CellIndex:
    """Convert `B3` to (2, 1)."""
    letters, column_number = reference.rstrip("0123456789"), 0
    for letter in letters:
        column_number = column_number * 26 + int(letter, 36) - 9
    return int(reference[len(letters) :]) - 1, column_number - 1


def _read_ods(xml: bytes, sheet_name: str) -> SheetDetails:
    details = SheetDetails()
    if b":formula=" not in xml and b"-spanned=" not in xml:
        return details
    tables = fromstring(xml).iter(f"{_TABLE}table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == sheet_name)
    for row_indices, row in _expand_repeats(table.iter(f"{_TABLE}table-row"), "rows"):
        for column_indices, cell in _expand_repeats(iter(row), "columns"):
            first_row, first_column = row_indices[0], column_indices[0]
            if (row_count := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                details.merged_ranges.append(
                    ((first_row, first_column), (first_row + row_count - 1, first_column))
                )
            if cell.get(f"{_TABLE}formula"):
                # Excel stores an error as the number 0, with the error value as its text.
                is_calculated = len(cell) or cell.get(_VALUE_TYPE)
                text = "".join(cell.itertext()).strip() if is_calculated else UNCALCULATED
                if text in ERROR_VALUES:
                    details.error_cells |= dict.fromkeys(product(row_indices, column_indices), text)
    return details


def _expand_repeats(elements: Iterator[Element], axis: str) -> Iterator[tuple[range, Element]]:
    """Yield each element with the indices that it covers along `axis`, `rows` or `columns`."""
    stop = 0
    for element in elements:
        start, stop = stop, stop + int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
        yield range(start, stop), element
