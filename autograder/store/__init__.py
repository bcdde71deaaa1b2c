"""All that a course stores: `gradebook.db` and `.course/`. Typed records go in and come out."""
