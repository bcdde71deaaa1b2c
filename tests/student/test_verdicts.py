import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.judging.comparing import Stage
from coursekit.judging.key import ExerciseKey, KnownMistake
from coursekit.judging.verdicts import judge
from coursekit.loading.failures import Failure
from coursekit.running import wire
from coursekit.running.outcomes import from_json
from coursekit.spec import Result
from coursekit.student.display import verdict_notice

XS = [np.array([2.0]), np.array([1.0, 3.0]), np.array([4.0, 5.0])]


def results(value, gradient=lambda x: 2 * x):
    return [Result({"y": value(x)}, {"x": gradient(x)}) for x in XS]


CUBED = KnownMistake("cubed", "Count the factors.", [Result({"y": x**3}) for x in XS])
KEY = ExerciseKey(
    "square", 10, False, [], {"y": "row"}, 1e-3, 1e-4, [{"x": x} for x in XS], results(np.square), [CUBED]
)


@pytest.mark.parametrize(
    ("outcomes", "stage", "score", "words"),
    [
        ([Failure("not written", "Not written")] * 3, Stage.NOT_WRITTEN, 0, "Not written"),
        ([Failure("ValueError", "boom"), *results(np.sum)[1:]], Stage.EXCEPTION, 0, "boom"),
        (results(lambda x: x[None] ** 2), Stage.SHAPE, 0, "expected shape (1,) [row], got (1, 1)"),
        (results(lambda x: np.where(x == 3, np.nan, x)), Stage.FINITE, 1, "nan"),
        (results(lambda x: x**2 + 1), Stage.VALUES, 2, "With x=[2]: expected [4], got [5]."),
        (results(np.square, np.zeros_like), Stage.GRADIENTS, 7, "with respect to `x`"),
        (results(lambda x: np.float32(x**2 + 1e-6).tolist()), Stage.PASSED, 10, ""),
        (results(np.ones_like), Stage.VALUES, 0, "does not depend on the inputs"),
        (results(lambda x: x + 9, np.zeros_like), Stage.VALUES, 2, "expected [4], got [11]"),
    ],
)
def test_says_the_first_thing_that_is_wrong(outcomes, stage, score, words):
    verdict = judge(KEY, outcomes)
    assert (verdict.stage, verdict.score, hint_for(outcomes)) == (stage, score, "")
    assert words in verdict.message


def hint_for(outcomes):
    return with_hint(KEY, judge(KEY, outcomes), outcomes).hint


def test_a_hint_needs_a_match_on_every_case():
    assert hint_for(results(lambda x: x**3)) == "Count the factors."
    assert hint_for(results(lambda x: np.minimum(x**3, 100))) == ""


def test_a_message_is_text_in_the_notebook():
    verdict = judge(KEY, [Failure("ValueError", "<script>`<b>`")] * 3)
    assert "&lt;script&gt;<code>&lt;b&gt;</code>" in verdict_notice(verdict, True)._repr_html_()


ANY_ARRAY = arrays.arrays(
    st.sampled_from(["f4", "f8", "i8", "?"]), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
)
ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | ANY_ARRAY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
)


@given(ANY_VALUE, ANY_VALUE, st.sampled_from([np.array([4.0]), [1, [2.5, "a"]], {"a": 1}, "text", np.array(3)]))
def test_whatever_a_child_sends_gets_a_verdict(first, second, expected):
    key = ExerciseKey("f", 1, False, [], {}, 1e-3, 1e-4, [{}, {}], [Result({"y": expected}, {"x": XS[0]})] * 2, [])
    sent = wire.loads(wire.dumps([{"values": {"y": value}, "gradients": {"x": value}} for value in (first, second)]))
    assert judge(key, [from_json(item) for item in sent]).score < 1


@given(ANY_ARRAY)
def test_arrays_cross_the_wire_unchanged(array):
    np.testing.assert_array_equal(wire.loads(wire.dumps(array.T)), array.T, strict=True)


@pytest.mark.parametrize(
    "line", [b'{"$array": ["|O", [1], "AAAAAAAAAAA="]}', b'{"$array": ["<f8", [1000000000000], ""]}', b"[" * 10**5]
)
def test_the_wire_refuses_objects_and_false_sizes(line):
    with pytest.raises(ValueError):
        wire.loads(line)
