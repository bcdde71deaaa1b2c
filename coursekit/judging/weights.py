"""Saved weights: reading them without trusting them, and whether they fit the assignment."""

import io
import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from coursekit.errors import CourseError
from coursekit.spec import TrainedResult

MOST_BYTES = 200 * 2**20
TEXT = "text:"
QUICK_MARK = "from_a_quick_run"  # An extra array, which only the student's own checks look at.


def read_weights(data: bytes, trained: TrainedResult) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: f"{name}.npy" for name in trained.arrays if f"{name}.npy" in archive.namelist()}
            if sum(archive.getinfo(member).file_size for member in members.values()) > MOST_BYTES:
                raise CourseError(f"The weights hold more than {MOST_BYTES // 2**20} MB.")
            arrays = {name: _read_array(archive, member) for name, member in members.items()}
    except (zipfile.BadZipFile, zlib.error, tokenize.TokenError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise CourseError("The weights file is damaged, or holds more than plain arrays. Save it again.") from error
    require_fit(arrays, trained)
    return arrays


def _read_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    info = archive.getinfo(member)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("not a compression that NumPy writes")
    with archive.open(info) as file:
        stream = io.BytesIO(file.read(info.file_size))
    # NumPy allocates what the header claims before it reads the data.
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("not a plain array")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * max(dtype.itemsize, 1) > info.file_size:
        raise ValueError("shorter than its header says")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def is_from_quick_run(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return True  # Worth no more than one.
    with zipfile.ZipFile(path) as archive:
        return f"{QUICK_MARK}.npy" in archive.namelist()


def require_fit(arrays: Mapping[str, np.ndarray], trained: TrainedResult) -> None:
    if missing := [name for name in trained.arrays if name not in arrays]:
        raise CourseError(f"The weights lack {', '.join(missing)}. Run the cell that saves them again.")
    axes_of = {name: axes.removeprefix(TEXT).split() for name, axes in trained.arrays.items()}
    sizes: dict[str, int] = {}
    for name, axes in axes_of.items():
        array, is_text = arrays[name], trained.arrays[name].startswith(TEXT)
        if array.dtype.kind not in ("U" if is_text else "iuf"):
            raise CourseError(f"The weights' `{name}` must hold {'text' if is_text else 'numbers'}.")
        if array.ndim != len(axes):
            raise CourseError(f"The weights' `{name}` has shape {array.shape}; its axes must be [{', '.join(axes)}].")
        if not is_text and not np.isfinite(array).all():
            raise CourseError(f"The weights' `{name}` holds NaN or inf: training diverged. Try a lower rate.")
        sizes = {axis: size for axis, size in zip(axes, array.shape, strict=True) if axis.isidentifier()} | sizes
    for axis, size in sizes.items():
        if size > trained.largest.get(axis, size):
            raise CourseError(f"The weights have {axis} = {size}; at most {trained.largest[axis]} is graded.")
    for name, axes in axes_of.items():
        if (shape := tuple(_size(axis, sizes) for axis in axes)) != arrays[name].shape:
            raise CourseError(
                f"The weights' `{name}` has shape {arrays[name].shape}, but [{', '.join(axes)}] is {shape}."
            )


def _size(axis: str, sizes: Mapping[str, int]) -> int:
    """The value of a sum of products, such as "x+2*h"."""
    numbers = re.sub(r"[A-Za-z_]\w*", lambda name: str(sizes[name[0]]), axis)
    return sum(math.prod(map(int, term.split("*"))) for term in numbers.split("+"))


def credit(trained: TrainedResult, figure: float) -> float:
    """From 0 to 1."""
    share = (figure - trained.no_marks_at) / (trained.full_marks_at - trained.no_marks_at)
    return min(1.0, max(0.0, share)) if math.isfinite(share) else 0.0
