"""Checked calls into the C library."""

from __future__ import annotations

import ctypes
import os
from functools import cache


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(function: str, *args: object) -> int:
    # These functions are variadic, so an integer must fill its whole register.
    outcome: int = getattr(libc(), function)(*[ctypes.c_long(a) if isinstance(a, int) else a for a in args])
    if outcome < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return outcome
