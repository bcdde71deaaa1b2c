"""All commands, in the order of `course --help`."""

import importlib

from autograder.cli.app import app

for group in ("preparing", "grading", "marking", "reporting", "term", "hosting"):
    importlib.import_module(f"autograder.cli.{group}")

__all__ = ["app"]
