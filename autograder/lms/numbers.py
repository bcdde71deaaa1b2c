"""Points as text, in any locale's spelling."""

import re

THOUSANDS = r"[.,\s'’]"
PLAIN = re.compile(r"(?P<whole>\d+)(?:[.,](?P<decimals>\d{1,2}|\d{4,}))?")
GROUPED = re.compile(
    rf"(?P<whole>\d{{1,3}}(?P<sign>{THOUSANDS})\d{{3}}(?:(?P=sign)\d{{3}})*)(?:(?!(?P=sign))[.,](?P<decimals>\d+))?"
)
EITHER_WAY = re.compile(r"\d{1,3}[.,]\d{3}")


def read_number(text: str) -> float | None:
    """None for what is no number, and for "1,000", which may be one or a thousand."""
    found = None if EITHER_WAY.fullmatch(text) else PLAIN.fullmatch(text) or GROUPED.fullmatch(text)
    return float(f"{re.sub(THOUSANDS, '', found['whole'])}.{found['decimals'] or 0}") if found else None


def number(score: float | None) -> str:
    return "" if score is None else f"{score + 0.0:.2f}".rstrip("0").rstrip(".")


def number_like(example: str, score: float, comma_by_default: bool = False) -> str:
    """With the example's decimal sign, and never a sign for thousands, which an LMS may take for one."""
    sign = re.search(r"([.,])\d{1,2}$", example)
    return number(score).replace(".", sign[1] if sign else "," if comma_by_default else ".")
