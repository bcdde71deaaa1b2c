"""Which handout an attempt was written on, by the course's own record of its releases.

That an exercise is absent proves nothing, since cells can be deleted. What counts is a cell that only the releases
with the exercise have, or only those without it. Each release's stamp makes sure that there are such cells.
"""

import re
from collections.abc import Iterable, Sequence

from autograder.store.records import CHECK_PREFIX, Finding, Release
from coursekit.notebook.saved import SavedCell, fingerprint

STAMP = re.compile(r"(?m)^# Handout \w+$")
SET_UP = "from coursekit.colab import set_up"
UNSTAMPED = "# Handout of 0.1.0"
NOT_IN_HANDOUT = "This was not in your handout, so it does not count. Your total is scaled from the rest."
HANDOUT_IN_DOUBT = "It is unclear whether your handout had this, so a person decides."
RULE_IN_DOUBT = "It is unclear whether your handout stated a rule that this breaks, so a person decides."


def had_items(notebook: Sequence[SavedCell], current: Release, released: Sequence[Release]) -> dict[str, bool | None]:
    """For each `current` item and rule: whether the student's handout had it, or None if that is in doubt."""
    code = [cell.source for cell in notebook if cell.is_code]
    traces = _traces(code) | {name for cell in notebook for name in (cell.cell_id, cell.grade_id) if name}
    known = [(release, _traces_of(release)) for release in [*released, current]]
    is_unknown_release = bool(_stamps(code) - {trace for _, own in known for trace in own})
    text = "\n".join(code)

    def had(item: str) -> bool | None:
        having, lacking = (
            {t for one, own in known if (item in one.items + one.rules) == side for t in own} for side in (True, False)
        )
        has_cell = bool({item, CHECK_PREFIX + item} & traces) or bool(re.search(rf"check\(.{re.escape(item)}.\)", text))
        if not lacking:
            return has_cell or not is_unknown_release or None
        with_it, without = bool(traces & (having - lacking)), bool(traces & (lacking - having))
        if has_cell and with_it:
            return True
        if is_unknown_release or (with_it and without):
            return None
        if with_it or without:
            return with_it
        return None if any(item in release.items + release.rules for release in released) else False

    found = {item: had(item) for item in current.items + current.rules}
    if (theirs := _editions(code)) and not theirs & _editions([cell.source for cell in current.cells]):
        return {item: was_had and None for item, was_had in found.items()}  # The same name may be another task there.
    return found


def by_handout(finding: Finding, had: bool | None) -> Finding:
    if had is False:
        return Finding(None, NOT_IN_HANDOUT, answer="none", in_handout=False)
    return finding if had or finding.credit == 1 else Finding(None, HANDOUT_IN_DOUBT, answer=finding.answer)


def _traces_of(release: Release) -> set[str]:
    return {*_traces(cell.source for cell in release.cells), *release.items, *(cell.id for cell in release.cells)} - {
        ""
    }


def _traces(code: Iterable[str]) -> set[str]:
    sources = list(code)
    return {*map(fingerprint, sources), *_stamps(sources)}


def _editions(code: Sequence[str]) -> set[str]:
    return {stamp.split()[-1].rpartition("_")[0] for stamp in _stamps(code)}


def _stamps(code: Sequence[str]) -> set[str]:
    return {stamp for source in code for stamp in STAMP.findall(source) or [UNSTAMPED] * (SET_UP in source)}
