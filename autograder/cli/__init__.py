"""The `course` command."""

import gc
import sys

from coursekit.errors import CourseError, ending_plainly

# With this, importing nbformat spends over a second on a grammar of web addresses, which no notebook needs.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def main() -> None:
    gc.set_threshold(50_000)  # By default, a tenth of a command's time goes on looking for cycles.
    with ending_plainly():
        # Only now, so that Ctrl-C is met while these load.
        from autograder.cli.commands import app
        from autograder.cli.console import say

        try:
            app()
        except (CourseError, OSError) as error:
            say(error, problem=True)
            sys.exit(1)
