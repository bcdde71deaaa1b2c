"""From cells to answers that can be run."""
