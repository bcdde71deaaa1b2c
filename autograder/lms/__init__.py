"""What learning management systems send and take: one module for each, behind `interface.Lms`."""
