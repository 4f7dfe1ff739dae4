"""Load handed-in weights into the networks that a notebook builds, and predict with them. It judges nothing."""

from __future__ import annotations

import importlib
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

# DataParallel and torch.compile keep the real network under these attributes, and so put them into names.
WRAPPERS = ("module", "_orig_mod")


class SavedModels:
    """Holds the files at `paths` as they were handed in, before the notebook can write over them."""

    def __init__(self, paths: list[str]) -> None:
        self._torch: Any = importlib.import_module("torch")
        self._torch.autograd.backward = _refuse_training
        self._files = {path: Path(path).read_bytes() for path in paths}
        self._namespace = vars(sys.modules["__main__"])
        self._recipes: dict[str, tuple[CodeType, dict[str, Any]]] = {}
        self._model: Any = None
        self._outputs: list[Any] = []

    def add(self, recipe: Callable[[], Any]) -> None:
        """Keep a recipe, with the notebook's variables as they are now. It runs only if it is needed."""
        self._recipes[recipe.__name__] = (recipe.__code__, dict(self._namespace))

    def load(self, path: str, recipe: str, part: int) -> tuple[int, str, float, str]:
        """Load one of a file's models: a whole one, or a state dict into what `recipe` builds.

        Return how many models the file has, the network's class ("" if there is no network), the share of
        the saved names that the network has, and why the weights do not fit ("" if they do).
        """
        code, variables = self._recipes[recipe]
        self._namespace.update(variables)
        saved = self._torch.load(io.BytesIO(self._files[path]), map_location="cpu", weights_only=False)
        parts = list(self._models_in(saved))
        state = parts[part] if parts and isinstance(parts[part], dict) else None
        model = eval(code, variables) if state else parts and parts[part]
        if not isinstance(model, self._torch.nn.Module):
            return len(parts), "", 0.0, ""
        while type(model).__name__ in ("DataParallel", "DistributedDataParallel", "OptimizedModule"):
            model = next(model.children())
        self._model, share, misfit = model.float().eval(), 1.0, ""
        if state:
            names = {_unwrapped(name): name for name in model.state_dict()}
            state = {names.get(_unwrapped(name), name): tensor for name, tensor in state.items()}
            share = len(state.keys() & names.values()) / len(state)
            try:
                model.load_state_dict(state)
            except RuntimeError as error:
                misfit = " ".join(str(error).partition("\n")[2].split())
        return len(parts), getattr(model, "original_name", type(model).__name__), share, misfit

    def predict(self, batch: list[Any]) -> list[Any]:
        """Return each tensor that the model gives for `batch[0]`, as an array.

        A kernel keeps every argument and answer, so these come in lists that can be emptied.
        """
        self._outputs.clear()
        self._torch.manual_seed(0)
        with self._torch.no_grad():
            output = self._model(self._torch.tensor(batch.pop()))
        if isinstance(output, Mapping):
            # torchvision's and Hugging Face's models name their main output.
            output = [output[name] for name in ("out", "logits") if name in output] or list(output.values())
        outputs = output if isinstance(output, (tuple, list)) else [output]
        self._outputs += [each.detach().numpy() for each in outputs if self._torch.is_tensor(each)]
        return self._outputs

    def _models_in(self, saved: Any) -> Iterator[Any]:
        """Yield the whole models and state dicts in a checkpoint. An optimiser's state has numbers for keys."""
        if isinstance(saved, self._torch.nn.Module):
            yield saved
        elif isinstance(saved, Mapping) and all(isinstance(name, str) for name in saved):
            if state := {name: each for name, each in saved.items() if self._torch.is_tensor(each)}:
                yield state
            for each in saved.values():
                yield from self._models_in(each)
        elif isinstance(saved, (tuple, list)):
            for each in saved:
                yield from self._models_in(each)


def _unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in WRAPPERS)


def _refuse_training(*args: Any, **kwargs: Any) -> None:
    raise RuntimeError("training does not run while saved weights are graded")
