"""The marking desk: the pages of `course mark`, and how students' work is shown there and in feedback."""
