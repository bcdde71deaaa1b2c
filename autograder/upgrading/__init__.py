"""Opening a course, whichever release wrote it."""
