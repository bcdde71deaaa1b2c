"""What an instructor writes: the course's settings, and each assignment's folder in `solutions/`."""
