"""Study the solution's PyTorch networks: their input, their properties, and whether their layers are free."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from grader.checks.mistakes import Mistake
from grader.checks.readers import as_array
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import Value, copy_of
from grader.derive.assembling import Assembler, CannotBeRepeated, task_of, where
from grader.derive.checks.cases import SIDE, Case, Made, Named, Network, Step
from grader.derive.checks.networks import (
    OTHER_LAYERS,
    PROPERTIES,
    QUESTIONS,
    example,
    expect_property,
    first_example,
    with_side,
)
from grader.derive.checks.playing import Player
from grader.derive.choosing import Chosen
from grader.derive.losses import with_gradients
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls
from grader.derive.task_text import TaskText, sentences_in
from grader.derive.tasks import TaskCode, written_attributes
from grader.derive.trials import Connect
from grader.networks.trace import traced
from grader.sandbox.guest.codec.arrays import tensor_copy

# The sides of the pictures that courses use, the quickest first.
SIDES = (32, 64, 28, 256, 128, 224, 96)
LAYERS = r"\b(layers|architecture|design|activations?|non-?linearity|слои|архитектур\w+)"
CHOICE = r"\b(choose|your choice|up to you|you (like|want|wish)|выбира|выбер)"
INVITES_CHOICE = rf"{CHOICE}[^.\n]{{0,20}}{LAYERS}|{LAYERS}[^.\n]{{0,60}}{CHOICE}|(your own|any) architecture"
SAYS_HOW_DRAWN = (
    r"\buniform|\bnormal distribution|\bgaussian|\brandn?\b|xavier|kaiming|равномерн|нормальн\w+ распредел"
)
# By question: the words with which a task's text asks for the property, unless their sentence leaves it open.
ASKS_FOR = {
    "last_activation": r"\blogits?\b|\bлогит|\b(no|without( an?y?)?) (last |final )?activation|без активации",
    "not_probabilities": r"\b(returns?|gives?|outputs?)\b.*\bprobabilit",
    "no_skip_connection": r"\bskip[- ]con|\bresidual",
    "no_unpooling": r"unpool",
    "modes_alike": r"dropout",
}
LEAVES_OPEN = (
    r"\b(may|can|could|might|or|try|optional\w*|consider|feel free|such as|for example|e\.g|etc|if|hint"
    r"|мож\w+|или|либо|попробу\w+|например|если|рекоменд\w+)\b"
)
ENOUGH_DRAWS = 100


class NetworkChooser:
    """Adds what PyTorch code needs to the cases of each task."""

    def __init__(self, marked: MarkedSolution, recordings: Sequence[NotebookCalls]) -> None:
        self._marked, self._recordings = marked, recordings
        # By the task that makes a network: the case that makes it, and what the text answers to its questions.
        self._studied: dict[TaskCode, tuple[Case, dict[str, str]] | None] = {}

    def chosen(
        self,
        text: TaskText,
        edited: Mapping[str, str],
        connect: Connect,
        choose: Callable[[Sequence[Case]], Chosen],
    ) -> Chosen:
        """Return the cases of a task. `edited` are the teacher's answers, and `choose` finds the usual cases."""
        task, maker, usual = text.task, _maker_of_layers(text.task, self._marked), None
        if maker is None:
            usual = choose([])
            if not task.holder and any(map(_makes_network, usual.cases)):
                maker = task
        if maker and maker not in self._studied:
            self._studied[maker] = _study(maker, self._marked, self._recordings, connect)
        case, answers = (maker and self._studied[maker]) or (None, {})
        if not (case and case.network and (case.network.shape or task is maker)):
            return with_gradients(usual or choose([]), text, connect)
        if case.network.shape and {**answers, **edited}.get(OTHER_LAYERS) == "accept":
            return Chosen(cases=[case], answers=answers)
        chosen = usual or choose([] if task is maker else _made_up_calls(case, case.network, task))
        chosen.cases = [case, *chosen.cases]
        # Where `__init__` has lost its points for other layers, a method may be right all the same.
        chosen.answers = {key: each for key, each in answers.items() if task is maker or key != OTHER_LAYERS}
        return chosen


def _made_up_calls(making: Case, network: Network, task: TaskCode) -> list[Case]:
    """Return a call whose numbers can be compared, for a method that the notebook cannot call here."""
    x, made = first_example(network), Made(len(making.steps) - 1)
    steps = [
        Step("weights", made, arguments={"weights": []}),
        Step("call", made, "eval"),
        Step("call", made, "", {"x": tensor_copy(x, x.dtype.name)}, 1, task.id),
    ]
    return [Case(making.origin, [*making.steps, *steps])]


def _makes_network(case: Case) -> bool:
    return any(part.startswith("shapes") for part in case.steps[-1].answer)


def _maker_of_layers(task: TaskCode, marked: MarkedSolution) -> TaskCode | None:
    """Return the `__init__` that students write for a torch module, if `task` is that or `forward` runs it."""
    maker = marked.tasks.get(task.id.rpartition(".")[0] + ".__init__")
    if maker is None or not marked.is_torch_module(task) or "forward" not in marked.methods:
        return None
    name = task.name.rpartition(".")[2]
    uses_layers = not marked.methods[name].reads.isdisjoint(written_attributes(maker.answer))
    is_run = name == "forward" or (uses_layers and name in marked.methods["forward"].reads)
    return maker if task is maker or is_run else None


def _study(
    maker: TaskCode, marked: MarkedSolution, recordings: Sequence[NotebookCalls], connect: Connect
) -> tuple[Case, dict[str, str]] | None:
    """Make the solution's network, and try it. Return None if it cannot be made or has no weights."""
    case, recorded = _making(maker, marked, recordings)
    told = _text_of(maker.holder or maker.name, marked)
    with suppress(ReferenceFailed, Mistake), connect() as connection:
        player = Player(Student(Session(lambda: connection, None)))
        model = [player.play(step) for step in case.steps][-1]
        shapes = copy_of(player.replay.named_shapes(model))
        if not shapes:
            return None
        layers = _answer_on_layers(shapes, case.steps[-1], maker, told, marked.told)
        network = Network(shapes, is_fixed=layers == "reject")
        if maker.draws and _says(told, SAYS_HOW_DRAWN):
            network = replace(network, draws=list(_draws(model, shapes)))
        network = _with_input(network, model, recorded)
        if network.shape:
            is_sure = bool(recorded) and maker.has_given_header
            network = replace(network, is_recorded=is_sure, properties=list(_properties(network, model)))
        return replace(case, network=network), _answers(network, layers, told, _has_sampler(maker, marked))
    return None


def _answers(network: Network, layers: str, told: str, has_sampler: bool) -> dict[str, str]:
    """Return what the task's text answers to the questions that its network may raise."""
    demands = [each for each in sentences_in(told) if not _says(each, LEAVES_OPEN)]
    answers = {
        name: "reject" for name, words in ASKS_FOR.items() if any(_says(each, words) for each in demands)
    }
    if not has_sampler:
        answers["random_in_eval"] = "reject"
        if layers == "accept":
            answers.setdefault("modes_alike", "accept")
    possible = {QUESTIONS.get(name) for name in network.properties}
    # With no input, nothing at all is known of a network with other layers.
    is_answered = layers == "reject" or (layers and network.shape)
    return ({OTHER_LAYERS: layers} if is_answered else {}) | {
        name: answer for name, answer in answers.items() if name in possible
    }


def _has_sampler(maker: TaskCode, marked: MarkedSolution) -> bool:
    """Whether a method draws random numbers itself, as a VAE does. That is no matter of taste, as dropout is."""
    return any(
        each.draws and each.holder == maker.holder and each is not maker for each in marked.tasks.values()
    )


def _says(told: str, pattern: str) -> bool:
    return bool(re.search(pattern, told, re.IGNORECASE))


def _making(maker: TaskCode, marked: MarkedSolution, recordings: Sequence[NotebookCalls]) -> tuple[Case, Any]:
    """Return the steps that make the network as the notebook does, and the shape and dtype that it was given."""
    notes = [(each, number, note) for each in recordings for number, note in each.notes.items()]
    for recording, number, note in sorted(notes, key=lambda each: (not each[2].maps, each[2].depth)):
        if task_of(note, recording, marked) is maker:
            with suppress(CannotBeRepeated):
                case = Assembler(maker, recording, marked, (), stands_in=False).case(number)
                return case, note.maps and note.maps[0]
    return Case(
        where(maker.statement.place()), [Step("call", Named(maker.holder or maker.name), task=maker.id)]
    ), None


def _text_of(name: str, marked: MarkedSolution) -> str:
    """Return the definition as students get it, and the text above it, back to the definition before."""
    texts: list[str] = []
    for cell in marked.blank:
        if cell.kind != "code":
            texts.append(cell.source)
        elif found := re.search(
            rf"^(#.*\n)*(class|def) {name}\b.*(\n([ \t#].*)?)*", cell.source, re.MULTILINE
        ):
            return "\n".join([*texts, found[0]])
        elif re.search(r"^(class|def) ", cell.source, re.MULTILINE):
            texts = []
    return ""


def _answer_on_layers(shapes: list[Any], making: Step, maker: TaskCode, own_text: str, all_text: str) -> str:
    """Say whether other layers are right. The first line that applies decides:

    the text invites a choice                                       accept
    the text or the arguments account for every layer               reject
    the solution types in a width that students are never told      accept
    anything else                                                   the teacher is asked
    """
    if _says(own_text, INVITES_CHOICE):
        return "accept"
    sizes = [int(each) for each in re.findall(r"\d+", str([*making.arguments.values()]))]
    # Such as the four gates of an LSTM, or an input beside a state.
    given = {1, *(k * each for each in sizes for k in (1, 2, 3, 4)), *(a + b for a in sizes for b in sizes)}
    layers = [(name, shape) for name, shape in shapes if len(shape) > 1] or shapes
    widths = [str(shape[0]) for _, shape in layers if shape and shape[0] not in given]
    # A number may stand in the text for something else, such as a picture's side. So each layer needs its own.
    numbers = iter(_numbers_in(own_text))
    has_all_widths = all(width in numbers for width in widths)
    unnamed = [name for name, _ in layers if name.removesuffix(".weight") not in own_text]
    if has_all_widths and min(len(unnamed), len(layers) - len(widths)) <= max(len(sizes) - 1, 1):
        return "reject"
    typed = {str(each.value) for each in maker.answer if isinstance(each, ast.Constant)}
    return "accept" if typed.intersection(widths).difference(_numbers_in(all_text)) else ""


def _numbers_in(told: str) -> list[str]:
    return re.findall(r"\d+", re.sub(r"\b(data|https?):\S+", "", told))


def _draws(model: Value, shapes: list[Any]) -> Iterator[tuple[int, float, float]]:
    for index, (name, shape) in enumerate(shapes):
        if (
            "." not in name
            and math.prod(shape) >= ENOUGH_DRAWS
            and (own := as_array(getattr(model, name))).std()
        ):
            yield index, float(own.mean()), float(own.std())


def _with_input(network: Network, model: Value, recorded: Any) -> Network:
    """Find an input that the solution takes: the notebook's own, or else one that suits its first weights."""
    is_integer = bool(recorded) and "int" in recorded[1]

    def outputs_for(shape: Sequence[int], side: int) -> list[list[int]] | None:
        with suppress(ReferenceFailed, Mistake):
            outputs = traced(model, [example(with_side(shape, side), is_integer)]).outputs
            if all(each.shape[:1] == (2,) for each in outputs):
                return [list(each.shape[1:]) for each in outputs]
        return None

    for shape, side in _candidates(network.layers, recorded):
        if outputs := outputs_for(shape, side):
            sizes = [math.prod(each) for each in outputs]
            # Beside a reconstruction, the other outputs are codes of the author's own size.
            whole = math.prod(with_side(shape, side))
            output = sizes.index(whole) if whole in sizes else 0
            larger = outputs_for(shape, 2 * side) if SIDE in shape and side <= SIDES[1] else None
            wanted, sides = outputs[output], [side]
            if larger and all(
                b in (a, 2 * a * (a == side)) for a, b in zip(wanted, larger[output], strict=True)
            ):
                wanted = [a if a == b else SIDE for a, b in zip(wanted, larger[output], strict=True)]
                sides = list(dict.fromkeys([side, *(recorded[0][-1:] if recorded else ()), *SIDES]))
            kept = [wanted if each == output else None for each in range(len(outputs))]
            found = {"shape": shape, "sides": sides, "outputs": kept, "output": output}
            return replace(network, is_integer=is_integer, **found)
    return network


def _candidates(layers: list[Any], recorded: Any) -> Iterator[tuple[list[int], int]]:
    """Yield shapes of one row, each with a length for SIDE."""
    if recorded:
        shape = recorded[0][1:]
        if len(shape) == 3 and shape[1] == shape[2] > SIDES[1]:
            yield [shape[0], SIDE, SIDE], SIDES[0]
        yield shape, 0
    elif first := next((shape for _, shape in layers if len(shape) > 1), None):
        if len(first) == 4:
            yield from (
                (shape, side) for shape in ([first[1], SIDE, SIDE], [SIDE, SIDE, first[1]]) for side in SIDES
            )
        else:
            pictures = ([depth, side, side] for depth in (1, 3) for side in SIDES)
            yield from ((each, 0) for each in pictures if math.prod(each) == first[1])
            yield from (([each], 0) for each in (first[1], first[0]))


def _properties(network: Network, model: Value) -> Iterator[str]:
    x = first_example(network)
    output = with_side(network.outputs[network.output] or [], network.sides[0])
    for name in PROPERTIES:
        # A reconstruction may as well end in a sigmoid.
        if not (name == "logits" and math.prod(output) == x[0].size):
            with suppress(ReferenceFailed, Mistake):
                expect_property(name, model, x, network.output)
                yield name
