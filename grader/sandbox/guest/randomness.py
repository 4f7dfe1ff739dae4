"""Seeds the random generators that a notebook may use, so that the same code gets the same grade."""

from __future__ import annotations

import random
import sys
from typing import Any

from grader.sandbox.guest.patches import when_imported

_number = 0


def install(number: int) -> None:
    """Seed the libraries that are loaded now, and the others as they are imported."""
    for module, seed_library in LIBRARIES.items():
        if module not in sys.modules:
            when_imported(module, seed_library)
    seed(number)


def seed(number: int) -> None:
    global _number
    _number = number
    random.seed(number)
    for module, seed_library in LIBRARIES.items():
        if module in sys.modules:
            seed_library(sys.modules[module])


def _seed_numpy(numpy_random: Any) -> None:
    numpy_random.seed(_number)
    # Where `default_rng()` and `RandomState()` get their entropy when they are given no seed.
    numpy_random.bit_generator.randbits = random.Random(_number).getrandbits


def _seed_torch(torch: Any) -> None:
    torch.default_generator.manual_seed(_number)


LIBRARIES = {"numpy.random": _seed_numpy, "torch": _seed_torch}
