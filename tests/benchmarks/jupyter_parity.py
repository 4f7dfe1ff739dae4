"""Run notebooks in plain nbclient and in the grader, and list each cell whose success or values differ.

    python -m tests.benchmarks.jupyter_parity PYTHON NOTEBOOK...

PYTHON needs ipykernel and the notebooks' libraries. nbclient runs them unconfined, so for other people's
notebooks put this command in a network namespace. A value that differs between two runs of nbclient is left out.
"""

import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import nbformat
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient

from grader.checks.work import Work
from grader.code.statements import given_statements
from grader.model.settings import Limits
from grader.model.submission import Submission
from grader.sandbox.host.protocol import Run, SandboxSpec
from grader.sandbox.host.python import python_at

SEED, JOBS = 42, 2
LIMITS = Limits(statement_seconds=600, submission_seconds=3600, memory_mb=8192, disk_mb=2048)
LOG = ".values.jsonl"
SEEDING = f"__import__('random').seed({SEED}); __import__('numpy').random.seed({SEED})"
PROBE = Path(__file__).with_name("probe.py").read_text("utf-8")


def probe_after(cell, log):
    return f"exec({PROBE!r}, {{'cell': {cell}, 'log': {log}}})"


def states_in(log, failed):
    """By cell: whether it failed, and a digest of each variable and file."""
    records = map(json.loads, log.read_text("utf-8").splitlines() if log.exists() else ())
    return {cell: {"(fails)": cell in failed, **values} for cell, values in records}


def files_beside(path):
    paths = (each for each in path.parent.rglob("*") if each.is_file() and each.suffix != ".ipynb")
    return {each.relative_to(path.parent).as_posix(): each for each in (path, *paths)}


def in_nbclient(python, path):
    notebook, failed = nbformat.read(path, 4), set()
    with tempfile.TemporaryDirectory() as folder:
        for name, file in files_beside(path).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, Path(folder, name))
        manager = KernelManager(client_class="jupyter_client.asynchronous.AsyncKernelClient")
        manager._kernel_spec = KernelSpec(
            argv=[python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        )

        async def run_unseen(code):
            await client.kc.execute(code, silent=True, store_history=False, reply=True)

        async def after_cell(cell, cell_index, execute_reply):
            if execute_reply["content"]["status"] == "error":
                failed.add(cell_index + 1)
            await run_unseen(probe_after(cell_index + 1, repr(str(Path(folder, LOG)))))

        client = NotebookClient(notebook, manager, allow_errors=True, timeout=LIMITS.statement_seconds)
        client.on_notebook_start = lambda notebook: run_unseen(SEEDING)
        client.on_cell_executed = after_cell
        # The grader's kernels have these too. The order of a set and the rounding of a sum depend on them.
        variables = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        variables["PATH"] = f"{Path(python).parent}{os.pathsep}{os.defpath}"
        client.execute(cwd=folder, cleanup_kc=True, env=os.environ | variables)
        return states_in(Path(folder, LOG), failed)


def in_grader(python, path):
    """An error ends its cell, as it does in an nbgrader or Otter assignment. Elsewhere it ends only its statement."""
    files = {name: file.read_bytes() for name, file in files_beside(path).items()}
    spec = SandboxSpec(python_at(Path(python)), LIMITS, SEED)
    with closing(Work(Submission("book", files, path.name), spec, ())) as work:
        source, run, errors = work.program.main, Run(), {}
        sandbox = work.new_sandbox(source.libraries, [])
        sandbox.run_base()
        log = f"__import__('os').environ['HOME'] + '/content/{LOG}'"
        for cell in (each for each in source.cells if each.is_run and each.source.strip()):
            statements = [each for each in source.statements if each.cell is cell]
            if any(each.bad_syntax or each.bad_methods for each in statements):
                errors[cell.number] = "SyntaxError"
            for statement in statements:
                if cell.number not in errors:
                    sandbox.run_next(statement, run)
                    errors |= {cell.number: run.faults[statement].message} if statement in run.faults else {}
            sandbox.run_next(*given_statements(probe_after(cell.number, log)), run)
        return states_in(sandbox.kernel.folder / "content" / LOG, errors), errors


def differences(python, path):
    """Return the number of cells, and what first differs after each."""
    theirs, (ours, errors) = in_nbclient(python, path), in_grader(python, path)
    found = differing(theirs, ours)
    if found:
        unsteady = {name for names in differing(theirs, in_nbclient(python, path)).values() for name in names}
        found = {cell: sorted(names - (unsteady - {"(fails)"})) for cell, names in found.items()}
    said = {
        cell: f"{', '.join(names)}. {errors.get(cell, '')}".strip() for cell, names in found.items() if names
    }
    return len(theirs), said


def differing(expected, got):
    """By cell, the names that differ and did not before."""
    found, before = {}, set()
    for cell, state in expected.items():
        other = got.get(cell, {})
        names = {name for name in state.keys() | other.keys() if state.get(name) != other.get(name)}
        if new := names - before:
            found[cell] = new
        before = names - {"(fails)"}
    return found


def main(python, *notebooks):
    paths, cells, differ = [Path(each).resolve() for each in notebooks], 0, 0
    with ProcessPoolExecutor(JOBS) as pool:
        for path, (count, found) in zip(paths, pool.map(partial(differences, python), paths), strict=True):
            cells, differ = cells + count, differ + len(found)
            for cell, what in found.items():
                print(f"{path.parent.name}/{path.name}, cell {cell}: {what}", flush=True)
    print(f"{differ} of {cells} cells differ, in {len(paths)} notebooks")


if __name__ == "__main__":
    main(*sys.argv[1:])
