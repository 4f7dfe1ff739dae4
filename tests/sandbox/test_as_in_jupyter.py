"""Each cell ends as it does under plain nbclient, and leaves the same variables and files."""

import sys

import pytest

from tests.benchmarks import jupyter_parity
from tests.helpers import judged, losses, notebook, write

PLOTS = [
    "import pandas as pd\naxes = pd.DataFrame({'a': [1, 3, 2]}).plot()",
    "from pylab import figure, pie, plot, savefig, show, get_fignums, imread",
    "pie([1, 2]); savefig('pie.png')\nshown = imread('pie.png').mean()",
    "figure(); plot([1, 2]); show()\nafter_show = get_fignums()",
    "figure()\nbefore_end = get_fignums()",
    "after_end = get_fignums()",
    "import seaborn as sns\nheat = sns.heatmap([[1, 2], [3, 4]])\nheat.figure.tight_layout()\nbox = heat.get_position().bounds",
    "import warnings\nwith warnings.catch_warnings(record=True) as caught:\n    warnings.warn('careful')\ncount = len(caught)",
    "wide = repr(pd.DataFrame([range(30)]))",
]
MAGICS = [
    "%matplotlib inline\n%config InlineBackend.figure_format = 'retina'\nls = 6",
    "ls /= 2",
    "6 * 7",
    "# only a comment",
    "ls;",
    "history = (_, Out[3], _3, In[2], _i, 5 in Out)",
    ">>> total = 0\n>>> for n in range(4):\n...     total += n",
    "len?",
    "calls = []\ntook = %timeit -o -q -n2 -r3 calls.append(1)\nloops = took.loops",
    "%%timeit -q -n1 -r1\nlocal_only = 1",
    "%%time\ndef double(x):\n    return 2 * x",
    "%%capture told\nprint('hello')\n!echo there",
    "said = told.stdout.split()\nlines = !echo {ls} $total | tr ' ' '\\n'\njoined = lines.s",
    "%%bash --out listed\necho one",
    "%%bash\nexit 3",
    "!exit 4\nstatus = _exit_code\nimport os\nraw = os.system('exit 1')",
    "%%writefile own.py\nVALUE = 1",
    "%load_ext autoreload\n%autoreload 2\nimport own\n%env COLOUR=red\ncolour = os.environ['COLOUR']",
    "%no_such_magic",
    "mkdir inner",
    "from IPython import get_ipython\nfrom IPython.display import HTML\nget_ipython().system_raw('echo 1 > one')\nshown = display(HTML('<b>'))",
    "import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0, 5))\nawait asyncio.sleep(0)",
    "awaited = await task",
    "import random\nrandom.seed(1)\ndrawn = random.random()",
]


@pytest.mark.parametrize("cells", [PLOTS, MAGICS], ids=["plots", "magics"])
def test_no_cell_differs(tmp_path, cells):
    path = write(tmp_path, {"book.ipynb": notebook(*cells)}) / "book.ipynb"
    assert jupyter_parity.differences(sys.executable, path) == (len(cells), {})


def test_the_comparison_notices_a_difference(tmp_path):
    cells = ("import sys\nin_colab = 'google.colab' in sys.modules", "assert not in_colab")
    path = write(tmp_path, {"book.ipynb": notebook(*cells)}) / "book.ipynb"
    assert jupyter_parity.differences(sys.executable, path)[1] == {
        1: "in_colab.",
        2: "(fails). AssertionError",
    }


def test_a_library_that_imports_ipython_leaves_the_notebooks_names_alone(tmp_path):
    checks = "@check(needs='kept', points=1)\ndef kept(student):\n    assert student.kept == 3"
    assert losses(judged(tmp_path, checks, "exit = 3\n__import__('IPy' + 'thon')\nkept = exit")) == {}


def test_unseeded_generators_repeat_and_differ_from_each_other(tmp_path):
    checks = (
        "@check(needs='drawn', points=1)\ndef drawn(student):\n    raise Mistake(None, str(student.drawn))"
    )
    code = "import random\nrandom.seed()\ndrawn = {random.random(), random.Random().random(), random.Random().random()}"
    first, second = (judged(tmp_path, checks, code).checks[0].message for _ in range(2))
    assert (first, first.count(",")) == (second, 2)
