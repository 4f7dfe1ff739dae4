"""The state that each plan starts from, whatever the plan before it did."""

import builtins
import importlib
import io
import math
import os
import random
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np


class Discard(io.TextIOBase):
    """Standard output that is counted and dropped."""

    count = 0
    encoding = "utf-8"

    def write(self, content: str) -> int:
        self.count += len(content)
        return len(content)

    def close(self) -> None:
        pass

    def fileno(self) -> int:
        return 1


class CleanState:
    def __init__(self, namespace: dict[str, Any], seed: int) -> None:
        self._seed = seed
        self._folder = Path.cwd()
        self._output = Discard()
        self._environment = dict(os.environ)
        self._recursion_limit = sys.getrecursionlimit()
        self._dictionaries = [namespace, *map(vars, (builtins, math, np, np.random, np.linalg, random))]
        self._contents: list[dict[str, Any]] = []

    def reset(self) -> None:
        # Taken here and not earlier, because IPython adds builtins of its own for the length of the request.
        self._contents = self._contents or [dict(dictionary) for dictionary in self._dictionaries]
        for dictionary, content in zip(self._dictionaries, self._contents, strict=True):
            dictionary.update(content)
            for name in dictionary.keys() - content.keys():
                # Importing numpy.linalg or the like adds it to numpy, once only.
                if dictionary is self._dictionaries[0] or not isinstance(dictionary[name], type(sys)):
                    del dictionary[name]
        os.chdir(self._folder)
        os.environ.update(self._environment)
        sys.setrecursionlimit(self._recursion_limit)
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        np.seterr(all="ignore")
        random.seed(self._seed)
        np.random.seed(self._seed)
        # Where `default_rng()` and `RandomState()` get their entropy when they are given no seed.
        vars(importlib.import_module("numpy.random.bit_generator"))["randbits"] = random.Random(
            self._seed
        ).getrandbits

    def fresh_output(self) -> Discard:
        self._output.count = 0
        sys.stdout = sys.stderr = self._output  # type: ignore[assignment, unused-ignore]
        return self._output
