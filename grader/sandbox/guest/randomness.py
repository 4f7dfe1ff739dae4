"""Seeds the random generators that a notebook may use, so that the same code gets the same grade."""

from __future__ import annotations

import functools
import random
import sys
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.patches import when_imported


class Randomness:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        # For each generator that only we have seeded: how to read its state, and that state at the time.
        self._fresh: dict[str, tuple[Callable[[], Any], Any]] = {}
        self._has_drawn = False
        self._is_first_seed = True
        self._seeders = {
            "random": self._seed_python,
            "numpy.random": self._seed_numpy,
            "torch": self._seed_torch,
        }
        for module, seeder in self._seeders.items():
            when_imported(module, seeder)
        when_imported("numpy.random", self._notice_seeding)
        self._repeat_unseeded_generators()
        self._notice_seeding(random)

    def reseed(self, seed: int) -> None:
        self._has_drawn = self.has_drawn_unseeded()
        self._seed, self._is_first_seed = seed, False
        self._fresh.clear()
        for module, seeder in self._seeders.items():
            if module in sys.modules:
                seeder(sys.modules[module])

    def has_drawn_unseeded(self) -> bool:
        """Whether numbers were drawn that a `seed` call elsewhere in the notebook would have changed."""
        return self._has_drawn or any(read() != state for read, state in self._fresh.values())

    def _seed_python(self, module: Any) -> None:
        module.seed(self._seed)
        self._entropy = random.Random(self._seed ^ 1)
        self._remember(module, module.getstate)

    def _repeat_unseeded_generators(self) -> None:
        """Make `random.Random()` and `random.seed()` repeatable. They would take a seed from the system."""
        real_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            real_seed(generator, self._entropy.getrandbits(128) if a is None else a, version)

        random.Random.seed = seed  # type: ignore[assignment, method-assign]
        vars(random)["seed"] = vars(random)["_inst"].seed

    def _seed_numpy(self, module: Any) -> None:
        def state() -> tuple[Any, ...]:
            _, key, *position = module.get_state()
            return (key.tobytes(), *position)

        module.seed(self._seed)
        # Where `default_rng()` and `RandomState()` get their entropy when they are given no seed.
        module.bit_generator.randbits = random.Random(self._seed).getrandbits
        self._remember(module, state)

    def _seed_torch(self, module: Any) -> None:
        module.default_generator.manual_seed(self._seed)
        self._remember(module, lambda: module.get_rng_state().tolist())

    def _remember(self, module: Any, read: Callable[[], Any]) -> None:
        if self._is_first_seed:
            self._fresh[module.__name__] = (read, read())

    def _notice_seeding(self, module: Any) -> None:
        """Stop watching a generator once the code seeds it: later draws depend on nothing that ran before."""
        real_seed = module.seed

        @functools.wraps(real_seed)
        def seed(*args: Any, **kwargs: Any) -> None:
            if module.__name__ in self._fresh:
                read, state = self._fresh.pop(module.__name__)
                self._has_drawn |= read() != state
            real_seed(*args, **kwargs)

        module.seed = seed
