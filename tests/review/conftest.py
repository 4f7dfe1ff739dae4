import shutil

import pytest
from playwright.sync_api import expect

from tests.browser import watched_page
from tests.helpers import write
from tests.review import homework
from tests.review.app import running
from tests.review.homework import GOOD_ANSWER, PLOT, PNG, SUMMED_LOSS, Homework, display, with_outputs, work

ODD_LOSS = """# my helpr for chekcing the shapse
    tmp_resudial_vector = np.asarray(errors , dtype = float ).ravel( )
    unused_normalizer_konst = 17.25 * len( tmp_resudial_vector )
    acumulated_sqaures = sum([ v*v for v in tmp_resudial_vector ])
    return acumulated_sqaures / len( tmp_resudial_vector )"""
SCRIPT = "<script>document.title = 'ran'</script><img src='http://127.0.0.1:9/x' onerror='alert(1)'>"
SVG = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9' onload='alert(2)'><script>alert(3)</script></svg>"


@pytest.fixture(scope="session")
def graded_once(tmp_path_factory):
    course = Homework(tmp_path_factory.mktemp("review"))
    saved = [
        display(png=PNG),
        display(svg=SVG),
        display(html=f"<b>table</b>{SCRIPT}"),
        display(js="alert(4)"),
    ]
    course.hand_in(
        {
            "Ann Lee": work(GOOD_ANSWER, plot=PLOT),
            "Boris": homework.moved_to_the_top(work("Smaller weights.", SUMMED_LOSS)),
            "Chen": work(loss=SUMMED_LOSS),
            "Dina M Kim": work(),
            "Eva": work("Less overfitting.", ODD_LOSS),
            "Farid": work("Less  overfitting.\n"),
            "Пётр Иванов": work(f"Штраф. {SCRIPT} {SVG}", ODD_LOSS, plot=with_outputs("download()", *saved)),
        }
    )
    roster = "student\nAnn Lee\nBoris\nChen\nDina Kim\nEva\nFarid\nJo\nПётр Иванов\n"
    course.grade(roster=write(course.folder, {"roster.csv": roster}) / "roster.csv")
    return course


@pytest.fixture
def course(graded_once, tmp_path):
    shutil.copytree(graded_once.folder, tmp_path / "course")
    return Homework(tmp_path / "course")


expect.set_options(timeout=30_000)


@pytest.fixture
def app(course):
    with running(course.out) as started:
        yield started


@pytest.fixture
def page(browser, app):
    with watched_page(browser, app.root, 1280) as opened:
        yield opened
