import io
import zipfile

import numpy as np
import pytest
from classroom import npz

from coursekit.errors import CourseError
from coursekit.judging.weights import credit, read_weights
from coursekit.spec import TrainedResult

SPEC = TrainedResult("error", {"W": "2*d+1 d", "words": "text:n"}, {"d": 4, "n": 9}, 1.0, 0.2, 0.01)
GOOD = {"W": np.ones((7, 3)), "words": np.array(["a", "é"])}


def test_sizes_are_read_from_the_arrays():
    assert read_weights(npz(**GOOD), SPEC)["words"].tolist() == ["a", "é"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"W": np.ones((6, 3))}, r"is \(7, 3\)"),
        ({"W": np.ones((11, 5))}, "at most 4"),
        ({"W": np.ones(7)}, "its axes"),
        ({"W": np.full((7, 3), np.nan)}, "diverged"),
        ({"words": np.ones(2)}, "must hold text"),
        ({"words": np.array([print], dtype=object)}, "plain arrays"),
    ],
)
def test_weights_that_do_not_fit_name_the_cause(change, cause):
    with pytest.raises(CourseError, match=cause):
        read_weights(npz(**GOOD | change), SPEC)


def test_a_header_cannot_claim_terabytes():
    header, packed = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("W.npy", header.getvalue())
    with pytest.raises(CourseError, match="damaged"):
        read_weights(packed.getvalue(), SPEC)


def test_credit_is_linear_between_the_marks():
    assert [credit(SPEC, figure) for figure in (2, 0.6, 0.1, float("nan"))] == pytest.approx([0, 0.5, 1, 0])
