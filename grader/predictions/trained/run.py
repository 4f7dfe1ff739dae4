"""Find the one model that a student's weights and notebook make, and have it predict for the hidden inputs."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.checks.check import STAFF_CAUSE
from grader.checks.connection import KernelConnection
from grader.checks.mistakes import Crash, Mistake
from grader.checks.outside_causes import outside_cause
from grader.checks.session import Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Work
from grader.files.weights import LEFT_OUT, is_weights
from grader.model.errors import GraderError, SystemFault
from grader.model.messages import Message, joined, shortened, text
from grader.model.result import Place, note
from grader.model.settings import MEGABYTE
from grader.predictions.form import FormReport, FoundTable
from grader.predictions.trained.recipes import Recipes
from grader.predictions.trained.task import ModelTask
from grader.sandbox.host.protocol import Fault
from grader.sandbox.host.sandbox import Sandbox

# A batch has about this many numbers, and at least two rows, since `squeeze` would drop the axis of one.
BATCH_NUMBERS, MOST_BATCH_ROWS, OUTPUT_BYTES = 1 << 18, 256, 256 * MEGABYTE
FINAL_NAME = re.compile("best|final|submi", re.IGNORECASE)
# Names of libraries' own functions and classes.
OTHER_WAYS_TO_SAVE = {"save_file", "save_model", "save_pretrained", "save_weights", "onnx", "safetensors"}
RESCALINGS = {"Normalize", "StandardScaler", "MinMaxScaler"}


@dataclass
class Model:
    """One way to load the weights: a part of a file, in the network of a recipe."""

    path: str
    recipe: str
    part: int
    network: str
    # Whether it takes each input as one flat row.
    is_flat: bool = False

    @property
    def name(self) -> Message:
        return text("{network} with {file}", network=self.network, file=self.path)


class Undecided(GraderError):
    """The grader cannot tell how to build or feed the model, so a person has to look."""


def run_model(task: ModelTask, work: Work) -> FoundTable:
    """Return the model's predictions, or why there are none."""
    if not work.runs_code:
        message = text("The notebook was not run, so its model was not loaded.")
        return FoundTable(obstacle=("not_run", message))
    given, files = [*work.spec.given.values(), *task.files.values()], work.submission.files
    by_content = {content: path for path, content in files.items() if is_weights(content)}
    paths = sorted(path for content, path in by_content.items() if content not in given)
    try:
        if not paths:
            _require_all_read(work)
            if _names_in(work) & OTHER_WAYS_TO_SAVE:
                raise Undecided(
                    text("The notebook saves its model in a format that the grader does not read.")
                )
            hint = 'Save them with torch.save(model.state_dict(), "model.pt"), and hand that in beside the notebook.'
            raise Mistake("no_weights", "No file of PyTorch weights was found.", hint)
        if work.lacks("torch"):
            why = "This is not graded yet: it needs {package}, which the grading machine lacks."
            raise SystemFault(text(why, package="torch"))
        recipes = Recipes(work.program.main, [*work.given_modules, *work.spec.modules], paths)
        libraries = work.program.main.libraries | {"torch"}
        with closing(work.new_sandbox(libraries, recipes.statements)) as sandbox:
            return ModelRun(task, work, recipes, sandbox).found(paths)
    except Mistake as mistake:
        return FoundTable(FormReport([mistake]))
    except Undecided as doubt:
        return FoundTable(obstacle=("assignment", doubt.message))


class ModelRun:
    """Works in a kernel of its own, which no other check shares, as the hidden inputs go there."""

    def __init__(self, task: ModelTask, work: Work, recipes: Recipes, sandbox: Sandbox) -> None:
        self._task, self._work, self._recipes, self._sandbox = task, work, recipes, sandbox
        # Why a network could not be built, or a file not be read.
        self._faults = list((run := sandbox.run_base()).faults.values())
        # For each network that the weights do not fit: the share of their names that it has, and a message.
        self._misfits: list[tuple[float, Message]] = []
        connection = KernelConnection(sandbox, run, ["__main__"])
        connection.allow(work.spec.limits.submission_seconds, "submission_seconds")
        self._kernel = Student(Session(lambda: connection, Place(None, 0)))

    def found(self, paths: list[str]) -> FoundTable:
        models = [model for path in paths for model in self._fitting(path)]
        if not models:
            return self._nothing_fits(paths)
        models = [each for each in models if FINAL_NAME.search(each.path.rpartition("/")[2])] or models
        model = models[-1]
        if self._task.key is None:
            message = text("{model} loads. Only your teacher has the inputs to score it.", model=model.name)
            return FoundTable(obstacle=("no_key", message))
        found = self._on_hidden_inputs(model, self._rehearse(models))
        is_raw = self._task.inputs.min() >= 0
        if is_raw and _names_in(self._work) & RESCALINGS:
            found.doubt = text("The notebook rescales its inputs, and the hidden ones went in as they are.")
        found.notes.append(note("model_loaded", text("The model is {model}.", model=model.name)))
        if others := ", ".join(path for path in paths if path != model.path):
            names = {"file": model.path, "others": others}
            message = text("Of several files, {file} was graded. The others: {others}.", **names)
            found.flags.append(note("close_choice", message))
        return found

    def _rehearse(self, models: list[Model]) -> int:
        """Try the models on made-up inputs, where errors and shapes may be shown. The last one stays loaded.

        Return which of its outputs is the prediction.
        """
        task = self._task
        inputs = np.random.default_rng(0).random((3, *task.inputs.shape[1:])).astype(task.inputs.dtype)
        outputs, *others = [self._tried(model, inputs) for model in models]
        if any(list(map(_as_bytes, each)) != list(map(_as_bytes, outputs)) for each in others):
            names = joined([*{str(each.name): each.name for each in models}.values()][:5], "; ")
            why = "It is unclear which model is meant, and they predict differently: {models}."
            raise Undecided(text(why, models=names))
        usable = [at for at, each in enumerate(outputs) if task.lined_up(each, len(inputs)) is not None]
        shapes = ", ".join(str(np.shape(each)) for each in outputs) or "None"
        if not usable and len(outputs) == 1:
            why = "For inputs of shape {given}, the model's output has the wrong shape: {got}."
            hint = text(
                "For each input, return a score for each class, or for each class and pixel of a mask."
            )
            is_of_classes = task.expected.predicts != "numbers"
            raise Mistake(
                "wrong_shape", text(why, given=inputs.shape, got=shapes), hint if is_of_classes else None
            )
        if len(usable) != 1:
            why = "It is unclear which of the model's outputs is the prediction: {got}."
            raise Undecided(text(why, got=shapes))
        return usable[0]

    def _fitting(self, path: str) -> list[Model]:
        """Return the ways to load a file. A network that the notebook is seen to save rules out the others."""
        for recipes in self._recipes.likely(path):
            if models := [model for recipe in recipes for model in self._loaded(path, recipe.name)]:
                return models
        models = [model for recipe in self._recipes.all for model in self._loaded(path, recipe.name)]
        # Weights fit a class whatever activation it is given, so one that could not be built may be the right one.
        return [] if any(model.network in self._recipes.unbuilt for model in models) else models

    def _loaded(self, path: str, recipe: str) -> Iterator[Model]:
        part, count = 0, 1
        while part < count:
            try:
                count, network, share, misfit = copy_of(
                    self._kernel["_saved_models"].load(path, recipe, part)
                )
            except Crash as crash:
                self._faults.append(crash.fault)
                return
            if misfit:
                details = {"file": path, "network": network, "why": shortened(misfit, 400)}
                self._misfits.append((share, text("{file} does not fit {network}: {why}", **details)))
            elif network:
                yield Model(path, recipe, part, network)
            part += 1

    def _nothing_fits(self, paths: list[str]) -> FoundTable:
        """Fail only if every network was built, and one of them is plainly another version of the saved one."""
        _require_all_read(self._work)
        if outside := outside_cause(self._faults, self._work):
            flag = note(STAFF_CAUSE, outside.for_staff)
            return FoundTable(obstacle=(outside.cause, outside.for_student), flags=[flag])
        share, closest = max(self._misfits, key=lambda each: each[0], default=(0, None))
        if closest and share >= 0.5 and not (self._faults or self._recipes.unbuilt):
            hint = text("Hand in the notebook that trained these weights, with its network unchanged.")
            raise Mistake("weights_do_not_fit", closest, hint)
        message = text("The grader cannot tell how to build the network for {files}.", files=", ".join(paths))
        reasons = [*filter(None, [closest]), *map(_told, self._faults[-1:])]
        raise Undecided(joined([message, *reasons], "\n"))

    def _tried(self, model: Model, inputs: Any) -> list[Any]:
        """Load the model and return its outputs. Many a notebook flattens the inputs outside its network."""
        self._kernel["_saved_models"].load(model.path, model.recipe, model.part)
        try:
            return self._outputs(model, inputs)
        except Crash as crash:
            model.is_flat = True
            try:
                return self._outputs(model, inputs)
            except Crash:
                why = "The model fails on inputs of shape {shape}: {error}"
                raise Undecided(text(why, shape=inputs.shape, error=_told(crash.fault))) from None

    def _outputs(self, model: Model, inputs: Any) -> list[Any]:
        inputs = inputs.reshape(len(inputs), -1) if model.is_flat else inputs
        return list(copy_of(self._kernel["_saved_models"].predict([inputs]), OUTPUT_BYTES))

    def _on_hidden_inputs(self, model: Model, position: int) -> FoundTable:
        """Predict with the loaded model. Whatever the kernel says from here on may quote the inputs."""
        task, faults, outputs = self._task, dict(self._sandbox.faults), list[Any]()
        rows = min(max(2, BATCH_NUMBERS // task.inputs[0].size), MOST_BATCH_ROWS)
        try:
            for batch in np.array_split(task.inputs, max(1, len(task.inputs) // rows)):
                output = self._outputs(model, batch)[position]
                outputs.append(task.lined_up(output, len(batch)))
                if outputs[-1] is None or np.isnan(output).any():
                    message = text("For some hidden inputs the model gives NaN, or another shape.")
                    return FoundTable(FormReport([Mistake("bad_outputs", message)]))
        except SystemFault:
            raise
        except Exception as error:
            message = text("The model did not finish on the hidden inputs. Your teacher will see why.")
            why = _told(error.fault) if isinstance(error, Crash) else text("{error}", error=repr(error))
            return FoundTable(obstacle=("assignment", message), flags=[note(STAFF_CAUSE, why)])
        finally:
            self._sandbox.faults = faults
        return FoundTable(FormReport(labels=task.predictions(np.concatenate(outputs))))


def _names_in(work: Work) -> set[str]:
    """Return the names and the attributes that the student's code uses."""
    nodes = (node for source in work.sources for each in source.statements for node in each.walk())
    return {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}


def _as_bytes(output: Any) -> bytes:
    return np.asarray(output).tobytes()


def _told(fault: Fault) -> Message:
    if fault.place is None:
        return fault.message
    return text("{error} ({where})", error=fault.message, where=fault.place.describe())


def _require_all_read(work: Work) -> None:
    """Raise Undecided if a file that may be the weights was left out for its size."""
    if names := ", ".join(path for path, content in work.submission.files.items() if content == LEFT_OUT):
        why = work.spec.limits.exceeded("file_mb")
        raise Undecided(text("{file} was not read: {why}.", file=names, why=why))
