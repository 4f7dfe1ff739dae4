"""The format of cases.json: for each task, some short series of calls and the reference's answers to them.

A mark (see `MARKS`) stands in a step for something that is not plain data. Its class name is stored.
"""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from grader.sandbox.guest.codec import Encoder, decode
from grader.sandbox.guest.codec.parts import Parts

# The keys that lead to a part of a value.
Path = tuple[Any, ...]
# In a shape, the side of a square picture that may have several sizes.
SIDE = -1
LIBRARY_OF_TAG = {"frame": "pandas", "series": "pandas", "tensor": "torch", "sparse": "scipy.sparse"}


@dataclass(frozen=True)
class Made:
    """The result of an earlier step or, with `argument`, the current value of that step's argument."""

    step: int
    path: Path = ()
    argument: str = ""


@dataclass(frozen=True)
class Named:
    """A definition of the student's, in the task's own file or in `module`."""

    name: str
    module: str = ""


@dataclass(frozen=True)
class Library:
    """A library's module, or the attribute at `path` in it."""

    module: str
    path: str


@dataclass(frozen=True)
class Source:
    """A function that students are given, with the variables that it reads."""

    source: str
    name: str
    variables: dict[str, Any]


@dataclass(frozen=True)
class Scaled:
    """A function whose real results are multiplied by `factor`."""

    function: Any
    factor: float


@dataclass(frozen=True)
class Private:
    """A part of an answer whose layout is the author's own, such as a cache. It is not compared."""


@dataclass(frozen=True)
class Varying:
    """A part of an answer that is random. Its shape is None if that is random too."""

    shape: tuple[int, ...] | None


MARKS: dict[str, Any] = {
    kind.__name__: kind for kind in (Made, Named, Library, Source, Scaled, Private, Varying)
}


class Chance(msgspec.Struct, frozen=True, omit_defaults=True):
    """The properties that a random answer of the reference has under every seed."""

    # The answer, with `Varying` for each random part.
    outline: Any
    # The lowest and the highest value of each measure.
    ranges: dict[str, tuple[float, float]]
    # What `replay.drawing` gave for the reference: the words, and its generators before and after.
    words: list[str] = []
    states: list[list[int]] = []


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    """One action: a call, reading or setting an attribute, or giving a model fixed weights."""

    action: Literal["call", "get", "set", "weights"]
    target: Any
    # The method or attribute of the target, if any.
    name: str = ""
    # By parameter. The first `positional` of them are passed by position.
    arguments: dict[str, Any] = {}
    positional: int = 0
    task: str = ""
    # By part: "result", "argument X", "attribute w" and so on. A step with none only prepares the next.
    answer: dict[str, Any] = {}
    chance: Chance | None = None
    # Whether the reference leaves all the arguments as they were.
    keeps_arguments: bool = False
    # The attributes that the reference reads and leaves as they were.
    keeps_attributes: list[str] = []
    # The parts in which a difference is a question to the teacher, such as "result[1]" or "self.w".
    unsure: list[str] = []

    @property
    def is_method(self) -> bool:
        """Whether it uses an object that an earlier step made. A torch module's `forward` has no `name`."""
        return isinstance(self.target, Made) and bool(self.name or "." in self.task)

    @property
    def expected(self) -> dict[str, Any]:
        """The answer or, where a random one was too large to store, its outline."""
        return self.answer or (self.chance.outline if self.chance else {})


class Network(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of the solution's network. Shapes leave the batch out."""

    # The name and the shape of each parameter.
    layers: list[Any]
    # Whether the task gives the size of them all.
    is_fixed: bool = False
    # For those that the task says how to draw: the index in `layers`, the mean and the spread.
    draws: list[tuple[int, float, float]] = []
    # Of the input. It is empty if none was found. `sides` are the lengths to try for SIDE.
    shape: list[int] = []
    sides: list[int] = []
    is_integer: bool = False
    # Whether the notebook itself gave it such an input.
    is_recorded: bool = False
    # The shape of each output, or None if that is free, and the index of the main one.
    outputs: list[list[int] | None] = []
    output: int = 0
    properties: list[str] = []


# Whether a varied case may be put to students. A doubtful one that they fail is a question to the teacher, and
# a bold one is kept only if samples of their work show it to be fair.
Fairness = Literal["fair", "doubtful", "bold"]


class Case(msgspec.Struct, frozen=True, omit_defaults=True):
    # Where the call was recorded, and what was then changed about it.
    origin: str
    steps: list[Step]
    change: str = ""
    # Its answer jumps at the slightest change of the input, or depends on how a tie is broken.
    on_boundary: bool = False
    # Students neither receive it nor see it in feedback, so that its answer cannot be written into their code.
    held_back: bool = False
    # One of the held-back cases of which each student meets only a few.
    in_pool: bool = False
    fairness: Fairness = "fair"
    # What groups of samples gave in place of the reference's answer, by the id of the question about each group.
    others: dict[str, Any] = {}
    # If the steps only make a network, to be judged by its properties. Such a case is a task's first.
    network: Network | None = None
    # For a loss: the index of an argument of the last step, and autograd's gradient by it.
    gradients: list[tuple[int, list[float]]] = []

    @property
    def kind(self) -> str:
        return kind_of(self.change)


def kind_of(change: str) -> str:
    """Return what was varied, as tasks.toml spells it. It is empty for a recorded case."""
    return change.partition(":")[0].replace(" ", "_")


class Task(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    file: str = ""
    is_variable: bool = False
    # The other tasks for which the reference's version may stand in, and those of them that are random.
    helpers: list[str] = []
    random_helpers: list[str] = []
    # Whether the solution's own code draws random numbers.
    draws: bool = False
    # The kinds of difference that only some tasks may accept, and the questions that only some may ask.
    freedoms: list[str] = []
    # For a variable: the variables that it is made from, and that depend on other tasks.
    inputs: list[str] = []
    # Whether its value is typed in, so that another one is a question. Then the choices that it depends on.
    is_choice: bool = False
    choices: list[str] = []
    # The other files that have this function. It passes if any copy is right.
    copies: list[str] = []
    # The parts that were found to be private. Where tasks.toml lists others, the teacher has edited it.
    private: list[str] = []
    # Definitions that its cases use.
    uses: list[str] = []
    # The large libraries that decoding its cases imports.
    libraries: list[str] = []
    # Encoded, as decoding a tensor imports torch. A task with none is left to a person.
    cases: list[Any] = []
    # Whether its cases pass no argument, so that their answer is all that there is to write.
    is_constant: bool = False
    # Whether most samples failed it, so that any other answer is a question.
    is_contested: bool = False
    title: str = ""
    # What its text bans: names as they are written there, and `bans.LOOPS`.
    bans: list[str] = []

    @property
    def public_cases(self) -> list[Any]:
        """The cases that the self-check may hold."""
        is_secret = self.is_variable or self.is_constant
        return [] if is_secret else [each for each in self.cases if not each.get("held_back")]


class Derived(msgspec.Struct, frozen=True):
    """The whole of cases.json."""

    format: Literal[1] = 1
    # A digest of the reference's code and the examples, as they were when this was derived.
    code_digest: str = ""
    # A digest of each file that was copied into the folder, to tell later whether the teacher has edited it.
    copied: dict[str, str] = {}
    # Modules that hold no task, and that a student may still have added to.
    open_files: list[str] = []
    tasks: dict[str, Task] = {}
    # How many submissions the cases were calibrated on, and where they lie from this folder.
    samples: int = 0
    samples_path: str = ""

    @property
    def has_several_notebooks(self) -> bool:
        return len({task.file for task in self.tasks.values() if not task.file.endswith(".py")}) > 1

    def to_json(self) -> bytes:
        """Return JSON with one case to a line. The standard library writes it, as msgspec would lose NaN."""
        content = json.dumps(msgspec.to_builtins(self), ensure_ascii=False, separators=(",", ":"))
        return (
            content.replace('{"origin":', '\n  {"origin":').replace(':{"name":', ':{\n "name":').encode()
            + b"\n"
        )


def encoded(case: Case) -> Any:
    def marked(mark: Any) -> Parts:
        return Parts(type(mark).__name__, *(getattr(mark, each.name) for each in dataclasses.fields(mark)))

    return msgspec.to_builtins(_converted(case, Encoder(marked).encode))


def libraries_in(encoded: Any) -> set[str]:
    """Return the large libraries that decoding these values imports."""
    if not isinstance(encoded, dict | list):
        return set()
    # A dict of parameters may have such a key too, but only a tag stands alone.
    own = {name for tag, name in LIBRARY_OF_TAG.items() if isinstance(encoded, dict) and [*encoded] == [tag]}
    return own.union(*map(libraries_in, encoded.values() if isinstance(encoded, dict) else encoded))


def decoded(stored: Any) -> Case:
    return _converted(msgspec.convert(stored, Case), lambda value: decode(value, MARKS))


def _converted(case: Case, convert: Callable[[Any], Any]) -> Case:
    def of_step(step: Step) -> Step:
        return msgspec.structs.replace(
            step,
            target=convert(step.target),
            arguments={name: convert(value) for name, value in step.arguments.items()},
            answer={part: convert(value) for part, value in step.answer.items()},
            chance=step.chance and msgspec.structs.replace(step.chance, outline=convert(step.chance.outline)),
        )

    others = {question: convert(answer) for question, answer in case.others.items()}
    return msgspec.structs.replace(case, steps=list(map(of_step, case.steps)), others=others)
