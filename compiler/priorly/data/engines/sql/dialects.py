"""The SQL that differs between engines, as templates with positional arguments."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from math import isinf

from priorly.data.cells import NUMBER_PATTERNS, NumberFormat


@dataclass(frozen=True)
class Dialect:
    format_text: Callable[[str], str]
    """Formats a string literal in hexadecimal, so that no character is interpreted as SQL."""
    double: str = "CAST({0} AS DOUBLE)"
    text: str = "CAST({0} AS TEXT)"
    infinity: str = "CAST('Infinity' AS DOUBLE)"
    trim: str = "trim({0}, {1})"
    lower: str = "lower({0})"
    first_code_point: str = "ascii({0})"
    matches: str = "regexp_like({0}, {1})"
    remove: str = "regexp_replace({0}, {1}, '', 'g')"
    to_spaces: str = "regexp_replace({0}, {1}, ' ', 'g')"
    is_ascii: str = "octet_length({0}) = length({0})"
    position: str = "instr({0}, {1})"
    fast_casts: Mapping[NumberFormat, str] = field(default_factory=dict)
    """By number format, a fast cast of text to a number, which is either correct or null."""
    text_to_double: str = "TRY_CAST({0} AS DOUBLE)"
    iso_seconds: str = ""
    sum: str = "sum({0})"
    row_number: str = "row_number() OVER ()"
    null_safe_equals: str = "{0} IS NOT DISTINCT FROM {1}"
    optimization_fence: str = ""
    """Stops the planner from copying a subquery's expressions into each of their uses."""
    functions: Mapping[str, str] = field(default_factory=dict)
    bytewise: bool = False
    """The engine's string functions treat each byte of a multibyte character as a character."""

    def format_pattern(self, regex: str) -> str:
        """Return `regex` as a literal for the `matches` and `remove` templates."""
        return self.format_text(_group_multibyte_characters(regex) if self.bytewise else regex)

    def format_number(self, value: float) -> str:
        if isinf(value):
            return self.infinity if value > 0 else f"(-{self.infinity})"
        return self.double.format(f"{value:.16e}")


def _encode_hex(text: str, encoding: str = "utf-8") -> str:
    return text.encode(encoding, errors="replace").hex()


@cache
def _group_multibyte_characters(regex: str) -> str:
    """Rewrite each non-ASCII character, and each class that lists one, as an alternation."""
    characters = "".join(map(chr, range(1, 0xD800))) + "".join(map(chr, range(0xE000, 0x10000)))

    def rewrite_token(token: re.Match[str]) -> str:
        if token[0].isascii() or token[0].startswith("[^"):
            return token[0]
        members = re.findall(token[0], characters) or [token[0]]
        return f"(?:{'|'.join(map(re.escape, members))})"

    return re.sub(r"\\.|\[(?:\\.|[^]])+\]|.", rewrite_token, regex)


def quote_identifier(name: str) -> str:
    """Quote `name`, which must come from the source's own catalogue."""
    return '"' + name.replace('"', '""') + '"'


# DuckDB would take +-5 for -5.
_FAST_CAST = "CASE WHEN NOT contains({0}, '+') THEN TRY_CAST({0} AS DOUBLE) END"
_DECIMAL_COMMA = _FAST_CAST.format("replace({0}, ',', '.')")

DUCKDB = Dialect(
    format_text=lambda text: f"decode(from_hex('{_encode_hex(text)}'))",
    # Trimming is slower than reading the file, so skip it where it would change nothing.
    trim=(
        "CASE WHEN ascii({0}) BETWEEN 33 AND 127 AND ascii(right({0}, 1)) BETWEEN 33 AND 127 "
        "THEN {0} ELSE trim({0}, {1}) END"
    ),
    matches="regexp_matches({0}, {1})",
    is_ascii="strlen({0}) = length({0})",
    fast_casts={
        ".": _FAST_CAST,
        "plain": _FAST_CAST,
        "ambiguous": f"CASE WHEN NOT contains({{0}}, '.') THEN {_FAST_CAST} END",
        ",": f"CASE WHEN NOT contains({{0}}, '.') THEN {_DECIMAL_COMMA} END",
    },
    # Text without an offset is UTC, whatever the session's time zone.
    iso_seconds=(
        "CASE WHEN regexp_matches(substr({0}, 11), '[-+Z]') "
        "THEN epoch(TRY_CAST({0} AS TIMESTAMPTZ)) ELSE epoch(TRY_CAST({0} AS TIMESTAMP)) END"
    ),
    sum="fsum({0})",
    functions={"lgamma": "lgamma({0})"},
)

_SQLITE = Dialect(
    format_text=lambda text: f"CAST(x'{_encode_hex(text)}' AS TEXT)",
    infinity="9e999",
    lower="lower_case({0})",
    first_code_point="unicode({0})",
    matches="matches({0}, {1})",
    remove="remove({0}, {1})",
    to_spaces="to_spaces({0}, {1})",
    is_ascii="{0} NOT GLOB '*[^ -~]*'",
    fast_casts=dict.fromkeys(
        NUMBER_PATTERNS, "CASE WHEN typeof({0}) IN ('integer', 'real') THEN {0} * 1.0 END"
    ),
    text_to_double="to_number({0})",
    iso_seconds="iso_seconds({0})",
    null_safe_equals="{0} IS {1}",
    optimization_fence=" LIMIT -1 OFFSET 0",
    functions={"lgamma": "lgamma({0})", "min": "min({0}, {1})", "max": "max({0}, {1})"},
)


def create_sqlite_dialect(encoding: str) -> Dialect:
    """SQLite casts a blob to text in the database's `encoding`."""
    return replace(
        _SQLITE, format_text=lambda text: f"CAST(x'{_encode_hex(text, encoding)}' AS TEXT)"
    )


def create_postgresql_dialect(encoding: str, bytewise: bool) -> Dialect:
    """`encoding` is the Python codec of the stored text."""

    def format_text(text: str) -> str:
        # No cell has NUL or a character outside `encoding`; a control character matches none.
        encoded = (c.encode(encoding, "ignore").strip(b"\0") or b"\x01" for c in text)
        return "E'" + "".join(f"\\x{byte:02x}" for byte in b"".join(encoded)) + "'"

    return Dialect(
        format_text=format_text,
        double="CAST({0} AS DOUBLE PRECISION)",
        infinity="CAST('Infinity' AS DOUBLE PRECISION)",
        trim="btrim({0}, {1})",
        matches="({0} ~ {1})",
        is_ascii="{0} !~ '[^ -~]'",
        position="strpos({0}, {1})",
        text_to_double="CAST({0} AS DOUBLE PRECISION)",
        iso_seconds=(
            "CASE WHEN substr({0}, 11) ~ '[-+Z]' THEN date_part('epoch', CAST({0} AS TIMESTAMPTZ)) "
            "ELSE date_part('epoch', CAST({0} AS TIMESTAMP)) END"
        ),
        # Unlike IS NOT DISTINCT FROM, this can be hashed.
        null_safe_equals="ARRAY[{0}] = ARRAY[{1}]",
        optimization_fence=" OFFSET 0",
        bytewise=bytewise,
    )


SPARK = Dialect(
    text="CAST({0} AS STRING)",
    row_number="monotonically_increasing_id()",
    format_text=lambda text: f"CAST(X'{_encode_hex(text)}' AS STRING)",
    trim="btrim({0}, {1})",
    remove="regexp_replace({0}, {1}, '')",
    to_spaces="regexp_replace({0}, {1}, ' ')",
    # Spark reads a zone only after seconds, and without one assumes the session's.
    iso_seconds=(
        "unix_micros(try_to_timestamp(concat(regexp_replace("
        "IF(length({0}) = 10, concat({0}, ' 00:00'), {0}), '^.{{16}}(?!:)', '$0:00'), "
        "IF(substr({0}, 11) RLIKE '[-+Z]', '', 'Z')))) / 1e6"
    ),
    functions={"log1p": "log1p({0})"},
)
