import pytest

from grader.assignment.catalogue import built_in
from grader.assignment.folder import PACKAGE
from grader.model.messages import PLACEHOLDER, Translator, read_catalog, text
from tests import sentences
from tests.helpers import linear, run, write

OWNERS = {"grader": None} | {assignment.name: assignment for assignment in built_in()}


@pytest.mark.parametrize("name", OWNERS)
def test_every_sentence_is_translated_and_no_translation_is_stale(name):
    assignment, shared = OWNERS[name], sentences.in_grader()
    catalog = read_catalog((assignment.folder if assignment else PACKAGE) / "locale/ru.po")
    assert set(catalog) == (sentences.in_assignment(assignment) - shared if assignment else shared)
    for english, russian in catalog.items():
        assert set(PLACEHOLDER.findall(english)) == set(PLACEHOLDER.findall(russian)), english


def test_a_parameter_is_never_read_as_a_template():
    assert Translator()(text("{a} {b}", a="{b.__class__}{b}", b=0.1 + 0.2)) == "{b.__class__}{b} 0.3"


def test_a_stored_result_renders_in_the_language_of_the_locale(tmp_path):
    write(tmp_path, {"s.ipynb": linear(("2 * self.l2_coef", "self.l1_coef * 2"))})
    write(tmp_path, {"s.json": run(tmp_path / "s.ipynb", "--json", "--lang", "ru").stdout})
    (tmp_path / "s.ipynb").unlink()
    assert "Член L2 умножен на l1_coef." in run(tmp_path / "s.json", LANG="ru_RU.UTF-8").stdout
    assert (
        "The L2 term is weighted by l1_coef."
        in run(tmp_path / "s.json", "--lang", "en", LANG="ru_RU.UTF-8").stdout
    )
