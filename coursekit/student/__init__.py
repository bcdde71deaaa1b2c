"""What a student calls and sees: checks, the summary, weights and handing in."""
