import json

import grader
from grader.classroom import schedule
from grader.cli import main
from grader.output import progress
from tests.helpers import RIGHT_GRAD_F, notebook, write

PLAIN = {f"class/{name}.ipynb": notebook(RIGHT_GRAD_F, f"# {name}") for name in ("ann", "bob", "cat")}
SLOW = notebook("import time\npause = time.sleep(0.6) or 0", RIGHT_GRAD_F.replace("2 * r", "2 * r + pause"))


def order_of_grading(folder, monkeypatch, **options):
    order, add = [], schedule.Scheduler.add

    def noting(scheduler, submission, *more):
        order.append(submission.student)
        add(scheduler, submission, *more)

    with monkeypatch.context() as patch:
        patch.setattr(schedule.Scheduler, "add", noting)
        grader.grade_class(folder / "class", folder / "out", assignment="linear_models", **options)
    return order


def test_a_search_for_parameters_starts_first_until_its_time_is_known(tmp_path, monkeypatch):
    write(tmp_path, PLAIN | {"class/dan.ipynb": notebook(RIGHT_GRAD_F, "GridSearchCV(model, grid)")})
    assert order_of_grading(tmp_path, monkeypatch) == ["dan", "ann", "bob", "cat"]
    write(tmp_path, {f"out/{schedule.FILE_NAME}": '{"bob": 20, "cat": 600}'})
    assert order_of_grading(tmp_path, monkeypatch, limits={"memory_mb": 999}) == ["cat", "bob", "ann", "dan"]


def test_damaged_times_are_passed_over(tmp_path, monkeypatch):
    write(tmp_path, PLAIN | {f"out/{schedule.FILE_NAME}": "[{"})
    assert order_of_grading(tmp_path, monkeypatch) == ["ann", "bob", "cat"]


def test_slow_work_is_named_while_it_runs_and_remembered(tmp_path, monkeypatch, capsys):
    for module in (schedule, progress):
        monkeypatch.setattr(module, "LONG_SECONDS", 0.3)
    monkeypatch.setattr(schedule, "RECOUNT_SECONDS", 0.05)
    monkeypatch.setattr(progress, "REMINDER_SECONDS", 0.05)
    monkeypatch.chdir(write(tmp_path, {"class/dan.ipynb": SLOW}))
    main(["class", "--assignment", "linear_models"])
    assert "0/1 done. Still running: dan (" in capsys.readouterr().err
    assert json.loads((tmp_path / "grades" / schedule.FILE_NAME).read_text()).keys() == {"dan"}
