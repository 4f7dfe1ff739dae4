"""One run of a student's network, as a graph of the operations that it did."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from grader.checks.mistakes import Crash, Mistake
from grader.checks.session import Session
from grader.checks.values import Handle, Value, copy_of, handle_of
from grader.model.errors import AssignmentError
from grader.model.messages import Message, text
from grader.model.settings import MEGABYTE
from grader.networks.guest import tracing
from grader.sandbox.host.protocol import Number, Text

# An example input: one array, or a tuple of them for a network that takes several.
Example = Any
Line = tuple[Number, Number] | None
Record = TypeVar("Record")
ROOM = 64 * MEGABYTE


class Step(msgspec.Struct):
    """One tensor: an "input", a "parameter", or the result of the torch function `name`."""

    name: Text
    # The numbers of the steps that it was computed from.
    sources: list[Number] = []
    shape: list[Number] = []
    line: Line = None
    # Whether it holds integers or booleans, which pass no gradient on.
    is_index: bool = False
    # A checksum, to find the step at which two runs part.
    first_row: float = 0
    # For a parameter that is not frozen: "trained", "cut", "unregistered" or "new".
    weight: Text = ""


class Trace(msgspec.Struct):
    steps: Annotated[list[Step], msgspec.Meta(min_length=1)]
    # The tensors that the network gave, as arrays, and the number of the step that made each.
    outputs: list[Any]
    ends: list[Number]
    changed_buffers: list[Text]

    def __post_init__(self) -> None:
        is_in_order = all(source < at for at, step in enumerate(self.steps) for source in step.sources)
        are_arrays = all(isinstance(each, np.ndarray) and each.dtype.kind == "f" for each in self.outputs)
        has_ends = len(self.ends) == len(self.outputs) and all(end < len(self.steps) for end in self.ends)
        if not (is_in_order and are_arrays and has_ends):
            raise ValueError("not a trace")

    def behind(self, ends: Iterable[int]) -> list[int]:
        """Return the steps whose numbers flow into `ends`, in order and with those."""
        found = set(ends)
        for at in reversed(range(len(self.steps))):
            if at in found:
                found.update(each for each in self.steps[at].sources if not self.steps[each].is_index)
        return sorted(found)

    def depths(self) -> dict[int, int]:
        """Return, for each step that the input flows into, the most layers with weights on the way there."""
        depths: dict[int, int] = {}
        weights: set[int] = set()
        for at, step in enumerate(self.steps):
            reached = [depths[each] for each in step.sources if each in depths]
            has_weights = not weights.isdisjoint(step.sources)
            if reached or step.name == "input":
                depths[at] = max(reached, default=0) + has_weights
            elif has_weights or step.name == "parameter":
                weights.add(at)
        return depths

    def tail(self, output: int) -> list[Step]:
        """Return an output's last steps, latest first, back to one that has weights or joins two branches."""
        steps = [self.steps[self.ends[output]]]
        while len(steps[-1].sources) == 1:
            steps.append(self.steps[steps[-1].sources[0]])
        return steps

    def parts_from(self, other: "Trace") -> Line:
        """Return the line of the first batch of numbers whose first row is not as in the other run."""
        pairs = zip(self.steps, other.steps, strict=False)
        batches = ((own, others) for own, others in pairs if own.shape[:1] == self.steps[0].shape[:1])
        return next((own.line for own, others in batches if own.first_row != others.first_row), None)


def session_of(value: Value) -> Session:
    session = handle_of(value).session if isinstance(value, Value) else None
    if not isinstance(session, Session):
        raise AssignmentError("this needs something of the student's, such as student.Net() or student.loss.")
    return session


def guest_of(value: Value, module: Any) -> Value:
    """Return one of the modules in `guest/`, in the kernel that `value` lives in."""
    return session_of(value).ask("import", module.__name__, handle=Handle(module.__name__))


def record_of(answer: Value, kind: type[Record]) -> Record:
    """Return what a module in `guest/` has reported. Student code runs beside it, so its form is checked."""
    try:
        return msgspec.convert(copy_of(answer, ROOM), kind)
    except msgspec.ValidationError:
        raise Mistake("wrong_type", "The answer is not right.") from None


def arrays_of(x: Example, least_rows: int = 2) -> list[Any]:
    arrays = [np.asarray(each) for each in (x if isinstance(x, tuple) else [x])]
    if not arrays or not all(each.ndim and len(each) >= least_rows for each in arrays):
        raise AssignmentError(f"the example input must be a batch of {least_rows} or more rows.")
    return [each.astype(np.float32) if each.dtype.kind == "f" else each for each in arrays]


def traced(
    model: Value, arrays: Sequence[Any], *, training: bool = False, backward: bool = False, seed: int = 0
) -> Trace:
    """Run the network once, in eval mode unless `training`. The same `seed` gives it the same random numbers."""
    session_of(model).ask("seed", seed)
    try:
        trace = record_of(guest_of(model, tracing).trace(model, list(arrays), training, backward), Trace)
    except Crash as crash:
        shapes = ", ".join(str(each.shape) for each in arrays)
        crash.hint = text("The network was given an input of shape {shape}.", shape=shapes)
        raise
    if not trace.outputs:
        raise Mistake("wrong_type", text("{name} gives no tensor.", name=handle_of(model).label))
    return trace


def mistake_at(value: Value, line: Line, id: str, message: Message, hint: Message) -> Mistake:
    """Return a mistake that is shown at a line which the kernel of `value` has named."""
    mistake = Mistake(id, message, hint)
    mistake.place = session_of(value).place_of(*line) if line else None
    return mistake
