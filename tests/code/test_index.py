import ast

import pytest

from grader.code.imports import imports_under
from grader.code.index import NameIndex
from grader.code.program import imported_modules
from grader.code.reach import reach_of, scope_of
from grader.code.statements import given_statements


def index_of(*lines):
    return NameIndex(given_statements("\n".join(lines)))


@pytest.mark.parametrize(
    ("code", "name", "target", "modules"),
    [
        ("import a.b", "a", "a", {"a", "a.b"}),
        ("import a.b as c", "c", "a.b", {"a", "a.b"}),
        ("from a.b import c", "c", "a.b.c", {"a", "a.b", "a.b.c"}),
        ("from a import b as c", "c", "a.b", {"a", "a.b"}),
        ("from a import *", "*", "a.*", {"a", "a.*"}),
        ("from .a import b", "b", "a.b", {".a", ".a.b"}),
        ("from . import b", "b", "b", {".", "..b"}),
    ],
)
def test_each_form_of_import_is_read(code, name, target, modules):
    (imported,) = imports_under(ast.parse(code))
    assert (imported.name, imported.target) == (name, target)
    assert ast.unparse(imported.as_statement()) == code
    assert imported_modules(given_statements(code)) == modules


def test_a_name_leads_through_the_functions_that_are_defined_above():
    index = index_of("def f(): return g() + f()", "def g(): return old", "def g(): return new")
    reached = [set(index.reachable(["f"], before)) for before in range(4)]
    assert reached == [{"f"}, {"f", "g"}, {"f", "g", "old"}, {"f", "g", "new"}]


def test_names_are_told_apart_by_how_they_are_bound_and_read():
    index = index_of("import numpy as np", "a = b", "def f():\n    global c\n    c = np.e", "f()")
    assert index.imports == {"np": "numpy"}
    assert (index.bound, index.assigned) == ({"np", "a", "f"}, {"a", "f"})
    assert (index.read_by_functions, index.declared_global) == ({"np"}, {"c"})
    assert index.mentioned == {"np", "a", "b", "c", "f"}
    assert index.binders["c"] == [3]


def test_a_test_reaches_through_the_notebook_into_the_teachers_modules():
    modules = {
        "tools": ast.parse("import time\ndef timed(): return time.time(), open\ndef unused(): input()")
    }
    notebook = ast.parse("from tools import *\ndef helper(x): return timed(x), answer")
    reach = reach_of(ast.parse("helper(1)"), scope_of(notebook, modules), modules)
    assert reach.targets == {"tools.timed", "time", "time.time"}
    assert (reach.names, reach.unbound) == ({"helper", "timed", "x", "answer"}, {"answer", "open"})
