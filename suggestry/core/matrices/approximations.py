"""Logarithms and powers for compiled loops, to about six digits. Unlike the C library's, they are vectorised."""

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

_LN_2 = np.float32(np.log(2))
_ONE, _MANTISSA = np.int32(127 << 23), np.int32((1 << 23) - 1)


def _series(function: np.ufunc, degree: int) -> tuple[np.float32, ...]:
    """The coefficients of (function(x) - function(0)) / x between 0 and 1, highest first."""
    fitted = Chebyshev.interpolate(lambda x: (function(x) - function(0)) / x, degree, domain=[0, 1])
    return tuple(np.float32(each) for each in fitted.convert(kind=Polynomial).coef[::-1])


_LOG, _EXP2 = _series(np.log1p, 6), _series(np.exp2, 4)


@njit(cache=True, fastmath=True, forceinline=True)
def log(x: np.float32) -> np.float32:
    """The natural logarithm of a finite number above zero.

    >>> round(log(np.float32(1)), 5), round(log(np.float32(1000)), 4)
    (0.0, 6.9078)
    """
    bits = np.float32(x).view(np.int32)
    f = np.int32(bits & _MANTISSA | _ONE).view(np.float32) - np.float32(1)
    a, b, c, d, e, g, h = _LOG
    series = (((((a * f + b) * f + c) * f + d) * f + e) * f + g) * f + h
    return np.float32(np.int32(bits - _ONE >> 23)) * _LN_2 + series * f


@njit(cache=True, fastmath=True, forceinline=True)
def exp2(x: np.float32) -> np.float32:
    """2 to the power of a number between -126 and 127.

    >>> round(exp2(np.float32(0)), 5), round(exp2(np.float32(-1.5)), 5)
    (1.0, 0.35355)
    """
    whole = np.floor(x)
    f = x - whole
    a, b, c, d, e = _EXP2
    series = (((a * f + b) * f + c) * f + d) * f + e
    return np.float32((np.float32(1) + series * f) * np.int32((np.int32(whole) << 23) + _ONE).view(np.float32))
