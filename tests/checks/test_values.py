"""Values in a real kernel. Each test is a few checks, which must all pass unless it says otherwise."""

import pytest

from tests.helpers import check, judged, losses


def test_ordinary_values_arrive_as_they_were_sent_and_come_back_the_same(tmp_path):
    checks = """
    import collections, dataclasses, datetime, pandas as pd, pathlib

    @dataclasses.dataclass
    class Settings:
        depth: int

    @check(needs="describe", points=1)
    def both_ways(student):
        Pair = collections.namedtuple("Pair", "a b")
        for value in ({1: (2, {3})}, Pair(1, b"x"), datetime.date(2027, 1, 2), np.float32(1.5), pathlib.Path("a")):
            assert student.describe(value)[0] == repr(value)
            assert repr(read(student.describe(value)[1])) == repr(value)
        frame = pd.DataFrame({"a": [1, 2]}, index=["x", "y"])
        pd.testing.assert_frame_equal(read(student.describe(frame)[1]), frame)
        assert student.describe(Settings(3))[1].depth == 3

    @check(needs="draw", points=1)
    def objects_of_libraries(student):
        expect_same(student.draw(np.random.default_rng(5), np.sqrt), np.random.default_rng(5).random() ** 0.5)

    @check(needs="first_two", points=1)
    def an_endless_iterator(student):
        import itertools
        assert student.first_two(itertools.count(7)) == [7, 8]
    """
    code = """
    def describe(value): return repr(value), value
    def draw(rng, root): return root(rng.random())
    def first_two(items): return [next(items), next(items)]
    """
    assert losses(judged(tmp_path, checks, code)) == {}


def test_a_large_value_is_used_without_being_copied(tmp_path):
    checks = """
    @check(needs="X", points=1)
    def parts(student):
        assert student.X.shape == (3000, 3000)
        assert len(student.X) == 3000
        expect_same(student.X[5, :2], [1, 1])
        expect_same(next(iter(student.X)).sum(), 3000)
        expect_same(student.total(student.X), 9e6)

    @check(needs="X", points=1)
    def whole(student):
        read(student.X)

    @check(needs="X", points=1)
    def as_large_as_expected(student):
        expect_same(student.X[:400], np.ones((400, 3000)))

    @check(needs="count", points=1)
    def endless(student):
        assert [read(number) for number, _ in zip(student.count(), range(3))] == [0, 1, 2]
    """
    code = "import numpy as np\nfrom itertools import count\nX = np.ones((3000, 3000))\ndef total(a): return a.sum()"
    assert losses(judged(tmp_path, checks, code)) == {"whole": ("failed", "over_value_mb")}


def test_a_value_reads_as_it_was_when_the_check_got_it(tmp_path):
    checks = """
    @check(needs="Model", points=1)
    def before_and_after(student):
        for size in (2, 50_000):
            model = student.Model(size)
            before = model.w
            model.step()
            expect_same(before, np.zeros(size))
            expect_same(model.w, np.ones(size))
            expect_same(student.reread(before), np.ones(size))
    """
    code = "import numpy as np\nclass Model:\n    def __init__(self, n): self.w = np.zeros(n)\n    def step(self): self.w += 1"
    assert losses(judged(tmp_path, checks, code)) == {}


def test_a_value_passed_back_is_the_students_own_object(tmp_path):
    checks = """
    @check(needs=["forward", "backward"], points=1)
    def cache(student):
        out, cache = student.forward(3)
        assert student.backward(cache)
        assert student.backward(as_items(student.forward(3), 2)[1])
        assert student.backward(student.forward(3)[1])

    @check(needs=["numbers", "total"], points=1)
    def generator(student):
        assert student.total(student.numbers()) == 3
    """
    code = """
    made = []
    def forward(x):
        made.append([x, lambda: x])
        return x, made[-1]
    def backward(cache): return cache is made[-1]
    def numbers(): yield from (1, 2)
    def total(items): return next(items) + next(items)
    """
    assert losses(judged(tmp_path, checks, code)) == {}


def test_a_callback_may_be_kept_called_from_threads_and_call_back(tmp_path):
    checks = """
    @check(needs="Layer", points=1)
    def kept(student):
        assert student.Layer(lambda x: x + 1).apply([1, 2, 3] * 20) == [2, 3, 4] * 20

    @check(needs="twice", points=1)
    def nested(student):
        assert student.twice(lambda function: read(function(5))) == 10
    """
    code = """
    from concurrent.futures import ThreadPoolExecutor
    class Layer:
        def __init__(self, f): self.f = f
        def apply(self, xs): return list(ThreadPoolExecutor(4).map(self.f, xs))
    def twice(use): return use(lambda x: 2 * x)
    """
    assert losses(judged(tmp_path, checks, code)) == {}


def test_a_plain_assert_fails_the_check(tmp_path):
    checks = """
    @check(needs="f", points=1)
    def bare(student):
        assert student.f(2) == 4

    @check(needs="f", points=1)
    def worded(student):
        assert abs(student.f(2) - 4) < 1e-9, "Twice two is four."

    @check(needs="f", points=1)
    def with_numpy(student):
        assert np.allclose(student.f(np.ones(2)), [3, 3])
        assert not hasattr(student.f, "cache")

    @check(needs="liar", points=1)
    def always_equal(student):
        assert student.liar() == 4 or student.liar()[0] == 4

    @check(needs="f", points=1)
    def returned(student):
        return student.f(2) == 4
    """
    liar = "class Yes:\n    __eq__ = lambda *a: True\n    __getitem__ = lambda self, i: self\ndef liar(): return Yes()"
    result = judged(tmp_path, checks, "def f(x): return 3 * x", liar)
    assert losses(result) == dict.fromkeys(["bare", "worded", "always_equal", "returned"], ("failed", None))
    assert check(result, "bare").message == "This does not hold: assert student.f(2) == 4"
    assert check(result, "worded").message == "Twice two is four."


def test_a_changed_argument_is_noticed(tmp_path):
    checks = """
    @check(needs="centre", points=2)
    def centre(student):
        answer = student.centre(scale=1, values=np.array([1.0, 3.0]))
        expect_same(arguments_of(answer)[1], [-1, 1])
        expect_unchanged(answer, credit=0.5)
    """
    result = judged(
        tmp_path, checks, "def centre(values, scale):\n    values -= values.mean()\n    return values"
    )
    assert (result.score, result.checks[0].mistake) == (1, "argument_changed")


def test_every_operator_works_with_a_value_on_either_side(tmp_path):
    checks = """
    import math, operator, pandas as pd

    NAMES = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor matmul lt le eq ne gt ge".split()
    PAIRS = [
        (12, 5), (2.5, 2), (np.int64(7), 2), (np.arange(1, 4), 2), (np.eye(2), np.ones((2, 2))), ([1], [2]), ("a", 3),
        ({1, 2}, {2}), (pd.Series([1, 2]), 2), (pd.Series([1, 2]), pd.Series([2, 2])), (pd.DataFrame([[1, 2]]), 2),
    ]

    def outcome(operation, left, right):
        try:
            # Called as it is written here, the operator would be handed copies.
            return repr(eval("operation(left, right)"))
        except Exception:
            return "an error"

    @check(needs="same", points=1)
    def binary(student):
        for left, right in (*PAIRS, *(pair[::-1] for pair in PAIRS)):
            theirs = student.same(left), student.same(right)
            for operation in (divmod, *(getattr(operator, name) for name in NAMES)):
                wanted = outcome(operation, left, right)
                for pair in ([theirs[0], right], [left, theirs[1]], theirs):
                    got = outcome(operation, *pair)
                    is_formatting = operation is operator.mod and isinstance(left, str)
                    assert is_formatting or got == wanted, f"{operation} on {left!r}, {right!r}: {got}, not {wanted}"

    @check(needs="same", points=1)
    def others(student):
        half, table = student.same(2.5), student.same({"a": 1})
        assert (+half, -half, math.floor(half), complex(half), pow(student.same(2), 3, 5)) == (2.5, -2.5, 2, 2.5, 3)
        assert student.same("b") in "abc" and "%d %d" % student.same((1, 2)) == "1 2"
        assert table.keys() == {"a"} and {"a": 2}.keys() == table.keys() and {"a", "b"} - table.keys() == {"b"}
    """
    result = judged(tmp_path, checks, "def same(x): return x")
    assert "".join(each.message for each in result.checks) == ""


def test_a_checks_parameters_go_by_name(tmp_path):
    checks = """
    @check(needs="x", points=1)
    def reordered(rng, reference, student):
        assert student.x == reference.x + 1 > rng.random() or student.x == reference.x

    @check(needs="x", points=1)
    def renamed(rng, work):
        assert work.x > rng.random()
    """
    assert losses(judged(tmp_path, checks, "x = 2", files={"reference.py": "x = 1"})) == {}


@pytest.mark.parametrize(
    ("answer", "status"), [("3.14159e-14", "unscored"), ("0.0", "failed"), ("1e-9", "failed")]
)
def test_two_numbers_that_may_both_be_rounding_errors_wait_for_a_person(tmp_path, answer, status):
    checks = (
        "@check(needs='error', points=1)\ndef error(student):\n    expect_same(student.error, np.e * 1e-14)"
    )
    assert judged(tmp_path, checks, f"error = {answer}").checks[0].status == status
