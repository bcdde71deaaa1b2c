"""Why an answer is wrong: one module for each way of finding out. None of it changes a mark."""
