"""Make the copy of an assignment that students may read: its public checks, and the reference's answers to them."""

import ast
import io
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from grader.assignment.data import PracticeData
from grader.assignment.files import CASES_NAME, RECORDING_NAME
from grader.assignment.folder import Assignment, function_name
from grader.assignment.modules import HIDDEN_MODULE, PUBLIC_MODULE
from grader.assignment.settings import FILE_NAME
from grader.checks.check import Check
from grader.checks.definitions.attempt import PUBLIC_SEEDS
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.definitions.declare import Declared
from grader.checks.reference import Exchange, Recorder, Recording
from grader.code.imports import imports_under
from grader.code.names import ANY_NAME
from grader.code.statements import Statement, split_statements
from grader.derive.checks import leniency
from grader.derive.checks.cases import Derived
from grader.files.disk import decode
from grader.files.notebooks import Cell
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from grader.predictions.settings import Feature
from grader.sandbox.guest.codec import Encoder

NO_ARGUMENTS: list[object] = [[], Encoder(str).encode({})]
PUBLIC_FILE = f"{PUBLIC_MODULE}.py"


def public_copy(assignment: Assignment, options: Options) -> dict[str, bytes]:
    """Return the files of the public copy, by path."""
    if authoring := assignment.format_authoring:
        own_settings = {path.name: path.read_bytes() for path in assignment.folder.glob(FILE_NAME)}
        return authoring.handout(Grader(assignment, options).spec) | own_settings
    code = _public_code(assignment)
    files = assignment.common_files() | {name: source.encode() for name, source in code.items()}
    for path in sorted(assignment.folder.glob("locale/*.po")):
        files[f"locale/{path.name}"] = _catalog_for(path.read_bytes(), code.values(), assignment)
    if assignment.derived:
        files[CASES_NAME] = _public_cases(assignment, assignment.derived.stored).to_json()
        files[leniency.FILE_NAME] = (assignment.folder / leniency.FILE_NAME).read_bytes()
    recording = record(assignment, options)
    if recording.cases or recording.hidden:
        files[RECORDING_NAME] = encode_recording(recording)
    return files


def record(assignment: Assignment, options: Options) -> Recording:
    """Run the public checks on the reference, and record what they ask of it and what it answers."""
    secret = _secret_ids(assignment)
    hidden = {check.id: check.points for check in assignment.checks if check.id in secret and check.needs}
    public = [check for check in assignment.checks if check.needs and check.id not in secret]
    if not any(check.uses_reference for check in public):
        return Recording(hidden=hidden)
    if assignment.reference is None:
        if assignment.recording is None:
            raise AssignmentError("A check uses the reference, and the folder has no reference solution.")
        return assignment.recording
    cases: dict[str, list[list[Exchange]]] = {}
    with closing(Grader(assignment, options).require_confinement()) as grader:
        assert grader.reference
        for seed in range(PUBLIC_SEEDS):
            # A derived check makes the same calls under every seed.
            public = [check for check in public if not (seed and _is_derived(check, assignment))]
            recorder = Recorder(grader.reference)
            with closing(grader.work_on(assignment.reference, recorder)) as work:
                work.secret_seed, work.seed = "", seed
                # Helpers are lent only where the student's own have failed, and have to be recorded too.
                declared = (check.declared for check in public if isinstance(check, DefinitionCheck))
                work.not_passed.update(*(each.working for each in declared))
                for check in public:
                    result = check.run(work).result
                    if result.status != "passed":
                        raise AssignmentError(f"The reference does not pass {check.id}: {result.message}")
            for check in public:
                cases.setdefault(check.id, []).append(recorder.cases.get(check.id, []))
    return Recording(
        cases={name: each for name, each in cases.items() if any(map(_has_inputs, each))}, hidden=hidden
    )


def _has_inputs(exchanges: Sequence[Exchange]) -> bool:
    """Return whether a check passed the reference anything. If not, what it read there is the answer itself."""
    return any(each.action in ("call", "set") and each.arguments[1:] != NO_ARGUMENTS for each in exchanges)


def _is_derived(check: Check, assignment: Assignment) -> bool:
    """Return whether the check comes from cases.json. A hand-written check of the same name replaces it."""
    by_hand = {
        each.id for module in (PUBLIC_MODULE, HIDDEN_MODULE) for each in assignment.declared(Declared, module)
    }
    return (
        bool(assignment.derived and check.id in assignment.derived.stored.tasks)
        and function_name(check.id) not in by_hand
    )


def _secret_ids(assignment: Assignment) -> set[str]:
    """Return the ids of the hidden checks, and of the derived checks that have no case to hand out."""
    tasks = assignment.derived.stored.tasks if assignment.derived else {}
    return {
        check.id
        for check in assignment.checks
        if check.hidden or (_is_derived(check, assignment) and not tasks[check.id].public_cases)
    }


def _public_cases(assignment: Assignment, stored: Derived) -> Derived:
    """Return cases.json with only the cases of public derived checks, less those that are held back."""
    derived = {check.id for check in assignment.checks if _is_derived(check, assignment)}
    public = derived - _secret_ids(assignment)
    tasks = {
        name: msgspec.structs.replace(task, cases=task.public_cases if name in public else [])
        for name, task in stored.tasks.items()
    }
    return Derived(open_files=stored.open_files, tasks=tasks)


def encode_recording(recording: Recording) -> bytes:
    """Return recorded.json. The standard library writes it, since msgspec would drop NaN and infinity."""
    return json.dumps(msgspec.to_builtins(recording), separators=(",", ":")).encode() + b"\n"


def _public_code(assignment: Assignment) -> dict[str, str]:
    """Return the source of checks.py without its hidden checks, and of the modules that it then imports."""
    hidden = {function_name(check.id) for check in assignment.checks if check.hidden}
    for declared in assignment.declared(Declared):
        code = declared.function.__code__
        is_in_public_file = Path(code.co_filename) == assignment.folder / PUBLIC_FILE
        if declared.id in hidden and not (is_in_public_file and code.co_qualname == declared.id):
            raise AssignmentError(
                f"The hidden check {declared.id} cannot be cut out of the handout. Move it to {HIDDEN_MODULE}.py."
            )
    public: dict[str, str] = {}
    pending = [PUBLIC_FILE]
    while pending:
        name = pending.pop()
        if name == f"{HIDDEN_MODULE}.py" and name in assignment.check_files:
            raise AssignmentError(f"{PUBLIC_FILE} imports {name}, so it cannot be handed out without it.")
        if name in assignment.check_files and name not in public:
            source = decode(assignment.check_files[name].read_bytes()) or ""
            public[name] = _without_hidden(source, hidden, assignment) if name == PUBLIC_FILE else source
            pending += _imported_files(name, public[name])
    return public


def _without_hidden(source: str, hidden: Collection[str], assignment: Assignment) -> str:
    """Cut the hidden checks out of `source`.

    If there are any, keep only the statements that public checks use, since a comment, a helper or an import could
    give a hidden check away.
    """
    statements = split_statements([Cell(None, source)])
    secret = {
        each
        for each in statements
        if getattr(each.tree[0], "decorator_list", ()) and each.names.binds & {*hidden}
    }
    if not secret:
        return source
    declarations = (Declared, Feature, PracticeData)
    used = {
        name for name, value in assignment.names_in(PUBLIC_MODULE).items() if isinstance(value, declarations)
    }
    used = (used - {*hidden}) | {ANY_NAME, "annotations"}
    kept: set[Statement] = set()
    while more := {each for each in statements if _touches(each, used)} - kept - secret:
        kept |= more
        used = used.union(*(each.names.reads for each in more))
    nodes = [_with_used_imports(node, used) for each in statements if each in kept for node in each.tree]
    return "\n\n".join(map(ast.unparse, nodes)) + "\n"


def _touches(statement: Statement, names: set[str]) -> bool:
    return bool(names & (statement.names.binds | statement.names.patches | statement.names.calls_on))


def _with_used_imports(node: ast.stmt, used: set[str]) -> ast.stmt:
    if isinstance(node, ast.ImportFrom):
        aliases = [alias for alias in node.names if (alias.asname or alias.name) in used]
        return ast.ImportFrom(node.module, aliases, node.level) if aliases else ast.Pass()
    return node


def _imported_files(name: str, source: str) -> Iterator[str]:
    """Yield every path that the relative imports in the file `name` may stand for."""
    for each in imports_under(ast.parse(source)):
        if each.level:
            folders = name.split("/")[: -each.level]
            parts = [*folders, *filter(None, each.module.split(".")), each.member]
            for length in range(len(folders) + 1, len(parts) + 1):
                yield "/".join(parts[:length]) + ".py"
                yield "/".join(parts[:length]) + "/__init__.py"


def _catalog_for(content: bytes, sources: Iterable[str], assignment: Assignment) -> bytes:
    """Return a .po file with only the translations that `sources` use.

    The rest may be a hidden check's words.
    """
    from babel.messages import Catalog
    from babel.messages.pofile import read_po, write_po

    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    # A check's title is the first paragraph of its docstring, on one line.
    texts |= {" ".join(each.strip().partition("\n\n")[0].split()) for each in texts}
    texts.add(assignment.settings.title)
    public = Catalog(charset="utf-8")
    for entry in read_po(io.BytesIO(content)):
        if entry.id and entry.id in texts:
            public.add(entry.id, entry.string)
    written = io.BytesIO()
    write_po(written, public, omit_header=True)
    return written.getvalue()
