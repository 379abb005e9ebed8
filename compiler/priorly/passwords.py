"""Password masking for connection URLs and connection strings."""

import re

# YAML doubles a backslash inside double quotes, and a single quote inside single quotes.
_ESCAPE = r"\\++."
_QUOTED = (
    r"''[^'\s][^']{0,500}+''"
    rf"|'(?:{_ESCAPE}|[^']){{0,500}}+'|'.*"
    rf'|\\?"(?:{_ESCAPE}|[^"\n])*+"?'
    r"|\{[^}\n]*+"
)
# libpq ends an unquoted value only at white space that no backslash escapes.
_VALUE = rf"(?:{_QUOTED}|{_ESCAPE}|\S)(?:{_ESCAPE}|\S)*+"
_KEYWORD = r"(?:password|passwd|pwd)"
_ASSIGNMENT = re.compile(rf"({_KEYWORD}\s*+=\s*+)({_VALUE})", re.IGNORECASE)
_MAPPING_ENTRY = re.compile(
    rf"""((?:^|[#{{,])[ \t]*+["']?\w{{0,20}}{_KEYWORD}["']?:[ \t]++)(.+)"""
    rf"|({_KEYWORD}[ \t]*+:[ \t]++)({_VALUE})",
    re.IGNORECASE | re.MULTILINE,
)
_CONNECTION_STRING = re.compile(
    rf"://|\b(?:host|hostaddr|port|dbname|user|service|server|uid)\s*+=|\A\s*+{_KEYWORD}\s*+=",
    re.IGNORECASE,
)
# In a web address, an `@` after the first slash belongs to the path.
_WEB_URL = re.compile(r"(\bhttps?://[^/:\s]*+:)([^/\s]*)(?=@)", re.IGNORECASE)
# The second alternative is a password with spaces, as opposed to a port followed by prose.
_DATABASE_URL = re.compile(
    r"((?<!http)(?<!https)://[^/:\s]*+:)(\S{0,4096}(?=@)|(?!\d+\s)[^/@\n]{0,200}(?=@))",
    re.IGNORECASE,
)
_USER_INFO = re.compile(r"((?<=\w)(?<!mailto):(?!/))(\S{0,500})(?=@)", re.IGNORECASE)


def mask_connection_strings(text: str, mask: str | None = None) -> str:
    """Mask the passwords of well-formed URLs and connection strings, and change no other text.

    Each password becomes `mask`, or one dot per character if `mask` is None.
    """
    patterns = [_WEB_URL, _DATABASE_URL]
    if _CONNECTION_STRING.search(text):
        patterns.append(_ASSIGNMENT)
    return _mask_matches(patterns, text, mask)


def mask_passwords(text: str, mask: str | None = None) -> str:
    """Also mask what may be a malformed connection string. For comments and error messages."""
    patterns = [_WEB_URL, _DATABASE_URL, _USER_INFO, _ASSIGNMENT, _MAPPING_ENTRY]
    return _mask_matches(patterns, text, mask)


def _mask_matches(patterns: list[re.Pattern[str]], text: str, mask: str | None) -> str:
    """Mask the union of each match's last group, since matches of different patterns overlap."""
    matches = (match for pattern in patterns for match in pattern.finditer(text))
    pieces, masked_end = [], 0
    for start, end in sorted(match.span(match.lastindex or 0) for match in matches):
        if end > masked_end:
            password = text[max(start, masked_end) : end]
            replacement = mask * (start >= masked_end) if mask else re.sub(r"[\S ]", "•", password)
            pieces += [text[masked_end:start], replacement]
            masked_end = end
    return "".join([*pieces, text[masked_end:]])
