"""What a child process may use. Every `course` command reads these, so this imports nothing slow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    seconds: float = 15  # For one exercise; time spent waiting for a busy processor is free.
    memory_mb: int = 2048  # Beyond what the frameworks take.
    file_mb: int = 64  # For all files together.
    output_mb: int = 20  # Printed by one exercise.
    threads: int = 64
