"""Padded batches of sequences, for training and for scoring."""

from collections.abc import Iterator, Sequence

import numpy as np

from data_scripts import fsdd

Batch = tuple[np.ndarray, np.ndarray]  # Frames as [batch, time, channels], and lengths as [batch].


def pad(sequences: Sequence[np.ndarray]) -> Batch:
    lengths = np.array([len(sequence) for sequence in sequences], dtype=np.int32)
    frames = np.zeros((len(sequences), lengths.max(), sequences[0].shape[1]), dtype=np.float32)
    for row, sequence in zip(frames, sequences, strict=True):
        row[: len(sequence)] = sequence
    return frames, lengths


def speech_crops(waves: Sequence[np.ndarray], size: int, crop: int, seed: int) -> Iterator[Batch]:
    """Endless excerpts of up to `crop` frames. They start at any sample, so a frame is rarely seen twice."""
    rng, span = np.random.default_rng(seed), crop * fsdd.FRAME
    sizes = np.array([len(wave) for wave in waves])
    while True:
        chosen = rng.choice(len(waves), size, p=sizes / sizes.sum())
        starts = rng.integers(np.maximum(sizes[chosen] - span, 0) + 1)
        yield pad([fsdd.to_frames(waves[at][start : start + span]) for at, start in zip(chosen, starts, strict=True)])


def similar_lengths(
    sequences: Sequence[np.ndarray], size: int, seed: int, *tables: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """Endless batches of whole sequences, grouped roughly by length so that little time is spent on padding.

    Each table has a row for every sequence, and a batch ends with its own rows.
    """
    rng = np.random.default_rng(seed)
    lengths = np.array([len(sequence) for sequence in sequences])
    while True:
        order = np.argsort(lengths * rng.uniform(0.75, 1.25, len(lengths)))
        for start in rng.permutation(range(0, len(order), size)):
            rows = order[start : start + size]
            yield *pad([sequences[at] for at in rows]), *(table[rows] for table in tables)


def in_order_of_length(sequences: Sequence[np.ndarray], size: int = 50) -> Iterator[Batch]:
    """Every sequence once."""
    ordered = sorted(sequences, key=len)
    for start in range(0, len(ordered), size):
        yield pad(ordered[start : start + size])
