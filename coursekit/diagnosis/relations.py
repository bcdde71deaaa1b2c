"""How wrong values relate to the right ones: a factor, an offset, an order, a shape."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from coursekit.judging.comparing import same_value
from coursekit.judging.key import ExerciseKey
from coursekit.spec import Result


def relation(got: np.ndarray, wanted: np.ndarray, sizes: set[int]) -> str:
    """The end of a sentence about `got`, or "". `sizes` are those of the case's axes."""
    if got.shape != wanted.shape:
        if got.shape == wanted.shape[::-1] or sorted(got.shape) == sorted(wanted.shape):
            return "has its axes in another order"
        if got.ndim != wanted.ndim:
            return f"has {'more' if got.ndim > wanted.ndim else 'fewer'} axes than it should"
        return "has an axis of the wrong size"
    got, wanted = got.astype(float), wanted.astype(float)
    if not np.isfinite(got).all():
        return "holds NaN or inf: something overflows, is divided by 0, or is the logarithm of 0"
    with np.errstate(all="ignore"):
        return next(_relations(got, wanted, sizes), "")


def _relations(got: np.ndarray, wanted: np.ndarray, sizes: set[int]) -> Iterator[str]:
    def matches(other: np.ndarray | float) -> bool:
        return bool(np.allclose(got, other, 1e-3, 1e-5))

    if not got.size or not wanted.any():
        return
    at = np.unravel_index(np.abs(wanted).argmax(), wanted.shape)
    factor, is_varied = got[at] / wanted[at], len(np.unique(wanted.round(4))) > 2
    if matches(-wanted):
        yield "has the wrong sign"
    if not got.any():
        yield "is all zeros"
    for size in sorted(sizes - {0, 1, 2}):
        if matches(wanted * size) or matches(wanted / size):
            way = "large" if factor > 1 else "small"
            yield f"is too {way} by a factor that is the size of an axis. What is summed, and what is averaged?"
    if matches(wanted * 2) or matches(wanted / 2) or is_varied and matches(wanted * factor):
        yield "is off by a constant factor"
    if is_varied and matches(wanted + (got[at] - wanted[at])):
        yield (
            "is off by one"
            if abs(got[at] - wanted[at]) == 1
            else "is off by a constant: a term is missing, or is counted the wrong number of times"
        )
    if is_varied and (matches(wanted**2) or np.allclose(got**2, wanted, 1e-3, 1e-5)):
        yield "has a square or a root too many or too few"
    for axis in range(wanted.ndim if is_varied else 0):
        if matches(np.flip(wanted, axis)):
            yield "is in reverse order"
        if wanted.shape[axis] > 2:
            early, late = (np.delete(wanted, end, axis) for end in (-1, 0))
            if np.allclose(np.delete(got, 0, axis), early) or np.allclose(np.delete(got, -1, axis), late):
                yield "is shifted by one place"
    if is_varied and np.allclose(np.sort(got, None), np.sort(wanted, None), 1e-3, 1e-5):
        yield "has the right numbers in the wrong places"


def about_results(key: ExerciseKey, got: Result, wanted: Result, sizes: set[int]) -> str:
    """One or two sentences, or ""."""
    wrong = [name for name, value in wanted.values.items() if not same_value(key, value, got.values.get(name))]
    if not wrong:
        return ""
    name, right = wrong[0], [f"`{name}`" for name in wanted.values if name not in wrong]
    ours, theirs = got.values.get(name), wanted.values[name]
    for other in wrong[1:]:
        if same_value(key, wanted.values[other], ours):
            return f"What you return as `{name}` is the right value of `{other}`. Look at their order."
    what = "The result" if len(wanted.values) == 1 else f"`{name}`"
    how = relation(ours, theirs, sizes) if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) else ""
    if isinstance(ours, list) and isinstance(theirs, list):
        how = _about_items(Counter(map(repr, ours)), Counter(map(repr, theirs)))
    if how:
        return sentence(what, how)
    if influence := _influence(got, wanted):
        return influence
    return f"Only {', '.join(f'`{name}`' for name in wrong)} {'is' if len(wrong) == 1 else 'are'} wrong." * bool(right)


def _about_items(got: Counter[str], wanted: Counter[str]) -> str:
    if got == wanted:
        return "has the right items in the wrong order"
    if got < wanted:
        return "leaves items out. What do the missing ones have in common?"
    return "has items too many. Which are there twice, or should not be there?" * (got > wanted)


def _influence(got: Result, wanted: Result) -> str:
    """A gradient says what changing one input at a time would do."""
    pairs = {
        name: (np.asarray(ours), theirs)
        for name, theirs in wanted.gradients.items()
        if isinstance(ours := got.gradients.get(name), np.ndarray) and ours.shape == theirs.shape
    }
    if not any(np.any(ours) for ours, _ in pairs.values()):
        return ""
    for name, (ours, theirs) in pairs.items():
        if theirs.any() and not np.any(ours):
            return f"The result does not depend on `{name}`, and it should."
    for name, (ours, theirs) in pairs.items():
        if np.any((theirs == 0) & (np.abs(ours) > 1e-4)) and np.any(theirs) and not np.any((ours == 0) & (theirs != 0)):
            return f"Entries of `{name}` that should not count affect the result."
    return ""


def sentence(what: str, how: str) -> str:
    return f"{what} {how}" + ("" if how.endswith("?") else ".")


def sizes_in(value: object) -> set[int]:
    if isinstance(value, dict | list):
        return {size for item in (value.values() if isinstance(value, dict) else value) for size in sizes_in(item)}
    return {*value.shape, value.size} if isinstance(value, np.ndarray) else set()
