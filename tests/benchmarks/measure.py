"""Run whole commands with no network, and measure them."""

import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

GRADE = Path(sys.executable).with_name("grade")
JOBS = 2
# Real notebooks hold pip and download commands. The peers' kernels need loopback.
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "offline"]


def environment(program):
    """Our command runs this very tree. No other sees it, since an earlier version has the same name."""
    left_out = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH")
    variables = {name: value for name, value in os.environ.items() if name not in left_out}
    if Path(program).parent == GRADE.parent:
        variables["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
    return variables | threads | {"PATH": f"{Path(program).parent}:{variables['PATH']}"}


def run(command, cwd=None):
    done = subprocess.run(
        [*OFFLINE, *map(str, command)],
        stdin=subprocess.DEVNULL,
        errors="replace",
        cwd=cwd,
        env=environment(command[0]),
        capture_output=True,
        text=True,
    )
    # 1 is our own status for a submission that lost points.
    assert done.returncode in (0, int(Path(command[0]).name == GRADE.name)), (
        f"{command}: {done.stderr[-2000:]}"
    )
    assert not (done.returncode and "Traceback" in done.stderr), f"{command}: {done.stderr[-2000:]}"
    return done.stdout


def in_parallel(function, items):
    with ThreadPoolExecutor(JOBS) as pool:
        return list(pool.map(function, items))


def timed(work):
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


def best_of(count, work):
    return min(timed(work)[0] for _ in range(count))


def peak_megabytes(work):
    """The largest sum of PSS over all processes that `work` starts. Sampling slows it, so time it apart."""
    peak = 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            total = 0
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    total += process.memory_full_info().pss
            peak = max(peak, total)
            time.sleep(0.02)
        running.result()
    return peak / 2**20
