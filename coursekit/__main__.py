"""`python -m coursekit ID`: what `prepare_submission.sh` runs."""

import argparse
import sys

from coursekit.errors import CourseError, ending_plainly


def main() -> None:
    parser = argparse.ArgumentParser(prog="prepare_submission", description="Check your work, and zip it.")
    parser.add_argument("id", help="your student id")
    parser.add_argument("assignment", nargs="?", help="needed only in a folder that holds several")
    parser.add_argument("--pdf", action="store_true", help="also write the written answers as ID.pdf")
    arguments = parser.parse_args()

    from coursekit.student.handout import find_handout, nearest_assignment
    from coursekit.student.submission import submit_saved

    try:
        submit_saved(find_handout(arguments.assignment or nearest_assignment()), arguments.id.strip(), arguments.pdf)
    except (CourseError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    with ending_plainly():
        main()
