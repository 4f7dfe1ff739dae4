"""IPython's extra syntax, rewritten as Python of the same number of lines.

IPython's own transformer gives up on a cell with a syntax error, and hides the definitions under `%%time`.
"""

import re

MAGIC_LINE = re.compile(
    r"(?P<margin>[ \t]*)(?:"
    r"(?:(?P<target>\w+)[ \t]*=[ \t]*)?(?P<escape>!!?|%%?)(?P<command>(?:[^\\\n]|\\.)*+)"
    r"|(?P<bare>(?:pip3?|conda|gdown|cd|mkdir|ls)[ \t]+[\w/'\"-][^\n]*)"
    r"|\?\??[\w.]+[ \t]*|[\w.]+\?\??[ \t]*"
    r")(?:\n|\Z)",
    re.DOTALL,
)
CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*%%(\w+)(.*)\n?")
PYTHON_BODY = {"time", "timeit", "capture", "prun"}
SHELL_BODY = {"bash", "sh", "shell"}
SHELL_MAGICS = {"cp", "mv", "rm", "mkdir", "gdown", "system", "sx", "shell"}
# Every other magic concerns display, installation or debugging, and is left out.
KEPT_MAGICS = {"cd", "env", "run"}


def whole_cell(source: str) -> str | None:
    """Python for a cell whose body is not Python, or None for any other cell."""
    magic = CELL_MAGIC.match(source)
    if not magic or magic[1] in PYTHON_BODY:
        return None
    body = source[magic.end() :]
    if magic[1] in SHELL_BODY:
        return f"get_ipython().system({body!r})"
    if magic[1] in ("writefile", "file"):
        return f"get_ipython().run_cell_magic('writefile', {magic[2].strip()!r}, {body or ' '!r})"
    return "pass"


def as_python(line: str) -> str:
    magic = MAGIC_LINE.fullmatch(line)
    if not magic:
        return line
    command = (magic["command"] or magic["bare"] or "").replace("\\\n", " ").strip()
    name, _, arguments = command.partition(" ")
    if (magic["escape"] or "").startswith("!") or name in SHELL_MAGICS:
        code = f"get_ipython().{'getoutput' if magic['target'] else 'system'}({command!r})"
    elif name == "time" and arguments:
        code = arguments.strip()
    elif name == "pylab":
        code = "from pylab import *"
    elif name in KEPT_MAGICS:
        code = f"get_ipython().run_line_magic({name!r}, {arguments!r})"
    else:
        code = "None"
    assignment = f"{magic['target']} = " if magic["target"] else ""
    return magic["margin"] + assignment + code + "\n" * line.count("\n")
