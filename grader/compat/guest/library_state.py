"""Keep the state that one process would share the same in both kernels: random generators and display options."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from grader.compat.guest.plain import SCALARS

TABLE_OPTIONS = ("precision", "max_rows", "min_rows", "max_columns", "max_colwidth", "width")


def _read_numpy_random(module: Any) -> list[Any]:
    name, key, *position = module.get_state()
    return [name, key.tobytes().hex(), *position]


def _write_numpy_random(module: Any, state: list[Any]) -> None:
    name, key, position, *gauss = state
    words = sys.modules["numpy"].frombuffer(bytes.fromhex(key), "uint32")
    module.set_state((name, words, min(max(position, 0), len(words)), *gauss))


def _write_torch(torch: Any, state: list[Any]) -> None:
    torch.set_rng_state(torch.frombuffer(bytearray.fromhex(state[0]), dtype=torch.uint8))
    torch.set_grad_enabled(bool(state[1]))


def _write_pandas(pandas: Any, values: list[Any]) -> None:
    for name, value in zip(TABLE_OPTIONS, values):
        pandas.set_option(f"display.{name}", value)


# For each module: how to read its state as JSON, and how to set it.
STATES: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], None]]] = {
    "random": (
        lambda module: module.getstate(),
        lambda module, state: module.setstate((state[0], tuple(state[1]), state[2])),
    ),
    "numpy.random": (_read_numpy_random, _write_numpy_random),
    "numpy": (
        lambda numpy: {
            name: each for name, each in numpy.get_printoptions().items() if type(each) in SCALARS
        },
        lambda numpy, options: numpy.set_printoptions(**options),
    ),
    "pandas": (
        lambda pandas: [pandas.get_option(f"display.{name}") for name in TABLE_OPTIONS],
        _write_pandas,
    ),
    "torch": (
        lambda torch: [torch.get_rng_state().numpy().tobytes().hex(), torch.is_grad_enabled()],
        _write_torch,
    ),
}


class LibraryState:
    """One kernel's view.

    The kernel that `leads` sends each state at first; the other sends only its own changes.
    """

    def __init__(self, *, leads: bool) -> None:
        self._leads = leads
        self._known: dict[str, Any] = {}

    def take_changes(self) -> dict[str, Any]:
        """Return the states that have changed since the last message, by module."""
        before, self._known = self._known, self._read()
        default = {} if self._leads else self._known
        return {
            name: state for name, state in self._known.items() if state != before.get(name, default.get(name))
        }

    def adopt(self, changes: dict[str, Any]) -> None:
        """Apply the other kernel's changes, for the modules that are loaded here."""
        for name, state in changes.items():
            with contextlib.suppress(Exception):
                read, write = STATES[name]
                write(sys.modules[name], state)
                self._known[name] = read(sys.modules[name])

    @staticmethod
    def _read() -> dict[str, Any]:
        states = {}
        for name, (read, _) in STATES.items():
            if name in sys.modules:
                with contextlib.suppress(Exception):
                    states[name] = read(sys.modules[name])
        return states
