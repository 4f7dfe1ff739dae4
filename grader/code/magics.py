"""Rewrite IPython's extra syntax as Python with the same number of lines.

IPython's own transformer translates each line. It is not given whole cells: it gives up on one with a syntax
error, and hides the definitions under `%%time`.
"""

import re
from contextlib import suppress

# A line such as `!ls` or `best = %timeit -o f()`. Quotes and brackets mean nothing in it, so it ends with the line.
MAGIC_LINE = re.compile(r"[ \t]*(?:[\w.,()\[\] \t]+=[ \t]*)?[!%](?!=)(?:[^\\\n]|\\.)*+(?:\n|\Z)", re.DOTALL)
# A request for help, or a call in IPython's short form.
OTHER_ESCAPE = re.compile(r"^[?,;/]|^[^#]*\?$")
# These only time their body or hide its output. The body runs as ordinary statements, which can be read.
WRAPPER = r"%%(?:time|capture(?:[ \t]+--[\w-]+)*)[ \t]*"
CELL_MAGIC = re.compile(rf"(?:[ \t]*(?:#.*|{WRAPPER})?\n)*+[ \t]*%%(\w+)(.*)\n?")
TIMED = re.compile(r"([^%!]*)%time[ \t]+([^-\s].*)", re.DOTALL)
# It chooses where figures are shown, and a kernel has no screen.
CHOOSES_SCREEN = re.compile(r"%matplotlib\b.*")
# IPython takes these without their `%`, in a cell of one line, unless the notebook has a variable of that name.
AUTOMAGIC = re.compile(
    r"(pip|conda|cd|pwd|ls|cat|cp|mv|rm|mkdir|rmdir|env|run|time|timeit|who|whos|history|matplotlib|pylab"
    r"|load_ext|reload_ext|autoreload)(?:[ \t]+[^=,\s].*)?\s*"
)
PROMPT = re.compile(r"(?m)^[ \t]*(?:>>>|In \[\d+\]:)")


def whole_cell(source: str) -> str | None:
    """Return the Python that runs a cell such as `%%bash`, or None if the cell has no such magic."""
    magic = CELL_MAGIC.match(source)
    if not magic or re.fullmatch(WRAPPER, magic[0].strip().rpartition("\n")[2].lstrip()):
        return None
    from IPython.core.inputtransformer2 import TransformerManager

    return str(TransformerManager().transform_cell(source[magic.start(1) - len("%%") :]))


def as_python(line: str) -> str:
    """Translate one logical line. Plain Python is returned as it is."""
    content = line.strip()
    if not (MAGIC_LINE.fullmatch(line) or OTHER_ESCAPE.search(content)):
        return line
    if timed := TIMED.fullmatch(content):
        code = as_python(timed[1] + timed[2])
    elif re.fullmatch(WRAPPER, content) or CHOOSES_SCREEN.fullmatch(content):
        code = "None"
    else:
        code = _translated(content)
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    return margin + code + "\n" * (line.count("\n") - code.count("\n"))


def without_prompts(source: str) -> str:
    """Remove the `>>>` and `In [1]:` of code that was pasted from a terminal."""
    if not PROMPT.search(source):
        return source
    from IPython.core.inputtransformer2 import classic_prompt, ipython_prompt

    code = source.lstrip("\n")
    return source.removesuffix(code) + "".join(ipython_prompt(classic_prompt(code.splitlines(keepends=True))))


def _translated(line: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    # What IPython cannot translate stays as it is, and is then a syntax error.
    with suppress(Exception):
        return "".join(
            TransformerManager().do_token_transforms(f"{line}\n".splitlines(keepends=True))
        ).strip()
    return line
