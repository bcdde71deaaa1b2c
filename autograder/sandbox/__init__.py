"""Running submitted code: confined, in parallel, here or on a cluster."""
