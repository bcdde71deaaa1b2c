"""The `course` command."""

import sys

from coursekit.errors import CourseError, ending_plainly


def main() -> None:
    with ending_plainly():
        # Only now, so that Ctrl-C is met while these load.
        from autograder.cli.commands import app
        from autograder.cli.console import say

        try:
            app()
        except (CourseError, OSError) as error:
            say(error, problem=True)
            sys.exit(1)
