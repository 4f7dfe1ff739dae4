import pytest

from grader.model.messages import Translator
from tests.helpers import judged

CHECK = '@check(needs="Model.run", points=1, {})\ndef run(student): expect_same(student.Model().run(np.ones(3)), 3)'
MODEL = "import numpy as np\nclass Model:\n    def __total(self, x): return x.sum()\n    def run(self, x):\n        return {}"


@pytest.mark.parametrize(
    ("code", "mistake"),
    [
        ("totl(x)", "undefined_name"),
        ("__total(x)", "self_missing"),
        ("self.__total(self, x)", "wrong_arguments"),
        ("self.total(x)", "no_attribute"),
        ("x @ np.ones(2)", "shapes_differ"),
        ("x.sort().sum()", "uses_none"),
        ("x[3]", "bad_index"),
        ("int('three')", None),
    ],
)
def test_a_crash_is_named_by_its_kind_at_its_line(tmp_path, code, mistake):
    result = judged(tmp_path, CHECK.format(""), MODEL.format(code)).checks[0]
    assert (result.mistake, result.place.line) == (mistake, 5)


def test_a_method_outside_its_class_is_not_defined(tmp_path):
    result = judged(tmp_path, CHECK.format(""), "class Model:\n    pass\ndef run(self, x): return 3").checks[
        0
    ]
    assert (result.status, result.message, result.place.line) == ("missing", "Model.run is not defined.", 3)


def test_an_absent_attribute_is_said_in_words(tmp_path):
    checks = '@check(needs="Model", points=1)\ndef weights(student): expect_same(student.Model().w, 0)'
    result = judged(tmp_path, checks, "class Model:\n    weights = 0").checks[0]
    assert (result.mistake, result.message) == ("no_attribute", "Model has no attribute or method w.")


@pytest.mark.parametrize(
    ("call", "mistake"), [("g(x, x)", "wrong_arguments"), ("g(x[:2])", "unusable_arguments")]
)
def test_an_error_in_a_function_of_the_checks_is_told_in_the_students_language(tmp_path, call, mistake):
    checks = """
    @check(needs="f", points=1)
    def f(student):
        expect_same(student.f(lambda x: x @ np.ones(3), np.ones(3)), 3)
    """
    result = judged(tmp_path, checks, f"def f(g, x):\n    return {call}").checks[0]
    assert (result.mistake, result.place.line) == (mistake, 2)
    assert not any(letter.isascii() for letter in Translator("ru")(result.text) if letter.isalpha())


def test_a_crash_elsewhere_is_not_blamed_on_a_variable_of_the_notebook(tmp_path):
    checks = '@check(needs="f", points=1)\ndef f(student): expect_same(student.f(1), 3)'
    result = judged(tmp_path, checks, "table = [1, 2]", "def f(x):\n    return dubble(table[x])").checks[0]
    assert result.mistake == "undefined_name"


def test_a_crash_is_graded_when_the_check_goes_on_to_ask_for_another_function(tmp_path):
    checks = '@check(needs=["f", "g"], points=1)\ndef f(student): expect_same([student.f(0), student.g(0)], [1, 1])'
    result = judged(tmp_path, checks, "def f(x): return 1 / x\ndef g(x): return 1").checks[0]
    assert (result.status, result.mistake) == ("failed", "division_by_zero")
    assert "f(0)" in result.snippet
