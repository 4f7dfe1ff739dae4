"""A notebook means the same in every form that it can be saved in."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.code.statements import split_statements
from grader.files.notebooks import read_cells
from grader.model.errors import InputError
from grader.model.settings import Limits
from tests.helpers import RIGHT_GRAD_F, check, graded, notebook

CELLS = (
    "%%writefile tools.py\ndef one():\n\n    return 1",
    "%%time\ndef two():\n    return 2",
    "%cd data\n%time three = 3\nif three:\n    %matplotlib inline",
    "print('%d'\n      % (three))",
    "broken = (",
    "four = 4",
)
NBCONVERT = r"""#!/usr/bin/env python

# In[1]:

get_ipython().run_cell_magic('writefile', 'tools.py', 'def one():\n\n    return 1\n')

# In[ ]:

get_ipython().run_cell_magic('time', '', 'def two():\n    return 2\n')

# In[3]:

get_ipython().run_line_magic('cd', 'data')
get_ipython().run_line_magic('time', 'three = 3')
if three:
    get_ipython().magic(u'matplotlib inline')

# In[4]:

print('%d'
      % (three))

# In[5]:

broken = (

# In[6]:

four = 4
"""
JUPYTEXT_HEADER = "# ---\n# jupyter:\n#   jupytext:\n# ---\n\n"
PERCENT = """# %% [markdown]
# %cd is a magic

# %%
# %%writefile tools.py
def one():

    return 1

# %% id="a"
# %%time
def two():
    return 2

# %%
# %cd data
# %time three = 3
if three:
    # %matplotlib inline

# %%
# # !rm -r data
print('%d'
      % (three))

# %%
broken = (

# %%
four = 4
"""
LIGHT = """# %%writefile tools.py
def one():

    return 1

# %%time
def two():
    return 2

# %cd data
# %time three = 3
if three:
    # %matplotlib inline

print('%d'
      % (three))

# +
broken = (
# -

four = 4
"""
COLAB = """# -*- coding: utf-8 -*-

# Commented out IPython magic to ensure Python compatibility.
# %%writefile tools.py
# def one():
#
#     return 1

# Commented out IPython magic to ensure Python compatibility.
# %%time
# def two():
#     return 2

# Commented out IPython magic to ensure Python compatibility.
# %cd data
# %time three = 3
if three:
#     %matplotlib inline

# Commented out IPython magic to ensure Python compatibility.
print('%d'
#       % (three))

four = 4
"""
DATABRICKS = "# Databricks notebook source\n" + "\n\n# COMMAND ----------\n\n".join(
    "\n".join(f"# MAGIC {line}" for line in cell.split("\n")) if "%" in cell else cell
    for cell in ("%md\nimport this", *CELLS[:-1], "%python\nfour = 4")
)


def statements(name, content):
    return split_statements(read_cells(name, content, Limits()))


def meaning(name, content):
    codes = (ast.unparse(each.tree) for each in statements(name, content) if not each.bad_syntax)
    return [code.replace("\\n", "") for code in codes if code != "None"]


@pytest.mark.parametrize(
    "export",
    [
        NBCONVERT,
        JUPYTEXT_HEADER + PERCENT,
        PERCENT,
        JUPYTEXT_HEADER + LIGHT,
        COLAB,
        DATABRICKS,
        notebook(*CELLS).decode(),
    ],
    ids=["nbconvert", "percent", "percent with no header", "light", "Colab", "Databricks", "renamed"],
)
def test_an_export_means_what_its_notebook_does(export):
    assert meaning("hw.py", export.encode()) == meaning("hw.ipynb", notebook(*CELLS))


def test_a_place_is_the_line_of_the_exported_file():
    places = [each.place() for each in statements("hw.py", NBCONVERT.encode())]
    assert [(place.line, place.code) for place in places if "two" in place.code or "four" in place.code] == [
        (9, "def two():"),
        (29, "four = 4"),
    ]


@pytest.mark.parametrize(
    "script",
    [
        "def f():\n    x = 1\n# %%\n    return x",
        "# %%\ndef f():\n    x = 1\n      # !important\n    return x",
        "# %time x = 1\ny = '''\nget_ipython().magic('time z = 1')\n'''",
    ],
)
def test_a_comment_or_a_string_that_looks_like_an_export_stays_as_it_is(script):
    assert meaning("hw.py", script.encode()) == [ast.unparse(ast.parse(script)).replace("\\n", "")]


@given(
    st.lists(st.sampled_from((NBCONVERT + PERCENT + LIGHT + COLAB + DATABRICKS).split("\n"))), st.booleans()
)
def test_any_mixture_of_exports_is_read_with_places_inside_the_file(lines, has_header):
    script = JUPYTEXT_HEADER * has_header + "\n".join([*lines, "pass"])
    assert all(
        1 <= each.place().line <= script.count("\n") + 2 for each in statements("hw.py", script.encode())
    )


def test_a_marimo_file_is_refused_by_name():
    with pytest.raises(InputError, match="marimo export"):
        read_cells("hw.py", b"import marimo\n\napp = marimo.App(width='full')\n", Limits())


@pytest.mark.parametrize("use", ["%run sol.py", "from sol import grad_f", "from sol import *"])
def test_a_file_that_the_notebook_writes_and_then_uses_counts(tmp_path, use):
    result = graded(tmp_path, notebook(f"%%writefile sol.py\n{RIGHT_GRAD_F}", use))
    assert check(result, "grad_f").status == "passed"
