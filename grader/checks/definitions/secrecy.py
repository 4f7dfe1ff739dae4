"""Keep what a student is told free of secret inputs, and of answers that could be pasted in."""

from grader.checks.comparison import is_table
from grader.checks.mistakes import MaybeRounding, Mistake
from grader.model.messages import joined, text
from grader.model.result import CheckResult, Note, note

# The message of such a mistake names a shape, a type or an arrangement, and no value.
ABOUT_FORM = (
    "wrong_shape",
    "wrong_type",
    "returns_none",
    "not_finite",
    "other_numbering",
    "other_layout",
    "other_parts",
)


def without_inputs(result: CheckResult) -> tuple[CheckResult, Note]:
    """Return a result that says nothing of the secret input behind it, and a flag that tells staff the rest.

    Even an error's text is left out, since the student's code can put its input there.
    """
    flag = note(
        "fails_only_secret",
        text("{check} fails only on secret inputs: {why}", check=result.id, why=result.message),
    )
    message = text(
        "It does not give the right answer on inputs that the self-check does not have. They are kept secret."
    )
    if result.cause == "question":
        return result.changed(
            text=text("It differs from the solution on a secret input."), picture=None
        ), flag
    return result.changed(text=message, mistake="secret_input", hint=None, picture=None), flag


def without_right_value(mistake: Mistake) -> Mistake:
    """Return the mistake as it may be told of a variable, whose right value is the whole answer."""
    if not mistake.differences or mistake.id in ABOUT_FORM or isinstance(mistake, MaybeRounding):
        return mistake
    got, expected, name = mistake.differences[0]
    if is_table(expected) and expected.ndim == 2 and set(got.columns) != set(expected.columns):
        return mistake
    told = Mistake(None, text("{name} does not have the right value.", name=name), credit=mistake.credit)
    if mistake.relation:
        told.id, told.hint = mistake.id, mistake.hint
        told.message = joined([told.message, mistake.relation])
    told.doubt, told.question, told.is_rejected = mistake.doubt, mistake.question, mistake.is_rejected
    return told
