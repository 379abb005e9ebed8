"""Spreadsheet error values such as `#REF!`, which are neither labels, numbers nor blanks."""

from priorly.errors import quote_text

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that has no cached value."""

ERROR_VALUES = (
    UNCALCULATED,
    *("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!", "#GETTING_DATA"),
    "#ERROR!",  # Google Sheets
    # Excel exports CSV in the language that it runs in.
    *("#NV", "#BEZUG!", "#WERT!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#VALOR!"),
    *("#¡REF!", "#¡VALOR!", "#¡DIV/0!", "#¿NOMBRE?", "#¡NUM!", "#NOME?", "#RIF!", "#VALORE!"),
    *("#N/B", "#VERW!", "#WAARDE!", "#DEEL/0!", "#NAAM?"),
)


def describe_error_value(column: str, text: str) -> tuple[str, str]:
    """Return the cause and the fix for a cell of `column` whose `text` is in `ERROR_VALUES`."""
    if text == UNCALCULATED:
        return (
            f"{quote_text(column)} is a formula with no cached value",
            "Open the workbook in Excel or LibreOffice, recalculate all formulas, and save it.",
        )
    return (
        f"{quote_text(column)} is {quote_text(text)}, a spreadsheet's error value",
        "Correct the formula that produced it, or clear the cell if the value is missing.",
    )
