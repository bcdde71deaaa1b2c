"""Running answers on their cases: here, or in a child process with limits."""
