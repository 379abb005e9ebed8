"""Bitmasks of the quotes, separators and line ends in a chunk of CSV, one bit per byte."""

from functools import cache, cached_property, partial

import numpy as np

from priorly.numerics.arrays import Array

_COMPARE_CHUNK_SIZE = 2**18
"""Bytes compared at a time, so that the result stays in the CPU cache."""


class CsvBitmasks:
    """Structural counts and checks for a chunk that ends with a line end."""

    def __init__(self, chunk: bytes, separator: str):
        self._get_mask = cache(partial(_build_mask, chunk))
        self._separator = separator
        self.has_quotes = b'"' in chunk

    @property
    def line_count(self) -> int:
        return _count_bits(self._get_mask("\n"))

    @property
    def record_count(self) -> int:
        """The number of records, excluding blank lines."""
        starts = _shift_mask(self._get_unquoted_mask("\n"), carry_in=1)
        # The last start is past the end of the chunk.
        return _count_bits(starts & ~(self._get_mask("\n") | self._get_mask("\r"))) - 1

    @property
    def separator_count(self) -> int:
        return _count_bits(self._get_unquoted_mask(self._separator))

    @property
    def has_regular_returns(self) -> bool:
        """Whether every carriage return directly precedes the end of a record."""
        return not (_shift_mask(self._get_mask("\r")) & ~self._get_unquoted_mask("\n")).any()

    @property
    def has_regular_quotes(self) -> bool:
        """Whether quotes enclose entire cells. A doubled quote closes a pair and opens another."""
        quotes = self._get_mask('"')
        line_breaks = self._get_mask("\n") | self._get_mask("\r")
        boundaries = self._get_mask(self._separator) | line_breaks | quotes
        opening, closing = quotes & self._quoted_mask, quotes & ~self._quoted_mask
        stray_opening = opening & ~_shift_mask(boundaries, carry_in=1)
        stray = stray_opening | (_shift_mask(closing) & ~boundaries)
        return _count_bits(quotes) % 2 == 0 and not stray.any()

    def _get_unquoted_mask(self, character: str) -> Array:
        return (
            self._get_mask(character) & ~self._quoted_mask
            if self.has_quotes
            else self._get_mask(character)
        )

    @cached_property
    def _quoted_mask(self) -> Array:
        return _compute_prefix_xor(self._get_mask('"'))


def count_character(chunk: bytes, character: str) -> int:
    """Count `character` in `chunk`, several times faster than `bytes.count`."""
    return _count_bits(_build_mask(chunk, character))


def _build_mask(chunk: bytes, character: str) -> Array:
    """Return the bitmask of `character` in `chunk` as uint64, with at least one spare bit."""
    mask = np.zeros(len(chunk) // 64 + 1, "<u8")
    chunk_bytes, packed = np.frombuffer(chunk, np.uint8), mask.view(np.uint8)
    for start in range(0, len(chunk), _COMPARE_CHUNK_SIZE) if character.encode() in chunk else ():
        is_match = chunk_bytes[start : start + _COMPARE_CHUNK_SIZE] == ord(character)
        bits = np.packbits(is_match, bitorder="little")
        packed[start // 8 : start // 8 + len(bits)] = bits
    return mask


def _count_bits(mask: Array) -> int:
    return int(np.bitwise_count(mask).sum())


def _shift_mask(mask: Array, carry_in: int = 0) -> Array:
    """Move each bit of `mask` to the next byte's position, and set bit 0 to `carry_in`."""
    shifted = mask << 1
    shifted[1:] |= mask[:-1] >> 63
    shifted[0] |= carry_in
    return shifted


def _compute_prefix_xor(mask: Array) -> Array:
    """Return the prefix XOR of `mask`: set from each odd-numbered bit up to the next one."""
    parity = mask.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
    return parity
