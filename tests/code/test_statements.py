import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.code.index import NameIndex
from grader.code.plan import Planner
from grader.code.statements import split_statements
from grader.files.notebooks import Cell

PIECES = [
    *(
        "def f(x):",
        "class A:",
        "def g(self):",
        "return 1",
        "x = (",
        ")",
        "y = # blank",
        "pass",
        "@dec",
        "else:",
        "if x:",
    ),
    *(
        "!ls 'a",
        "%time z = 1",
        "%%time",
        '"""',
        "# note",
        "",
        "x = 'a",
        "<YOUR CODE>",
        "yield",
        "\\",
        "a; b = 1",
        "x?",
    ),
]
LINES = st.lists(
    st.tuples(st.sampled_from(["", "", "  ", "    ", "        ", "\t"]), st.sampled_from(PIECES)), max_size=12
)


def split(source):
    return split_statements([Cell(1, source)])


def run(source):
    namespace = {}
    for statement in split(source):
        exec(statement.code, namespace)
    return namespace


@settings(max_examples=1500)
@given(LINES)
def test_any_text_splits_into_code_that_parses_and_keeps_its_lines(lines):
    statements = split("\n".join(margin + piece for margin, piece in lines))
    for statement in statements:
        assert ast.parse(statement.code).body
        assert 1 <= statement.line <= statement.last_line <= len(lines)
    assert [s.line for s in statements] == sorted({s.line for s in statements})
    assert all(plan.definition in plan.statements for plan in Planner(NameIndex(statements)).plans("A"))


@given(st.text(max_size=60))
def test_any_characters_split_without_an_error(source):
    assert all(ast.parse(statement.code) for statement in split(source.replace("\r", "")))


def test_a_syntax_error_costs_only_its_statement():
    namespace = run("a = 1\nb = # your code\nc = foo(2,\ndef d():\n    return 4")
    assert (namespace["a"], namespace["d"](), "b" in namespace) == (1, 4, False)


@pytest.mark.parametrize(
    "broken",
    [
        "    def bad(self):\n",
        "    def bad(self):\n        x = # blank\n",
        "    def bad(self):\n        return f(1,\n",
        "    def bad(self):\nYOUR CODE HERE\n",
        "   def bad(self):\n        return 1\n",
        "    @property\n    def bad(self)\n        return 1\n",
    ],
)
def test_a_method_that_does_not_compile_becomes_one_that_raises(broken):
    source = (
        f"class A:\n    def first(self):\n        return 1\n{broken}    def last(self):\n        return 2\n"
    )
    model = run(source)["A"]()
    assert (model.first(), model.last()) == (1, 2)
    assert model.last.__code__.co_firstlineno == source.count("\n") - 1
    with pytest.raises(SyntaxError):
        model.bad()


def test_magics_are_rewritten_but_not_inside_strings_or_brackets():
    namespace = run('%matplotlib inline\n%time a = 5\nb = (a\n% 3)\nc = """\n!kept\n"""')
    assert (namespace["a"], namespace["b"], namespace["c"]) == (5, 2, "\n!kept\n")


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (["ls -l"], "get_ipython().run_line_magic('ls', '-l')"),
        (["cd /content"], "get_ipython().run_line_magic('cd', '/content')"),
        (["ls = 4", "ls /= 2"], "ls /= 2"),
        (["!true\nls /= n"], "ls /= n"),
        (["len?"], "get_ipython().run_line_magic('pinfo', 'len')"),
        (["a, b = !echo it's"], """a, b = get_ipython().getoutput("echo it's")"""),
        ([">>> for a in b:\n...     pass"], "for a in b:\n    pass"),
        (["%%time\n%%bash\nls"], "get_ipython().run_cell_magic('bash', '', 'ls\\n')"),
        (["%%capture\nx = 1  # why?"], "x = 1  # why?"),
    ],
)
def test_ipythons_syntax_means_what_it_does_there(cells, code):
    statements = split_statements([Cell(number, source) for number, source in enumerate(cells, 1)])
    assert statements[-1].code.strip() == code


def test_an_indented_cell_runs_as_in_ipython():
    assert run("  a = 1\n  if a:\n      b = 2")["b"] == 2


def test_an_f_string_that_reuses_its_quotes_runs_on_every_supported_python():
    assert run('d = {"k": 1}\ns = f"<{d["k"]}>"')["s"] == "<1>"


@pytest.mark.parametrize("value", ["[n + m for n in ns]", "{n: m for n in ns}", "{n for n in ns if m}"])
def test_a_comprehensions_variable_is_not_read_from_the_notebook(value):
    (statement,) = split_statements([Cell(1, f"made = {value}")])
    assert statement.names.reads == {"m", "ns"}
