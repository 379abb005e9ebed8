"""Natural sort of labels: numbers by value, and `arm 2` before `arm 10`."""

import re
from collections.abc import Sequence

import numpy as np

from priorly.numerics.arrays import Array, Index

_MAX_PYTHON_SORT_SIZE = 300
_MAX_DIGIT_COUNT = 31
_DIGITS = re.compile("[0-9]+")


def argsort_labels(labels: Sequence[str]) -> tuple[Index, bool]:
    """Return the indexes that sort `labels`, and whether any two are equal ignoring case."""
    order, has_duplicates = (
        _argsort_vectorized(labels)
        if len(labels) > _MAX_PYTHON_SORT_SIZE
        else _argsort_in_python(labels)
    )
    try:
        numbers = np.fromiter(map(float, labels), float, len(labels))
    except ValueError:
        return order, has_duplicates
    return order[np.argsort(numbers[order], kind="stable")], has_duplicates


def _argsort_in_python(labels: Sequence[str]) -> tuple[Index, bool]:
    """Sort by keys that prefix each digit run with its length, so longer numbers sort later."""
    keys = [
        _DIGITS.sub(lambda run: chr(min(len(run[0]), _MAX_DIGIT_COUNT)) + run[0], text.lower())
        for text in labels
    ]
    order = sorted(range(len(labels)), key=lambda i: (keys[i], labels[i]))
    return np.array(order, np.intp), len(set(keys)) < len(keys)


def _argsort_vectorized(labels: Sequence[str]) -> tuple[Index, bool]:
    """Give the order of `_argsort_in_python` by an MSD radix sort, eight bytes per pass."""
    keys = _encode_sort_keys(labels)
    end_offsets = np.flatnonzero(keys == 0)[:-8]
    if len(end_offsets) != len(labels):
        return _argsort_in_python(labels)
    starts = np.concatenate(([0], end_offsets[:-1] + 1))
    windows: Array = np.ndarray(len(keys) - 7, ">u8", keys, strides=(1,))
    masks = np.array([2**64 - 2 ** (64 - 8 * byte_count) for byte_count in range(9)], np.uint64)

    order = np.arange(len(labels))
    tied = order.copy()  # The indexes into `order` that are still tied,
    tie_group = np.zeros(len(labels), np.intp)  # and the tie group of each.
    for offset in range(0, int((end_offsets - starts).max()), 8):
        tied_labels = order[tied]
        first = np.minimum(starts[tied_labels] + offset, end_offsets[tied_labels])
        prefix = windows[first] & masks[np.minimum(end_offsets[tied_labels] - first, 8)]
        permutation = (
            np.argsort(prefix) if tie_group[-1] == tie_group[0] else np.lexsort((prefix, tie_group))
        )
        order[tied], prefix = tied_labels[permutation], prefix[permutation]
        equals_next = (prefix[1:] == prefix[:-1]) & (tie_group[1:] == tie_group[:-1])
        if not equals_next.any():
            return order, False
        is_tied = np.append(equals_next, False) | np.append(False, equals_next)
        tied, tie_group = tied[is_tied], np.append(0, np.cumsum(~equals_next))[is_tied]
    tied_labels = order[tied]
    order[tied] = tied_labels[_argsort_in_python([labels[i] for i in tied_labels])[0]]
    return order, True


def _encode_sort_keys(labels: Sequence[str]) -> Array:
    """Return the sort keys of all `labels` as NUL-terminated bytes, with 8 bytes of padding."""
    text = ("\0".join(labels).lower() + "\0" * 9).encode(errors="surrogatepass")
    text_bytes = np.frombuffer(text, np.uint8)
    is_digit = text_bytes - ord("0") < 10
    edges = np.flatnonzero(is_digit != np.append(False, is_digit[:-1]))
    lengths = np.minimum(edges[1::2] - edges[::2], _MAX_DIGIT_COUNT)
    return np.insert(text_bytes, edges[::2], lengths)
