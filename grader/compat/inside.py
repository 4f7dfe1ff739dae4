"""Decide which tests can only run inside the student's process, from the teacher's code alone."""

import ast
import builtins
import math
import re
from collections.abc import Callable
from contextlib import suppress

from grader.code.reach import FAMILIAR, Reach

# Each reason completes "it runs inside because it…". A name also covers everything within it.
TARGETS = {
    "replaces part of Python": "unittest.mock mock builtins sys.stdin sys.modules sys.path sys.argv os.environ",
    "runs or loads the student's code itself": """
        pickle.load pickle.loads joblib torch.load pandas.read_pickle shelve marshal subprocess os.system os.popen
        importlib runpy doctest __main__ pytest.main IPython.get_ipython inspect.stack inspect.currentframe
        sys._getframe""",
    "measures time or memory": """
        timeit time.time time.perf_counter time.process_time time.monotonic tracemalloc cProfile resource gc weakref
        sys.getsizeof sys.getrefcount numpy.shares_memory numpy.may_share_memory""",
    "depends on the state of the process": """
        threading multiprocessing concurrent asyncio signal tempfile socket sqlite3.connect logging.getLogger
        sys.settrace sys.setprofile sys.setrecursionlimit traceback.extract_tb numpy.seterr
        decimal.getcontext decimal.localcontext pytest.warns numpy.testing.assert_warns contextlib.redirect_stderr""",
    "uses autograd": "torch.autograd torch.optim",
}
BUILT_INS = {
    "replaces part of Python": "input __builtins__",
    "runs or loads the student's code itself": "eval exec __import__ get_ipython",
    "measures time or memory": "id",
}
ATTRIBUTES = {
    "measures time or memory": "flags strides data_ptr memory_usage",
    "depends on the state of the process": "assertWarns assertWarnsRegex assertLogs __traceback__ __globals__",
}
KEYWORDS = {
    "runs or loads the student's code itself": "allow_pickle",
    "depends on the state of the process": "record",
    "uses autograd": "requires_grad",
}
FILE_WORDS = re.compile(
    r"open|glob|.*Path|(read|write)_\w+|to_(csv|excel|json|parquet|pickle|sql)|load\w*|save\w*|imread|genfromtxt"
    r"|fromfile|exists|isfile|isdir|is_file|getsize|listdir|scandir|walk|remove|unlink|makedirs|mkdir|stat|cmp|\w*File"
)
# A call from one kernel to the other takes about a millisecond.
MOST_CALLS = 20_000
STANDARD_STREAMS = ("sys.stdout", "sys.stderr")


def why_inside(tree: ast.Module, reach: Reach, is_installed: Callable[[str], bool]) -> str:
    """Return why a test has to run inside, or "" if it can run outside. The first reason that applies is given.

    `is_installed` says whether a name is that of an installed library.
    """
    targets = reach.targets
    if _patches_only_output(reach):
        targets = {each for each in targets if not each.startswith("unittest.mock")}
    for reason, names in TARGETS.items():
        if any(f"{target}.".startswith(f"{name}.") for name in names.split() for target in targets):
            return reason
    keywords = {node.arg for node in reach.nodes if isinstance(node, ast.keyword)}
    for table, used in ((BUILT_INS, reach.unbound), (ATTRIBUTES, reach.attributes), (KEYWORDS, keywords)):
        for reason, names in table.items():
            if used & set(names.split()):
                return reason
    libraries = {target.partition(".")[0] for target in targets}
    if foreign := sorted(filter(is_installed, libraries - FAMILIAR)):
        return f"uses {foreign[0]}, whose objects cannot be copied"
    if reach.attributes & {"grad", "grad_fn", "requires_grad_"} and "backward" in reach.attributes:
        return "uses autograd"
    if any(_is_own_class(node) for node in ast.walk(tree)):
        return "defines a class"
    if reach.attributes & {"query", "eval"} and any(re.search(r"@\w", each) for each in reach.strings):
        return "names a variable in a query"
    if _most_calls(tree) > MOST_CALLS:
        return "makes too many calls to pass each one between processes"
    if any(map(_compares_parts, reach.nodes)):
        return "compares the identity of parts"
    return ""


def changes_a_module(tree: ast.Module, is_module: Callable[[str], bool]) -> bool:
    """Return whether a test changes a module, as in `np.sum = None`, by which it bans a function."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                changed = ast.unparse(node)
            case ast.Call(ast.Name("setattr" | "delattr"), [owner, *_]):
                changed = ast.unparse(owner)
            case _:
                continue
        if is_module(changed.partition(".")[0]) and changed not in STANDARD_STREAMS:
            return True
    return False


def uses_files(reach: Reach) -> bool:
    words = {*reach.attributes, *reach.unbound, *(target.rpartition(".")[2] for target in reach.targets)}
    return any(map(FILE_WORDS.fullmatch, words)) or any(each.startswith("shutil") for each in reach.targets)


def _patches_only_output(reach: Reach) -> bool:
    """Return whether `sys.stdout` is all that is mocked. That works outside: what the student prints is copied to it."""
    calls = [node for node in reach.nodes if isinstance(node, ast.Call)]
    patches = [call for call in calls if re.search(r"\b(patch|\w*Mock|mock_open)\b", ast.unparse(call.func))]
    return all(call.args and getattr(call.args[0], "value", None) == "sys.stdout" for call in patches)


def _most_calls(node: ast.AST) -> float:
    """Return how often a function is called by name within loops over a spelled-out `range`."""
    inner = max(map(_most_calls, ast.iter_child_nodes(node)), default=0)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not hasattr(builtins, node.func.id):
        return max(inner, 1)
    loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", ())
    return inner * math.prod(_length_of(loop.iter) for loop in loops)


def _length_of(iterable: ast.expr) -> int:
    """Return the length of a `range` or an `arange` of literal numbers, and 1 for anything else."""
    spelled = re.fullmatch(r"(?:range|\w+\.arange)\(([-+*\d., ()]|int)+\)", code := ast.unparse(iterable))
    with suppress(TypeError, ValueError, OverflowError):
        return len(eval(f"range({code.partition('(')[2]}", {})) if spelled else 1
    return 1


def _is_own_class(node: ast.AST) -> bool:
    """Return whether it is a class whose objects the test may hand to the student's code: any but a TestCase."""
    return isinstance(node, ast.ClassDef) and not any("TestCase" in ast.unparse(base) for base in node.bases)


def _compares_parts(node: ast.AST) -> bool:
    """Return whether it is a comparison such as `copy[0] is not original[0]` or `view.base is array`.

    Only small values keep the identity of their parts when they are copied.
    """
    match node:
        case ast.Compare(ast.Subscript(), [ast.Is() | ast.IsNot()], [ast.Subscript()]):
            return True
        case ast.Compare(ast.Attribute(attr="base"), [ast.Is() | ast.IsNot()]):
            return True
    return False
