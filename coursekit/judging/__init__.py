"""From outcomes to points: keys, comparing and verdicts."""
