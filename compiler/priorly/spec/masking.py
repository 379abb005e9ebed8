"""A spec's text without its passwords, as YAML that still loads."""

import json
import re
from collections.abc import Iterator

import yaml

from priorly.passwords import mask_connection_strings, mask_passwords
from priorly.spec.scalars import to_text

_MASK = "hidden"
_MAY_HAVE_PASSWORD = re.compile("@|passw|pwd", re.IGNORECASE)


def to_masked_text(value: object) -> str:
    """Convert a prose value, such as `description`, to the text that the masked spec has."""
    return mask_connection_strings(to_text(value), _MASK)


def mask_spec(text: str) -> str:
    """Mask the passwords in the comments and scalars of the valid YAML `text`."""
    return "".join(_mask_tokens(text)) if _MAY_HAVE_PASSWORD.search(text) else text


def _mask_tokens(text: str) -> Iterator[str]:
    end = 0
    for token in yaml.scan(text, yaml.CSafeLoader):
        if not isinstance(token, yaml.ScalarToken):
            continue
        assert token.start_mark and token.end_mark
        start = token.start_mark.index
        if token.style in ("|", ">"):  # The header line may have a comment.
            start += len(text[start : token.end_mark.index].partition("\n")[0])
        yield re.sub("#.*", lambda comment: mask_passwords(comment[0], _MASK), text[end:start])
        end = token.end_mark.index
        yield _mask_scalar(text[start:end], token)
    yield re.sub("#.*", lambda comment: mask_passwords(comment[0], _MASK), text[end:])


def _mask_scalar(source: str, token: yaml.ScalarToken) -> str:
    masked = mask_connection_strings(token.value, _MASK)
    if masked == token.value:
        return source
    if token.value in source:
        return source.replace(token.value, masked)
    # Escapes and folded lines make the source differ from the value. A block has no escapes.
    is_block = token.style in ("|", ">")
    return mask_connection_strings(source, _MASK) if is_block else json.dumps(masked)
