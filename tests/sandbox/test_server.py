import sys

import pytest

from grader.sandbox.host.launcher import launcher
from grader.sandbox.host.python import own_python
from tests.helpers import judged

CHECK = """
@check(needs="seen", points=1)
def seen(student):
    expect_same(student.seen, {"has_pandas": %s, "sockets": 1})
"""
LOOK_AROUND = """
import os, stat, sys
def is_socket(fd):
    try:
        return stat.S_ISSOCK(os.fstat(fd).st_mode)
    except OSError:
        return False
seen = {"has_pandas": "pandas" in sys.modules, "sockets": sum(map(is_socket, range(200)))}
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")
def test_a_kernel_inherits_neither_the_libraries_nor_the_sockets_of_others(tmp_path):
    for number, first in enumerate(("import pandas", "", "import pandas")):
        result = judged(tmp_path / str(number), CHECK % bool(first), first, LOOK_AROUND)
        assert result.score == 1, result.checks[0].message


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")
def test_a_preloaded_library_is_there_for_the_next_kernel(tmp_path):
    launcher(own_python()).preload(["pandas"])
    result = judged(tmp_path, CHECK % True, "import scipy.special", LOOK_AROUND)
    assert result.score == 1, result.checks[0].message
