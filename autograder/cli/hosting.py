"""The command that moves grading to Gradescope."""

from typing import Annotated

from typer import Option

from autograder.cli.app import AssignmentName, app
from autograder.cli.console import say
from autograder.source.course import find_course
from autograder.upgrading.opening import open_course


@app.command()
def gradescope(
    assignment: AssignmentName,
    minutes: Annotated[int, Option(min=1, help="The autograder's time-out, as it is set on Gradescope.")] = 10,
) -> None:
    """Write the autograder zip for Gradescope. It holds the secret key, so it is for staff alone."""
    from autograder.gradescope.packing import write_autograder

    course = find_course()
    with open_course(course) as store:
        path, items, megabytes = write_autograder(course, store, assignment, minutes)
    points, extra = (sum(item.points for item in items if item.extra_credit == kind) for kind in (False, True))
    say(f"Wrote {path}. It holds the secret key, so it is for staff alone. On Gradescope, set:")
    say(f"  Autograder points  {points:g}" + f" (extra credit adds up to {extra:g})" * bool(extra))
    say(f"  Memory             at least {megabytes:,} MB; the default is 768")
    say(f"  Time-out           {minutes} minutes")
    say("Write and upload it again after every `course release`, and after a change to [void] or [limits].")
