"""Find the formulas in a notebook's Markdown, and convert them to MathML."""

import re
from functools import cache
from html import escape

import nh3
from math_core import LatexError, LatexToMathML

# As in Jupyter, formulas are found before Markdown is parsed, so their `|`, `*` and `-` are never markup.
CODE_OR_FORMULA = re.compile(
    r"""
    ^[ ]*(?P<fence>```+|~~~+)[^`\n]*\n.*?(?:^[ ]*(?P=fence)|\Z)
    | (?P<ticks>`++)(?:(?!\n\n).)+?(?<!`)(?P=ticks)(?!`)
    | \$\$(?P<display>(?:\\.|[^\\])+?)\$\$
    | \$(?P<inline>(?:\\text\w*\{[^{}]*\}|\\.|(?!\n[ ]*\n)[^\\$])++)\$
    | \\\\\[(?P<bracketed>.+?)\\\\\]
    | \\\\\((?P<parenthesised>.+?)\\\\\)
    | (?P<environment>\\begin\{(?P<name>[A-Za-z]+\*?)\}.*?\\end\{(?P=name)\})
    | \\[\\$`]
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
TEXT = re.compile(r"(\\(?:text(?:bf|it|rm|sf|tt)?|[mh]box))\s*\{([^{}]*)\}")
# What notebooks accept and math-core does not, in terms that it knows. Notebooks number no equations.
ENVIRONMENTS = {
    **dict.fromkeys(("align", "split", "eqnarray", "flalign"), "aligned"),
    **dict.fromkeys(("equation", "gather", "multline"), "gathered"),
    "smallmatrix": "matrix",
}
MACROS = {
    **dict.fromkeys(("large", "Large", "LARGE", "huge", "Huge", "small", "normalsize"), ""),
    **dict.fromkeys(("limits", "nolimits", "nonumber", "notag"), ""),
    **dict.fromkeys(("mbox", "hbox"), r"\text{#1}"),
    "cal": r"\mathcal{#1}",
    "label": r"\hphantom{\text{#1}}",
    "newline": r"\\",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "tag": r"\qquad\text{(#1)}",
}
TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "ms", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd", "mpadded"),
    *("mphantom", "menclose", "mmultiscripts", "mprescripts"),
}
ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "symmetric", "largeop", "form"),
    *("accent", "accentunder", "linethickness", "movablelimits", "minsize", "maxsize", "lspace", "rspace"),
    *("width", "height", "depth", "voffset", "notation", "style"),
}


def formula_of(found: re.Match[str]) -> str | None:
    """Return the HTML for a match of CODE_OR_FORMULA, or None if it is no formula.

    A formula that cannot be converted is shown as it was typed.
    """
    inline = found["inline"] or found["parenthesised"]
    source = inline or found["display"] or found["bracketed"] or found["environment"]
    if not source:
        return None
    source = re.sub(r"(\\(?:begin|end))\s*\{(\w+)\*?\}", _known_environment, source)
    source = TEXT.sub(_plain_text, source)
    if re.search(r"\\\\|\\newline", source):
        source = rf"\begin{{gathered}}{source}" + "\n" + r"\end{gathered}"
    try:
        mathml = _converter().convert_with_local_state(source, displaystyle=not inline)
    except LatexError:
        return f"<code>{escape(found[0])}</code>"
    return nh3.clean(mathml, tags=TAGS, attributes={"*": ATTRIBUTES})


def _known_environment(found: re.Match[str]) -> str:
    return f"{found[1]}{{{ENVIRONMENTS.get(found[2], found[2])}}}"


def _plain_text(found: re.Match[str]) -> str:
    r"""Rewrite `\text{if $x$ is max_depth}` as `\text{if }x\text{ is max\_depth}`."""
    parts = re.split(r"(?<!\\)\$", found[2])
    parts[::2] = [found[1] + "{" + re.sub(r"(?<!\\)[_#&%]", r"\\\g<0>", each) + "}" for each in parts[::2]]
    return "".join(parts)


@cache
def _converter() -> LatexToMathML:
    return LatexToMathML(macros=MACROS, allow_unreliable_rendering=True, fancy_error=False)
