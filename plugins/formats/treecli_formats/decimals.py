"""Decimal text to the nearest double, by Eisel and Lemire's method with 64-bit powers of ten."""

import math

import numpy as np

from treecli.api import Bytes, inline, leading_zeros

_PLUS, _MINUS, _POINT, _ZERO, _LOWER_E, _UPPER_E, _NEWLINE = b"+-.0eE\n"
_LEAST_POWER, _GREATEST_POWER = -80, 40
_TEN, _ONE, _HALF_WORD = np.uint64(10), np.uint64(1), np.uint64(32)
_LOW_HALF, _FULL = np.uint64(0xFFFFFFFF), np.uint64(10**18)
# The product of digits and power is short by less than this many units of its last place.
_DOUBT, _DOUBT_IF_TRUNCATED = 2, 24


def _truncated_power(power: int) -> tuple[int, int]:
    """(m, e) with m of 64 bits and m * 2**e just below or at 10**power."""
    scaled = (10 ** max(power, 0) << 400) // 10 ** max(-power, 0)
    excess = scaled.bit_length() - 64
    return scaled >> excess, excess - 400


_POWERS = [_truncated_power(power) for power in range(_LEAST_POWER, _GREATEST_POWER + 1)]
_MANTISSAS = np.array([mantissa for mantissa, _ in _POWERS], np.uint64)
_SCALES = np.array([2.0 ** (exponent + 64) for _, exponent in _POWERS])
_SHIFTS = 2.0 ** np.arange(-64, 12)


@inline
def read_number(text: Bytes, at: int, wrapped: bool) -> tuple[float, int]:
    """The number at `at` and its end, which is `at` if there is none.

    The value is NaN in the rare cases that need more precision. If `wrapped`, a line end may fall
    anywhere within the number.
    """
    start, negative = at, text[at] == _MINUS
    if negative or text[at] == _PLUS:
        at = _next(text, at, wrapped)
    digits, whole, dropped, at = _read_digits(text, at, np.uint64(0), wrapped)
    decimals, lost = 0, 0
    if text[at] == _POINT:
        digits, decimals, lost, at = _read_digits(text, _next(text, at, wrapped), digits, wrapped)
    if whole + decimals == 0:
        return 0.0, start
    exponent, at = _read_exponent(text, at, wrapped)
    value = _nearest_double(digits, exponent + dropped - decimals, dropped + lost > 0)
    return -value if negative else value, at


@inline
def _read_digits(
    text: Bytes, at: int, digits: np.uint64, wrapped: bool
) -> tuple[np.uint64, int, int, int]:
    """Append digits while they fit. Returns the sum, how many fitted and did not, and the end."""
    taken, dropped = 0, 0
    while True:
        start = at
        while _is_digit(text[np.uint64(at)]) and digits < _FULL:
            digits = digits * _TEN + np.uint64(text[np.uint64(at)] - _ZERO)
            at += 1
        taken += at - start
        while _is_digit(text[at]):
            at, dropped = at + 1, dropped + 1
        if not (wrapped and text[at] == _NEWLINE):
            return digits, taken, dropped, at
        at += 1


@inline
def _read_exponent(text: Bytes, start: int, wrapped: bool) -> tuple[int, int]:
    if text[start] != _LOWER_E and text[start] != _UPPER_E:
        return 0, start
    at = _next(text, start, wrapped)
    sign = -1 if text[at] == _MINUS else 1
    if text[at] == _MINUS or text[at] == _PLUS:
        at = _next(text, at, wrapped)
    if not _is_digit(text[at]):
        return 0, start
    exponent = 0
    while _is_digit(text[at]):
        if exponent < 1 << 40:  # No overflow, and still out of range.
            exponent = 10 * exponent + (text[at] - _ZERO)
        at = _next(text, at, wrapped)
    return sign * exponent, at


@inline
def _nearest_double(digits: np.uint64, power: int, truncated: bool) -> float:
    if digits == np.uint64(0):
        return 0.0
    if not _LEAST_POWER <= power <= _GREATEST_POWER:
        return math.nan
    shift = leading_zeros(digits)
    product = _high_word(digits << np.uint64(shift), _MANTISSAS[power - _LEAST_POWER])
    spare = 11 - leading_zeros(product)  # Bits beyond the 53 of a double.
    remainder = np.int64(product & ((_ONE << np.uint64(spare)) - _ONE))
    half = 1 << (spare - 1)
    if half - (_DOUBT_IF_TRUNCATED if truncated else _DOUBT) <= remainder <= half:
        return math.nan
    rounded = np.int64(product >> np.uint64(spare)) + (remainder > half)
    return float(rounded * _SCALES[power - _LEAST_POWER] * _SHIFTS[64 + spare - shift])


@inline
def _high_word(a: np.uint64, b: np.uint64) -> np.uint64:
    """The upper 64 bits of a * b."""
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> _HALF_WORD, b & _LOW_HALF, b >> _HALF_WORD
    middle = a_high * b_low + (a_low * b_low >> _HALF_WORD)
    carry = a_low * b_high + (middle & _LOW_HALF)
    return a_high * b_high + (middle >> _HALF_WORD) + (carry >> _HALF_WORD)


@inline
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inline
def _next(text: Bytes, at: int, wrapped: bool) -> int:
    at += 1
    while wrapped and text[at] == _NEWLINE:
        at += 1
    return at
