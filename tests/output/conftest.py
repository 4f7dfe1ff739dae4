import pytest

import grader
from tests.helpers import WRONG_GRAD_F, linear, notebook, write


@pytest.fixture(scope="session")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    markup = "<script>document.title = 1</script><img src=x onerror=alert(1)>"
    files = {
        "Анна.ipynb": linear(),
        "bob.ipynb": linear(
            ("2 * self.l2_coef", "self.l2_coef"), ("lr * grad_f(r)", "lr * r"), after=[WRONG_GRAD_F]
        ),
        "=1+1.ipynb": linear(("2 * self.l2_coef", "self.l2_coef")),
        "<img src=x onerror=alert(1)> #?.ipynb": notebook(
            f"def grad_f(r):\n    raise ValueError('{markup}\\x1b[0m')"
        ),
        "::error::a ##[group]b|c.ipynb": "not json",
    }
    return grader.grade_class(write(folder / "class", files), folder / "out")
