"""Points nbgrader at this course folder and at its grading engine."""

from pathlib import Path

from autograder.nbgrader_commands import configure

configure(get_config(), Path(__file__).resolve().parent)  # noqa: F821

# For JupyterHub's exchange, unless the hub's own nbgrader_config.py has them:
# c.CourseDirectory.course_id = "dl"
# c.Exchange.root = "/srv/nbgrader/exchange"
