"""Plant copies in a real class, and time generated ones. No notebook is run.

python -m tests.benchmarks.shared_work LABELS.tsv NOTEBOOKS [LEFT RIGHT]

LEFT and RIGHT are a pair that is known to share work. With no arguments, only the generated classes are timed.
"""

import csv
import json
import random
import re
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from grader.assignment.catalogue import find
from grader.model.settings import Limits
from grader.similarity.authors import Author, LazyFile
from grader.similarity.compare import compare
from grader.similarity.handed_out import teachers_files
from tests.benchmarks.generated import light_notebook

SEEDS, PLANTED = 10, 10
TEACHERS = teachers_files(find("linear_models"))
LOCAL_NAME = re.compile(r"(?m)^ +([a-z]\w*) ?=(?!.*,$)")


def on_disk(label, path):
    return Author(label, [LazyFile(path.name, LazyFile.of("", path.read_bytes()).digest, path.read_bytes)])


def one_for_each_author(table):
    chosen = {}
    with table.open(encoding="utf-8", newline="") as file:
        for row in sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: row["stage"] != "final"):
            if row["stage"] != "official":
                chosen.setdefault(row["repo"].partition("/")[0].lower(), row)
    return list(chosen.values())


def solved_tasks(row):
    return sum(verdict in ("correct", "wrong", "ambiguous") for verdict in row.values())


def code_with_comments(content, chance, edit=lambda code: code):
    """Only the code cells, with no outputs."""
    cells = []
    for cell in json.loads(content)["cells"]:
        if cell["cell_type"] == "code":
            lines = []
            for line in edit("".join(cell["source"])).split("\n"):
                comment = f"# now step {chance.randrange(10**6)} of my own"
                lines += chance.choices([[line], [comment, line], [f"{line}  {comment}"]], [3, 1, 1])[0]
            cells.append({"cell_type": "code", "source": "\n".join(lines), "metadata": {}, "outputs": []})
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()


def renamed(code):
    for number, name in enumerate(sorted(set(LOCAL_NAME.findall(code)))):
        code = re.sub(rf"(?<![\w.]){name}\b", f"value{number}", code)
    return re.sub(r",\s?(?=\w)", ",  ", code)


DISGUISES = {
    "whole": lambda content, chance: content,
    "code with comments added": code_with_comments,
    "the same, renamed and respaced": lambda content, chance: code_with_comments(content, chance, renamed),
}


def found_in(authors):
    pairs = [{pair.left, pair.right} for pair in compare(authors, TEACHERS, Limits()).pairs]
    return pairs, set().union(*pairs) - {None}


def real_class(table, folder, known):
    rows = one_for_each_author(table)
    authors = {row["id"]: on_disk(row["id"], next(folder.glob(f"{row['id']}.*"))) for row in rows}
    start = time.process_time()
    pairs, flagged = found_in(list(authors.values()))
    print(f"{len(rows)} authors, {(time.process_time() - start) / len(rows) * 1000:.1f} ms each")
    print(f"As it is: {len(flagged)} flagged, in {[sorted(map(str, pair)) for pair in pairs]}")
    # A copy of a notebook with nothing solved is a blank handout.
    originals = [row["id"] for row in rows if row["kind"] == "ipynb" and solved_tasks(row)]
    for name, disguise in DISGUISES.items():
        missed, shares, ranks = [], [], []
        for seed in range(SEEDS):
            chance = random.Random(f"{name} {seed}")
            copied = chance.sample(originals, PLANTED)
            contents = {
                f"copy of {each}": disguise(authors[each].sources[0].read(), chance) for each in copied
            }
            copies = [
                Author(label, [LazyFile.of("hw.ipynb", content)]) for label, content in contents.items()
            ]
            pairs, flagged = found_in([*authors.values(), *copies])
            missed += [each for each in copied if not {each, f"copy of {each}"} <= flagged]
            shares.append(len(flagged - {*copied, *contents}) / (len(rows) - PLANTED))
            plain = [{str(label).removeprefix("copy of ") for label in pair} for pair in pairs]
            ranks.append(plain.index(known) + 1 if known in plain else None)
        print(
            f"{name}: {SEEDS * PLANTED - len(missed)} of {SEEDS * PLANTED} flagged, missed {sorted(missed)}"
        )
        print(f"  at most {max(shares):.1%} of the others flagged; the known pair's places: {ranks}")
    for size in (5, 30):
        chance = random.Random(size)
        content = authors[chance.choice(originals)].sources[0].read()
        ring = [
            Author(f"ring{n}", [LazyFile.of("hw.ipynb", code_with_comments(content, chance))])
            for n in range(size)
        ]
        pairs, flagged = found_in([*authors.values(), *ring])
        print(
            f"A ring of {size}: {sum(each.label in flagged for each in ring)} flagged, {len(pairs)} pairs in all"
        )
    for size in (2, 3, 5, 10):
        samples = (random.Random(seed).sample(list(authors.values()), size) for seed in range(30))
        print(f"Classes of {size}: {sum(len(found_in(each)[1]) for each in samples) / 30 / size:.1%} flagged")


def with_own_lines(number):
    """A light notebook with thirty statements from a pool so large that most are rare, and some are shared."""
    chance, document = random.Random(number), json.loads(light_notebook(number))
    picks = (int(chance.paretovariate(0.2)) % 10**6 for _ in range(30))
    document["cells"][0]["source"] = [f"part{each} = data.step{each}(x, {each})\n" for each in picks]
    return json.dumps(document)


def generated_classes(folder):
    for kind, make in (("light", light_notebook), ("light, with 30 own lines", with_own_lines)):
        authors = []
        for number in range(3000):
            (folder / f"{number}.ipynb").write_text(make(number), "utf-8")
            authors.append(on_disk(f"s{number:04}", folder / f"{number}.ipynb"))
        for size in (100, 1000, 3000):
            start = time.process_time()
            flagged = found_in(authors[:size])[1]
            seconds = time.process_time() - start
            tracemalloc.start()
            found_in(authors[:size])
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            print(
                f"{size} {kind}: {seconds / size * 1000:.2f} ms each, {megabytes:.0f} MB, {len(flagged)} flagged"
            )


if __name__ == "__main__":
    if sys.argv[1:]:
        real_class(Path(sys.argv[1]), Path(sys.argv[2]), set(sys.argv[3:]))
    with tempfile.TemporaryDirectory() as scratch:
        generated_classes(Path(scratch))
