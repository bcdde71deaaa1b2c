"""A notebook file: its cells, written answers and formulas, and the PDF."""
