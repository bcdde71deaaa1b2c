"""The variational RNN's experiments over several seeds, with the solution notebook's own code and settings.

    python benchmarks/vrnn_seeds.py speech     # The VRNN, its rivals and the given settings, on dev and test clips
    python benchmarks/vrnn_seeds.py pen        # Handwriting without and with KL warm-up, on the dev drawings
    python benchmarks/vrnn_seeds.py speaking   # Spoken digits. Clips go to build/spoken/, for vrnn_whisper.py

Every run has one thread. Exits with 1 if a speech VRNN loses to the RNN, collapses, or misses full marks.
"""

import argparse
import io
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from autograder.source.solution import Solution
from data_scripts import fsdd, omniglot

SOLUTION = Path(__file__).resolve().parent.parent / "solutions" / "vrnn"
SPOKEN = SOLUTION.parent.parent / "build" / "spoken"
MODELS = {
    "speech": ("VRNN", "VRNN-I", "RNN", "RNN-DCT", "VRNN-DCT", "given"),
    "pen": ("no warm-up", "warm-up"),
    "speaking": ("VRNN", "RNN", "real"),
}
SPEAKING_RNN = 166, 128, 0  # State, hidden and latent: as many weights as the VRNN.
COLLAPSED_KL = 1.0  # Nats a frame.

Figures = dict[str, float]


@cache
def notebook() -> Solution:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    return Solution(SOLUTION)


def speech_run(model: str, seed: int) -> Figures:
    vrnn, speech = notebook(), fsdd.load()
    held_out = [[fsdd.to_frames(clip.samples) for clip in split] for split in (speech.dev, speech.test)]
    if model == "given":
        (latent,) = re.findall(r"LATENT = \d+  # Given: (\d+)", (SOLUTION / "vrnn.py").read_text(encoding="utf-8"))
        weights = vrnn.new_weights(vrnn.layer_shapes("VRNN", fsdd.FRAME, 0, vrnn.STATE, vrnn.HIDDEN, int(latent)), seed)
        crops = vrnn.module("vrnn_batches").speech_crops(
            [clip.samples for clip in speech.train], vrnn.BATCH, vrnn.CROP, seed
        )
        vrnn.train(model, weights, crops, vrnn.SPEECH_UPDATES, seed=seed)
    elif model.endswith("-DCT"):
        weights, _ = vrnn.train_on_frequencies(speech.train, seed, model.removesuffix("-DCT"))
        held_out = [list(map(vrnn.to_frequencies, split)) for split in held_out]
    else:
        weights, _ = vrnn.train_on_speech(model, speech.train, seed)
    dev, test = (vrnn.evaluate(weights, split) for split in held_out)
    figures = {"dev": dev.bound / fsdd.FRAME, "test": test.bound / fsdd.FRAME, "test KL": test.kl}
    if model in ("VRNN", "given"):
        figures["marked"] = vrnn.module("trained").measure({name: value.numpy() for name, value in weights.items()})
    return figures


def pen_run(model: str, seed: int) -> Figures:
    vrnn, pen = notebook(), omniglot.load()
    weights, _ = vrnn.train_on_pen(pen.train, vrnn.PEN_RUNS[model], seed)
    score, in_use = vrnn.evaluate(weights, pen.dev), vrnn.kl_by_coordinate(weights, pen.dev) > vrnn.ACTIVE_KL
    return {"dev": score.bound, "dev KL": score.kl, "coordinates in use": float(in_use.sum())}


def speaking_run(model: str, seed: int) -> Figures:
    """The "real" model is dev clips after the trip through a spectrogram: a seed picks one take of each."""
    vrnn, speech, sound = notebook(), fsdd.load(), notebook().module("vrnn_sound")
    words, dev_words = sound.words(speech.train), sound.words(speech.dev)
    recogniser, figures = sound.Recogniser(words), {}

    def known(spectrograms: list[np.ndarray], digits: list[int], folder: Path | None = None) -> float:
        sounds = list(map(sound.to_sound, spectrograms))
        for at, (digit, one) in enumerate(zip(digits, sounds, strict=True) if folder else ()):
            sound.save(folder / f"{digit}_{at}.wav", one)
        return float(np.mean(recogniser.hears(sounds) == digits))

    if model == "real":
        chosen = [
            word for word, clip in zip(dev_words, speech.dev, strict=True) if clip.take == fsdd.DEV_TAKES[seed % 5]
        ]
        return {"known": known([w.frames for w in chosen], [w.digit for w in chosen], SPOKEN / f"real_{seed}")}
    options = {"sizes": SPEAKING_RNN} if model == "RNN" else {}
    weights, _ = vrnn.train_to_speak(
        model, words, vrnn.mark_ends, vrnn.SPEAKING_UPDATES, kind=model, seed=seed, **options
    )
    digits = [digit for digit in range(10) for _ in range(10)]
    voices = [at % sound.VOICES for at in range(len(digits))]
    figures["known"] = known(vrnn.say(weights, digits, voices, seed=seed), digits, SPOKEN / f"{model}_{seed}")
    figures["known at temperature 1"] = known(vrnn.say(weights, digits, voices, 1.0, seed), digits)
    sevens = [word.frames for word in words if (word.digit, word.speaker) == (7, 1)]
    made = vrnn.say(weights, [7] * 10, [1] * 10, seed=seed)
    figures["gap between two"], figures["gap to the nearest"] = sound.novelty(made, sevens)
    frames, lengths = vrnn.module("vrnn_batches").pad([word.frames for word in dev_words])
    told = vrnn.tell(weights, vrnn.tensor(sound.labels([w.digit for w in dev_words], [w.speaker for w in dev_words])))
    eps = vrnn.draw_eps(weights, frames, np.random.default_rng(0))
    figures["dev loss"] = float(
        vrnn.run_model(told, *vrnn.as_tensors(vrnn.mark_ends(frames, lengths), lengths, eps), 1.0)[0]
    )
    return figures


STUDIES = {"speech": speech_run, "pen": pen_run, "speaking": speaking_run}


def run(study: str, model: str, seed: int) -> Figures:
    started = time.process_time()
    with redirect_stdout(io.StringIO()):
        figures = STUDIES[study](model, seed)
    figures["CPU s"] = time.process_time() - started
    print(f"{model}, seed {seed}:", ", ".join(f"{name} {value:.3f}" for name, value in figures.items()), flush=True)
    return figures


def holds(vrnn: Figures, rnn: Figures) -> bool:
    full_marks = notebook().assignment.trained.full_marks_at  # type: ignore[union-attr]
    return vrnn["test"] > rnn["test"] and vrnn["test KL"] > COLLAPSED_KL and vrnn["marked"] > full_marks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=MODELS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--models", nargs="+", help="only these; the default is all of the study's")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    models = options.models or MODELS[options.study]
    if unknown := set(models) - set(MODELS[options.study]):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(MODELS[options.study])}")
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        pending = {model: [pool.submit(run, options.study, model, seed) for seed in options.seeds] for model in models}
        results = {model: [future.result() for future in futures] for model, futures in pending.items()}
    for model, runs in results.items():
        for name in runs[0]:
            values = np.array([figures[name] for figures in runs])
            spread = values.std(ddof=1) if len(values) > 1 else 0
            print(f"{model:12}{name:24}{values.mean():8.3f} ± {spread:.3f}  ({values.min():.3f} to {values.max():.3f})")
    if options.study != "speech" or not {"VRNN", "RNN"} <= results.keys():
        return 0
    held = sum(map(holds, results["VRNN"], results["RNN"]))
    print(f"Above the RNN, not collapsed, and at full marks: {held} of {len(options.seeds)} seeds")
    return int(held < len(options.seeds))


if __name__ == "__main__":
    sys.exit(main())
