import json
import subprocess
import sys
from contextlib import ExitStack

from tests.helpers import GRADE, PREDICT, environment, notebook, run, wait_for, write

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_cluster_gives_the_local_gradebook_even_when_a_worker_is_killed(tmp_path, data):
    files = {
        f"class/s{n:02}.ipynb": notebook(
            "import time; time.sleep(0.2)", PREDICT.replace("book4", f"book{n % 5 + 1}")
        )
        for n in range(16)
    }
    arguments = ["class", "--data", str(data)]
    assert run(*arguments, "--out", "local", cwd=write(tmp_path, files)).returncode == 0
    with ExitStack() as stack:

        def dask(*words):
            command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
            process = stack.enter_context(
                subprocess.Popen(
                    command, cwd=elsewhere, env=environment(TMPDIR=elsewhere), stderr=subprocess.DEVNULL
                )
            )
            stack.callback(process.kill)
            return process

        elsewhere = write(tmp_path / "elsewhere", {"empty": ""})
        dask("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_for(
            lambda: (
                (elsewhere / "scheduler.json").exists()
                and (elsewhere / "scheduler.json").read_text().endswith("}")
            )
        )
        address = json.loads((elsewhere / "scheduler.json").read_text())["address"]
        first = dask("worker", address, "--nthreads", "2", "--no-nanny")
        grading = stack.enter_context(
            subprocess.Popen([*GRADE, *arguments, "--scheduler", address], cwd=tmp_path, env=environment())
        )
        stack.callback(grading.kill)
        wait_for(lambda: list(tmp_path.glob("grades/results/*.json")))
        first.kill()
        assert len(list(tmp_path.glob("grades/results/*.json"))) < 16
        dask("worker", address, "--nthreads", "2", "--no-nanny")
        assert grading.wait(120) == 0
    assert (tmp_path / "grades/gradebook.csv").read_bytes() == (tmp_path / "local/gradebook.csv").read_bytes()
    assert json.loads((tmp_path / "grades/results/s15.json").read_text())["protection"].startswith("Landlock")
