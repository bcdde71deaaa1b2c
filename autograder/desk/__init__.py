"""Where markers read and mark written answers."""
