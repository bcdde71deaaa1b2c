"""What a student sees of a verdict: HTML in a notebook, plain text in a terminal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from IPython.core.getipython import get_ipython
from IPython.display import display

from coursekit.judging.comparing import Stage
from coursekit.judging.key import Key
from coursekit.judging.verdicts import Verdict
from coursekit.notebook.backquotes import with_code

# Text keeps the theme's own colour, and these only tint, so that light and dark themes both read well.
GOOD, BAD, NEUTRAL = "0,158,115", "213,94,0", "128,128,128"


@dataclass(frozen=True)
class Notice:
    headline: str
    body: str = ""
    tint: str = NEUTRAL

    def __post_init__(self) -> None:
        # Under the C locale, the accents of a path or an argument arrive as stray bytes.
        for part in ("headline", "body"):
            text = getattr(self, part).encode("utf-8", "surrogateescape").decode("utf-8", "replace")
            object.__setattr__(self, part, text)

    def with_line(self, line: str) -> "Notice":
        return Notice(self.headline, f"{self.body}\n{line}".lstrip("\n"), self.tint)

    def __repr__(self) -> str:
        return "\n  ".join([self.headline, *self.body.splitlines()])

    def _repr_html_(self) -> str:
        box = f"border-left:4px solid rgb({self.tint});background:rgba({self.tint},.1);padding:.5em .8em"
        body = f'<div style="margin-top:.3em">{with_code(self.body)}</div>' if self.body else ""
        # The classes stop MathJax from reading a dollar sign as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="{box};white-space:pre-wrap;overflow-wrap:anywhere">'
            f"<b>{with_code(self.headline)}</b>{body}</div>"
        )

    def show(self) -> None:
        if get_ipython():
            display(self)
        else:
            print(self)

    def show_for_now(self) -> Callable[["Notice"], None]:
        """Returns what puts another in its place. A terminal cannot, and shows only that one."""
        return display(self, display_id=True).update if get_ipython() else print


def symbol(verdict: Verdict) -> str:
    return {Stage.PASSED: "✓", Stage.NOT_WRITTEN: "○"}.get(verdict.stage, "✗")


def verdict_notice(verdict: Verdict, has_gradients: bool) -> Notice:
    headline = f"{symbol(verdict)} {verdict.exercise}"
    if verdict.stage == Stage.NOT_WRITTEN:
        return Notice(headline, verdict.message)
    steps = {"shape": (Stage.SHAPE, Stage.SHAPE), "values": (Stage.FINITE, Stage.VALUES)}
    if has_gradients:
        steps["gradients"] = (Stage.GRADIENTS, Stage.GRADIENTS)
    for step, (first, last) in steps.items():
        headline += f"   {step} {'–' if verdict.stage < first else '✓' if verdict.stage > last else '✗'}"
    headline += f"   {verdict.score:g}/{verdict.points:g} points"
    return Notice(headline, verdict.explanation, GOOD if verdict.passed else BAD)


def summary_notice(key: Key, verdicts: Mapping[str, Verdict], weights: Notice | None, next_step: bool = True) -> Notice:
    core = [verdict for name, verdict in verdicts.items() if not key.exercises[name].extra_credit]
    extra = [verdict for name, verdict in verdicts.items() if key.exercises[name].extra_credit]
    headline = f"Exercises: {_total(core)} points" + (f", and {_total(extra)} extra credit" if extra else "")
    lines = [
        f"{symbol(verdict)} {verdict.exercise}  {_total([verdict])}{'  (extra credit)' if verdict in extra else ''}"
        for verdict in verdicts.values()
    ]
    lines += [repr(weights)] if weights else []
    needs_training = bool(weights and weights.headline[0] in "○✗")
    unfinished = next((verdict.exercise for verdict in core if not verdict.passed), None)
    if unfinished:
        advice = f'`{unfinished}`. `check("{unfinished}")` says what it needs.'
    elif needs_training:
        advice = "the trained result, as its line above says."
    else:
        advice = f"{'look over the written answers, ' if key.questions else ''}save the notebook and hand in."
    lines += [f"Next: {advice}"] if next_step else []
    return Notice(headline, "\n".join(lines), NEUTRAL if unfinished or needs_training else GOOD)


def _total(verdicts: list[Verdict]) -> str:
    return f"{sum(verdict.score for verdict in verdicts):g}/{sum(verdict.points for verdict in verdicts):g}"
