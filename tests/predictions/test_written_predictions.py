import shutil

import pytest

import grader
from grader.assignment.catalogue import find
from tests.helpers import PREDICT, TEST_IDS, graded, ids, notebook, table, write

LOAD = "import pandas as pd\ntest = pd.read_csv('/content/game_of_thrones_test.csv', index_col='S.No')"
TEMPLATE = "submission = pd.read_csv('/content/submission.csv', index_col='S.No')"
FILL = "submission['isAlive'] = test['book4']"
SAVE = "submission.to_csv('/content/new_submission.csv')"
DRIVE_ID = "1h99toeF7lZ2I3iJwehgKO-QQmDaOe_O3"


@pytest.fixture
def grade(tmp_path, data):
    return lambda *cells, **options: graded(
        tmp_path, notebook(*cells), **{"data": data, "assignment": "game_of_thrones"} | options
    )


@pytest.mark.parametrize(
    ("setup", "path"),
    [
        (f"!pip install -q gdown && gdown {DRIVE_ID} -O mine.csv # test", "'mine.csv'"),
        (f"link = '{DRIVE_ID}'\n!gdown --id {{link}} --output /content/data/t.csv", "'/content/data/t.csv'"),
        (f"%%shell\nwget 'https://drive.google.com/uc?export=download&id={DRIVE_ID}' -O t.csv", "'t.csv'"),
        (f"import gdown\npath = gdown.download(id='{DRIVE_ID}', output='t.csv', quiet=True)", "path"),
        ("", f"'https://drive.google.com/file/d/{DRIVE_ID}/view'"),
        (
            "from google.colab import drive\ndrive.mount('/content/drive')\n%cd /content/drive/MyDrive/ML",
            "'test.csv'",
        ),
        (
            "import io\nfrom google.colab import files\nsent = files.upload()",
            "io.BytesIO(sent['game_of_thrones_test.csv'])",
        ),
        ("", r"r'C:\Users\Я\Downloads\game_of_thrones_test (1).csv'"),
        ("from pathlib import Path\npath = Path('../../data') / 'test.csv'\nassert path.exists()", "path"),
        (
            f"import requests\nwith open('test.csv', 'wb') as out:\n    out.write(requests.get('https://drive.google.com/uc?id={DRIVE_ID}').content)",
            "'test.csv'",
        ),
        ("!cp /content/drive/MyDrive/test.csv /content/copy.csv", "'copy.csv'"),
        (
            "import shutil\nshutil.copy2('/kaggle/input/test.csv', '/kaggle/working/t.csv')",
            "'/kaggle/working/t.csv'",
        ),
    ],
)
def test_course_files_are_found_however_they_are_fetched(grade, setup, path):
    result = grade(
        setup, f"import pandas as pd\ntest = pd.read_csv({path}, index_col='S.No')", TEMPLATE, FILL, SAVE
    )
    assert (result.score, result.errors, result.notes) == (5, [], [])


@pytest.mark.parametrize("trust", [False, True])
def test_a_write_to_any_folder_lands_in_the_runs_own(grade, tmp_path, trust):
    outside = tmp_path / "outside" / "answer"
    result = grade(LOAD, TEMPLATE, FILL, f"submission.to_csv({str(outside)!r})", trust=trust)
    assert (result.score, outside.parent.exists()) == (5, False)


def test_predictions_saved_by_numpy_are_found(grade):
    save = (
        "import numpy as np\nnp.savetxt('/content/out/a.csv', test['book4'], header='isAlive', comments='')"
    )
    assert grade(LOAD, save, "np.loadtxt('/content/out/a.csv', skiprows=1)").score == 5


def test_figures_are_not_rendered_but_their_statements_run(grade):
    plots = """
    import matplotlib.pyplot as plt, seaborn as sns
    %matplotlib inline
    plt.title(str(submission.insert(0, 'isAlive', test.pop('book4'))))
    sns.heatmap(test[['male', 'age']].corr()); plt.tight_layout(); plt.savefig('/content/a.png'); plt.show()
    display(test)
    """
    result = grade(LOAD, "submission = test[[]].copy()", plots, SAVE)
    assert (result.score, result.errors) == (5, [])


def test_parallel_code_runs_confined(grade):
    parallel = """
    from multiprocessing import Pool
    from sklearn.ensemble import RandomForestClassifier
    with Pool(2) as pool:
        labels = pool.map(abs, test['book4'])
    model = RandomForestClassifier(5, n_jobs=4).fit(test[['book4']], labels)
    submission['isAlive'] = model.predict(test[['book4']])
    """
    result = grade(LOAD, TEMPLATE, parallel, SAVE)
    assert (result.score, result.errors) == (5, [])


def test_unseeded_randomness_is_the_same_whatever_the_comments(grade):
    noise = "import numpy as np, random\nsubmission['isAlive'] = (np.random.default_rng().random(389) + np.random.rand(389) + [random.random() for _ in range(389)]) > 1.5"
    first, second = (grade(LOAD, TEMPLATE, noise, SAVE, comment).metrics for comment in ("# a", "# b"))
    assert first == second
    assert 0.4 < first["accuracy"] < 0.6


def test_the_last_file_that_is_not_the_template_counts(grade):
    first = "(submission + 1).to_csv('first.csv'); submission.to_csv('zeros.csv')"
    result = grade(
        LOAD,
        TEMPLATE,
        first,
        FILL,
        "submission.to_csv('b')\n(submission * 0).to_csv('c.csv')\ntest.to_csv('d.csv')",
    )
    assert (result.score, ids(result.notes)) == (5, ["several_files"])
    assert result.notes[0].message.endswith("counts: b.")
    assert "first.csv, zeros.csv, b, c.csv." in result.flags[0].message


@pytest.mark.parametrize(
    ("cells", "mistake", "cell"),
    [
        (
            (
                LOAD,
                "from sklearn.svm import SVC\nsvc = SVC()",
                "for m in [svc]: m.fit(absent)",
                "pd.DataFrame(svc.predict(test)).to_csv('a.csv')",
            ),
            "error_before_output",
            3,
        ),
        ((LOAD, TEMPLATE, "test.plot(x='nothing')", SAVE), "untouched_template", 4),
        ((LOAD, TEMPLATE, "!gdown 1M14conWjAW2QLoyCXbHEAy8bql2f99eF"), "no_prediction_file", None),
        (
            (
                LOAD,
                "1 / 0",
                "X = test['absent']",
                "y = X.values",
                TEMPLATE,
                "submission['isAlive'] = y",
                SAVE,
            ),
            "error_before_output",
            3,
        ),
        (
            (LOAD, "y = # your code", "out = pd.DataFrame({'isAlive': y})", "out.to_csv('a.csv')"),
            "error_before_output",
            2,
        ),
    ],
)
def test_the_true_cause_of_no_predictions_is_named(grade, cells, mistake, cell):
    result = grade(*cells)
    form = result.checks[0]
    assert ids(result.notes) == ["first_error"] * (mistake == "untouched_template")
    assert (form.status, form.mistake, form.place and form.place.cell) == ("failed", mistake, cell)


@pytest.mark.parametrize(
    ("cells", "statuses"),
    [
        (
            ("from boost import Model", LOAD, TEMPLATE, "submission['isAlive'] = Model()", SAVE),
            ["unscored"] * 2,
        ),
        (
            (
                "import boost",
                LOAD,
                TEMPLATE,
                "y = 1",
                "y = boost.predict()",
                "submission['isAlive'] = y",
                SAVE,
            ),
            ["unscored"] * 2,
        ),
        (
            ("import boost", LOAD, TEMPLATE, "submission['isAlive'] = test.boost_labels()", SAVE),
            ["unscored"] * 2,
        ),
        (("import boost", "boost.plot()", PREDICT), ["passed"] * 2),
        (("import boost", LOAD, TEMPLATE, SAVE), ["failed"] * 2),
        (
            (
                LOAD,
                TEMPLATE,
                "def f():\n    raise ModuleNotFoundError(name='boost')",
                "submission['isAlive'] = f()",
                SAVE,
            ),
            ["failed"] * 2,
        ),
    ],
)
def test_an_absent_package_leaves_unscored_only_what_it_blocks(grade, tmp_path, cells, statuses):
    settings = shutil.copytree(find("game_of_thrones").folder, tmp_path / "hw") / "assignment.toml"
    settings.write_text(settings.read_text().replace("packages = [", 'packages = ["boost",'))
    assert [check.status for check in grade(*cells, assignment=settings.parent).checks] == statuses


def test_a_csv_handed_in_too_is_scored_and_compared(tmp_path, data, labels):
    write(tmp_path, {"s.ipynb": notebook(PREDICT), "s.csv": table(zip(TEST_IDS, labels, strict=True))})
    alone = grader.grade(tmp_path / "s.ipynb", data=data)
    both = grader.grade(tmp_path / "s.ipynb", tmp_path / "s.csv", data=data)
    assert (both.metrics["accuracy"], both.metrics["reproduced"]) == (1, alone.metrics["accuracy"])
    assert "not_reproduced" in ids(both.flags)
    assert grader.grade(tmp_path / "s.ipynb", tmp_path / "s.csv").metrics == {}
