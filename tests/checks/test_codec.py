"""Values come back as they went."""

import json
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from hypothesis.extra import pandas as tables
from scipy import sparse

from grader.sandbox.guest.channel import TooLarge
from grader.sandbox.guest.codec import BUILDERS, Encoder, decode
from tests.helpers import judged

Point = namedtuple("Point", "x y")
KEYS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
    | st.dates()
    | st.times().map(lambda time: time.replace(fold=0))
    | st.datetimes(timezones=st.none() | st.timezones())
    | st.timedeltas()
    | st.fractions()
    | st.decimals(allow_nan=False)
    | st.complex_numbers(allow_nan=False),
    lambda inner: st.tuples(inner, inner) | st.builds(Point, inner, inner),
    max_leaves=3,
)
VALUES = st.recursive(
    KEYS | st.builds(range, st.integers(0, 9), st.integers(0, 99)) | st.just(Path("a/b")),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.lists(inner, max_size=3).map(deque)
        | st.dictionaries(KEYS, inner, max_size=3)
        | st.dictionaries(KEYS, inner, max_size=3).map(OrderedDict)
        | st.dictionaries(KEYS, inner, max_size=3).map(lambda items: defaultdict(list, items))
        | st.lists(KEYS, max_size=3).map(Counter)
    ),
    max_leaves=8,
)
DAYS = pd.date_range("2027-01-01", periods=3, tz="Europe/Moscow")
FRAME = pd.DataFrame(
    {
        "count": pd.array([1, None, 3], "Int64"),
        "name": pd.array(["a", None, "c"], "string"),
        "mixed": ["a", None, (1, 2)],
        "size": pd.Categorical(["s", "m", "s"], ["s", "m"], ordered=True),
        "bin": pd.cut([1, 5, 9], 2),
        "day": DAYS,
        "month": pd.period_range("2027-01", periods=3, freq="M"),
        "wait": pd.to_timedelta([1, None, 3], "s"),
    }
)


def there_and_back(value):
    return decode(json.loads(json.dumps(Encoder(lambda other: pytest.fail(repr(other))).encode(value))), {})


@settings(max_examples=300)
@given(VALUES)
def test_a_plain_value_keeps_its_type_and_content(value):
    assert repr(there_and_back(value)) == repr(value)


@given(st.sets(KEYS, max_size=4) | st.frozensets(KEYS, max_size=4))
def test_a_set_comes_back_as_that_kind_of_set(value):
    assert (type(there_and_back(value)), there_and_back(value)) == (type(value), value)


@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_an_array_keeps_its_dtype_shape_and_bytes(array):
    back = there_and_back(array.T)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


@given(
    tables.data_frames(
        [tables.column("a", dtype=float), tables.column(7, dtype=int), tables.column("c", st.text())],
        index=tables.indexes(elements=st.text(), max_size=4),
    )
)
def test_a_frame_keeps_its_labels(frame):
    pd.testing.assert_frame_equal(there_and_back(frame), frame)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["size", "day"]),
        FRAME.set_index(DAYS),
        FRAME[["day", "day"]],
        FRAME.iloc[:0],
        FRAME[[]],
    ],
    ids=["dtypes", "two levels", "dates", "repeated column", "no rows", "no columns"],
)
def test_a_frame_keeps_the_dtypes_of_pandas(frame):
    pd.testing.assert_frame_equal(there_and_back(frame), frame)


def test_a_series_keeps_its_name():
    counts = FRAME["bin"].value_counts()
    pd.testing.assert_series_equal(there_and_back(counts), counts)


@pytest.mark.parametrize(
    "value",
    [np.float32(0.1), np.int8(3), np.True_, np.str_("a"), pytest.param(10**5000, id="long"), DAYS[0], pd.NA],
)
def test_a_scalar_keeps_its_type(value):
    assert (type(back := there_and_back(value)), back is value or back == value) == (type(value), True)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.lil_matrix])
def test_a_sparse_matrix_stays_sparse(kind):
    back = there_and_back(kind(np.eye(3, 4)))
    assert (type(back), back.toarray().tolist()) == (kind, np.eye(3, 4).tolist())


def test_a_vast_array_is_refused_without_being_copied():
    with pytest.raises(TooLarge):
        Encoder(str, 10**6).encode(np.broadcast_to(1.0, (10**6, 10**6)))


@settings(max_examples=500)
@given(
    st.recursive(
        st.none()
        | st.integers(-1, 10**12)
        | st.sampled_from(["", "<f8", "|O", "AAAAAAAAAAA=", "csr", "Int64"]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.builds(
                lambda tag, parts: {tag: parts},
                st.sampled_from(sorted(BUILDERS)),
                st.lists(inner, max_size=4),
            )
        ),
        max_leaves=8,
    )
)
def test_forged_json_is_a_value_or_a_value_error(forged):
    with suppress(ValueError):
        assert len(json.dumps(Encoder(str).encode(decode(forged, {})))) < 10_000


def test_a_word_is_the_same_object_as_its_literal_in_the_students_code(tmp_path):
    checks = """
    from grader import check
    @check(needs="ups", points=1)
    def ups(student):
        assert student.ups(["up", "down"], {"then": "up"}) == 2
    """
    code = "def ups(words, more):\n    return sum(word is 'up' for word in [*words, more['then']])"
    assert judged(tmp_path, checks, code).score == 1
