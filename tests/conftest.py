import pytest
from hypothesis import settings

from grader.assignment.catalogue import find
from tests.helpers import TEST_IDS, table

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "LC_ALL", "LC_MESSAGES", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "C.UTF-8")


@pytest.fixture(scope="session")
def practice():
    return find("game_of_thrones").prediction_task


@pytest.fixture(scope="session")
def labels(practice):
    return practice.practice_labels


@pytest.fixture(scope="session")
def data(tmp_path_factory, practice):
    """A --data folder with a key, made from the practice data."""
    folder = tmp_path_factory.mktemp("data")
    for role in ("train", "test"):
        (folder / f"{role}.csv").write_bytes(practice.files[role])
    (folder / "answers.csv").write_text(table(zip(TEST_IDS, practice.practice_labels, strict=True)))
    return folder


@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as launched:
        yield launched
