"""Running a whole course on generated work: `course verify` and `course demo`."""
