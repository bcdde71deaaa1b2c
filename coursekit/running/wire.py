"""JSON with arrays in it: the only format of keys, and of all that leaves a student's process."""

import base64
import json
from typing import Any

import numpy as np

ARRAY_TAG = "$array"
NUMERIC_KINDS = "biuf"
DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"}


def dumps(value: Any) -> bytes:
    return json.dumps(value, default=_encode, separators=(",", ":")).encode("ascii")


def loads(data: bytes) -> Any:
    """Raises ValueError for anything malformed."""
    try:
        return json.loads(data, object_hook=_decode)
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError("malformed data") from error


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.str not in DTYPES:
        raise TypeError(f"{type(value).__name__} is neither JSON nor a numeric array")
    return {ARRAY_TAG: [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode("ascii")]}


def _decode(item: dict[str, Any]) -> Any:
    if ARRAY_TAG not in item:
        return item
    dtype, shape, data = item[ARRAY_TAG]
    if dtype not in DTYPES:
        raise ValueError("not a numeric array")
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
