"""The zip for Gradescope, and the autograder that runs there. Only `packing` may import nbgrader or Jupyter."""
