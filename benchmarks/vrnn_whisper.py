"""An independent listener: whisper-tiny, made to choose one of the ten digits. Needs `pip install transformers`.

python benchmarks/vrnn_whisper.py FOLDER ...   # Each holds <digit>_<n>.wav, as the notebook's `spoken` does
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.signal import resample_poly
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from data_scripts import fsdd

MODEL, RATE = "openai/whisper-tiny", 16_000
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


class Listener:
    def __init__(self) -> None:
        self._processor = WhisperProcessor.from_pretrained(MODEL)
        self._model = WhisperForConditionalGeneration.from_pretrained(MODEL, use_kernels=False)
        tokenizer = self._processor.tokenizer
        self._prompt = torch.tensor([tokenizer.convert_tokens_to_ids(PROMPT)])
        spellings = [f" {one}" for digit, name in enumerate(NAMES) for one in (name, name.title(), digit)]
        # Each spelling is one token, or this reshape fails.
        self._tokens = torch.tensor(tokenizer(spellings, add_special_tokens=False).input_ids).reshape(10, 3)

    @torch.no_grad()
    def hears(self, samples: np.ndarray) -> int:
        """The digit whose spellings are together likeliest as the transcript's first word."""
        sound = np.pad(resample_poly(0.5 * samples / np.abs(samples).max(), RATE, fsdd.RATE), RATE // 4)
        features = self._processor(sound, sampling_rate=RATE, return_tensors="pt").input_features
        logits = self._model(features, decoder_input_ids=self._prompt).logits[0, -1]
        return int(logits[self._tokens].logsumexp(1).argmax())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    folders = parser.parse_args().folders
    if empty := [folder for folder in folders if not any(folder.glob("[0-9]_*.wav"))]:
        parser.error(f"{empty[0]} holds no <digit>_<n>.wav")
    listener, shares = Listener(), []
    for folder in folders:
        right = [listener.hears(fsdd.read_wav(path)) == int(path.name[0]) for path in folder.glob("[0-9]_*.wav")]
        shares.append(np.mean(right))
        print(f"{folder}: {sum(right)} of {len(right)}", flush=True)
    print(f"Mean: {np.mean(shares):.1%} ({min(shares):.0%} to {max(shares):.0%})")


if __name__ == "__main__":
    main()
