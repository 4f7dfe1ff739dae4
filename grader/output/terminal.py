"""The report that `grade` prints for one submission."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from grader.model.messages import Translator
from grader.model.result import Result
from grader.output import view
from grader.output.view import log_safe

MARKS = {
    "passed": ("✓", "green"),
    "partial": ("~", "yellow"),
    "failed": ("✗", "red"),
    "missing": ("✗", "red"),
    "unscored": ("?", "cyan"),
}


def print_report(result: Result, _: Translator, console: Console | None = None) -> None:
    console = console or Console(highlight=False)

    def indented(content: Text) -> None:
        # A pipe gets whole lines, which a search can find.
        if console.is_terminal:
            console.print(Padding(content, (0, 0, 0, 4), expand=False))
        else:
            console.print(
                "    " + content.plain.replace("\n", "\n    "), markup=False, emoji=False, soft_wrap=True
            )

    def show_place(where: str, line: str) -> None:
        if where:
            indented(Text.assemble((f"{log_safe(where)}:", "dim"), (f"\n    {log_safe(line)}", "cyan")))

    console.print(
        Text(log_safe(f"{', '.join(result.files)} · {result.assignment}"), "bold"), end="\n\n", soft_wrap=True
    )
    items = view.items(result, _)
    width = max((len(item.id) for item in items), default=0)
    for item in items:
        mark, colour = MARKS[item.status]
        heading = Text.assemble(
            (f"{mark} {item.id:<{width}}  {item.points:>5}", colour), (f"  {item.title}", "dim")
        )
        console.print(heading, soft_wrap=True)
        for sentence in filter(None, [item.teachers_word, item.message]):
            indented(Text(log_safe(sentence)))
        if item.status != "passed":
            show_place(item.where, item.line)
        if item.hint:
            indented(Text(log_safe(_("Hint: {hint}", hint=item.hint)), "italic"))
    if result.notes:
        console.print(Text("\n" + _("Notes, which change no points:"), "bold"))
    for remark in view.remarks(result.notes, _):
        indented(Text("• " + log_safe(remark.message)))
        show_place(remark.where and f"  {remark.where}", remark.line)
    console.print(Text("\n" + view.total(result, _), "bold"), soft_wrap=True)


def print_lines_to_fix(result: Result, _: Translator, console: Console | None = None) -> None:
    """It follows the report, since the search for them starts once the scores are shown."""
    console = console or Console(highlight=False)
    found = [item for item in view.items(result, _) if item.repair]
    if found:
        console.print(Text("\n" + _("Where to look:"), "bold"))
    for item in found:
        place = Text.assemble(
            (item.id, "red"), (f", {log_safe(item.where)}:", "dim"), (f"\n    {log_safe(item.line)}", "cyan")
        )
        console.print(place, soft_wrap=True)
        console.print(Text(f"    {item.repair}"), soft_wrap=True)
