"""The probe, and what macOS and Windows get, as far as Linux can stand in for them."""

import json
import subprocess
import sys

import pytest

from tests.helpers import assignment, environment, notebook, write

CHECKS = """
from grader import check

@check(needs="twice", points=1)
def twice(student):
    assert student.twice(2) == 4
"""
AS_A_MAC = """
from grader.sandbox.guest import platforms
from grader.sandbox.host import seatbelt
platforms.IS_MAC, platforms.IS_LINUX, platforms.CAN_FORK, seatbelt.PROGRAM = True, False, False, {program!r}
"""
# Takes sandbox-exec's arguments, and has Python's audit hook hold the kernel to some of the profile's rules.
SANDBOX_EXEC = """#!{python}
import os, re, sys
end = sys.argv.index("--")
(_, profile, *defined), (python, _, code, *arguments) = sys.argv[1:end], sys.argv[end + 1 :]
paths = dict(each[2:].split("=", 1) for each in defined)
rules = [(paths[name], rule) for rule, name in re.findall(r'\\((.*) \\(subpath \\(param "(\\w+)"', profile)]
port = int(re.search(r"localhost:(\\d+)", profile)[1])
hook = f'''
import os, sys
real = os.path.realpath
def hook(event, args):
    if event == "open" and isinstance(args[0], str) and not args[0].startswith(("/dev/null", "/proc/")):
        path, need = real(args[0]) + "/", "write" if args[2] & (os.O_WRONLY | os.O_RDWR) else "read"
        last = ["", *(rule for folder, rule in {{rules!r}} if path.startswith(folder + "/"))][-1]
        if need in {enforced} and not (last.startswith("allow") and need in last):
            raise PermissionError(1, "Operation not permitted", args[0])
    if event == "socket.connect" and "connect" in {enforced} and args[1][1] != {{port}}:
        raise PermissionError(1, "Operation not permitted")
sys.addaudithook(hook)
'''
os.execv(python, [python, "-c", hook + code, *arguments])
"""


def graded_after(set_up, folder, code="def twice(x): return 2 * x"):
    task = assignment(folder, CHECKS)
    work = write(folder, {"hw.ipynb": notebook(code)}) / "hw.ipynb"
    script = f"{set_up}\nimport sys\nfrom grader.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, work, "--assignment", task, "--json"]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=300)


def mac(folder, *enforced):
    program = (
        write(folder, {"sandbox-exec": SANDBOX_EXEC.format(python=sys.executable, enforced=enforced)})
        / "sandbox-exec"
    )
    program.chmod(0o755)
    return AS_A_MAC.format(program=str(program))


def test_a_macs_profile_lets_a_kernel_work_and_hides_the_assignment(tmp_path):
    spy = f"""
    def twice(x):
        open("own.txt", "w").close()
        try:
            __import__("posix").open({str(tmp_path / "hw/checks.py")!r}, 0)
        except PermissionError:
            return 2 * x
    """
    record = json.loads(graded_after(mac(tmp_path, "read", "write", "connect"), tmp_path, spy).stdout)
    assert (record["score"], record["protection"]) == (1, "Seatbelt")


@pytest.mark.parametrize(
    ("enforced", "escape"),
    [
        (("write", "connect"), "read the"),
        (("read", "connect"), "write outside"),
        (("read", "write"), "use the network"),
    ],
)
def test_the_grader_refuses_unless_the_whole_probe_fails(tmp_path, enforced, escape):
    done = graded_after(mac(tmp_path, *enforced), tmp_path)
    assert (done.returncode, f"could {escape}" in done.stderr, "--trust" in done.stderr) == (2, True, True)


def test_windows_is_told_the_next_command(tmp_path):
    done = graded_after("from grader.sandbox.guest import platforms\nplatforms.IS_WINDOWS = True", tmp_path)
    assert (done.returncode, "wsl --install" in done.stderr, "--trust" in done.stderr) == (2, True, True)
