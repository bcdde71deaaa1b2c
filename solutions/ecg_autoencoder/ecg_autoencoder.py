# %% [markdown]
# # A recurrent autoencoder for heartbeats
#
# A heart monitor records about 100,000 beats a day, and nobody has time to label them. Can a network learn what
# matters about a beat from the beats alone?
#
# You will build an **autoencoder**. One recurrent network reads a beat and sums it up in a few numbers, the *latent
# vector*. A second must redraw the beat from those numbers, and say how sure it is of every value. <% if lab %>You will
# end with a map of heartbeats that draws a beat wherever you point, and a monitor that flags the odd
# ones.<% else %>Then you will do what papers often skip: find out when it beats far simpler methods, and when it does
# not. You will end with a map of heartbeats that draws a beat wherever you point, and a monitor that flags the odd
# ones.<% endif %>
#
# ```
#  beat ──▶ frames ──▶ LSTM ──▶ LSTM ──▶ z ──▶ LSTM ──▶ mean and standard deviation
#  140      14 × 10       encoder            decoder    of each of the 140 values
# ```
#
# <%= contents %>
#
# Allow about <% if lab %>90 minutes. The training takes under a minute<% else %>eight hours. All the training together
# takes about eight minutes, not counting your own tuning,<% endif %> on a laptop; the model is small, and runs on the
# CPU. You need PyTorch's tensors and the idea of an LSTM.
#
# The recurrent networks are those that Stanford's CS224d teaches for sentences, put to work on a signal. The design
# draws on Srivastava, Mansimov and Salakhutdinov, *Unsupervised Learning of Video Representations using LSTMs* (2015),
# and Fabius and van Amersfoort, *Variational Recurrent Auto-Encoders* (2014).
#
# > **This is no clinical tool.** All 5,000 beats come from **one patient**, who had severe congestive heart failure,
# > and a program assigned their labels. No result here says anything about another heart.

# %%
import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from coursekit import check, ready, start, summary, training

start("ecg_autoencoder")

import ecg_map
import ecg_plots

from data_scripts import ecg5000

torch.set_num_threads(1)  # The matrices are too small to be worth sharing between cores.

# %% tags=["full", "pytorch"]
from collections.abc import Callable
from functools import partial

import ecg_series_files
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score

from coursekit import save_weights

# %% tags=["settings", "full", "pytorch"]
# True shortens every run, to try the notebook out. Its weights earn few marks or none.
QUICK = False
SEED = 0
FRAME = 10  # Values per LSTM step; at most 20 for marking.
HIDDEN = 64  # At most 128 for marking.
LATENT = 20  # At most 20 for marking.
DROPOUT = 0.1
PENALTY_WEIGHT = 0.1
LEARNING_RATE = 0.01
BATCH_SIZE = 50
# The largest share of another beat that is mixed into a training beat; at most 0.5.
BLEND = 0.5  # Given: 0.0
# How long the model that is marked trains: the second number.
UPDATES = 100 if QUICK else 4000  # Given: 100 if QUICK else 1500
SHORT_UPDATES = 20 if QUICK else 1500  # For the side studies.
BRIEF_UPDATES = 10 if QUICK else 800  # For the bug hunt, your experiment and the detector.
MONITOR_UPDATES = 30 if QUICK else 10000  # For the beats that a monitor cuts.

# %% tags=["settings", "lab"]
QUICK = False  # True shortens every run, to try the notebook out.
SEED = 0
FRAME = 10  # Values per LSTM step.
HIDDEN = 64
UPDATES = 30 if QUICK else 1500

# %% [markdown]
# ## <%= section("Beats, padding and masks") %>
#
# Look at the data before you model it. ECG5000 was cut from a 20-hour electrocardiogram (ECG). Each beat was stretched
# to 140 values, and scaled to mean 0 and standard deviation 1. Each starts with the heartbeat's sharp downward spike,
# and ends about where the next spike begins.
#
# The official split has 500 beats for training and 4,500 for testing. We set every fifth training beat aside for
# **validation**: judge your settings on those. The test set is public, so only your own discipline keeps it a test.

# %%
train, test = ecg5000.load(ecg5000.TRAIN), ecg5000.load(ecg5000.TEST)
if QUICK:
    every = max(1, len(test.labels) // 300)
    test = ecg5000.Beats(test.values[::every], test.labels[::every])
is_validation = np.arange(len(train.labels)) % 5 == 4
fit_beats, validation_beats = train.values[~is_validation], train.values[is_validation]
fit_labels, validation_labels = train.labels[~is_validation], train.labels[is_validation]

print(ecg5000.CREDIT)
print(
    f"{len(fit_beats)} beats to fit, {len(validation_beats)} to validate, "
    f"{len(test.values)} to test"
)
ecg_plots.class_gallery(train.values, train.labels)
ecg_plots.class_counts(train.labels, test.labels)

# %% [markdown]
# The files only number their classes; these are the names in common use. The three in the middle are kinds of premature
# beat: *R-on-T* and *ventricular* ones start in the heart's lower chambers, *supraventricular* ones above them. (Some
# sources swap the names of the third and the fourth class.)

# %% [markdown] tags=["full", "pytorch"]
# There are other ways to turn a series into a few numbers:
#
# | Method | Describes a series by | Learns from data |
# | --- | --- | --- |
# | Principal component analysis (PCA) | Its weights on a few templates | The templates |
# | Wavelets | Its weights on fixed ripples of many widths and positions | Nothing |
# | Convolutions | The local patterns that occur in it, pooled over time | The patterns |
# | A recurrent network | A state, updated after each piece that it reads | The update |

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("why_recurrent", "Why a recurrent model?", "four to six sentences") %>
#
# Name two properties that a collection of series could have which would favour a recurrent encoder over PCA, and say
# why. Give one limitation of wavelets or of convolutions. Does ECG5000, as prepared, have your two properties?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "why_recurrent", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# PCA needs vectors of one length, while an LSTM applies one update as often as needed, so *unequal lengths* favour it.
# PCA compares position with position, so a wave that *shifts or stretches in time* needs many linear templates, where
# a non-linear encoder can store "when" as one number. Wavelets are fixed and cannot adapt to the data; a convolution
# sees only its receptive field, and pooling discards timing. ECG5000 has been cut at the spike and stretched to 140
# values, which removes unequal lengths and most misalignment, so PCA should be a strong rival.
#
# Rubric:
# - 1 point: Names two properties, each with its reason (length, alignment, non-linearity, streaming).
#   For the student: Two properties that favour a recurrent encoder, with reasons.
# - 1 point: Gives a true limitation of wavelets or of convolutions.
#   For the student: A limitation of another method.
# - 1 point: Sees that the preparation has removed most of the advantage.
#   For the student: Whether ECG5000 has those properties.

# %% [markdown]
# ### Series of unequal length
#
# Real beats do not all last equally long, and your model will not assume it. A tensor is rectangular, so we **pad**
# each series on the right and remember its length:
#
# ```
#  [4 7]          x = [[4 7 0 0]      lengths = [2 4 1]      mask = [[T T F F]
#  [1 5 2 8]           [1 5 2 8]                                     [T T T T]
#  [3]                 [3 0 0 0]]                                    [T F F F]]
# ```
#
# One rule holds throughout: **padding never changes a result**, however much there is and whatever finite numbers it
# holds. The checks fill it with junk to find out.

# %% [markdown] tags=["full", "pytorch"]
# #### <%= exercise("pad_batch", "easy", 10) %>
#
# <details><summary>The LSTM later complains about Double and Float</summary>
#
# NumPy makes 64-bit floats unless told otherwise, and PyTorch's layers hold 32-bit weights. Start from a PyTorch
# tensor.
#
# </details>
#
# <details><summary>The rows come out in another order</summary>
#
# Some tutorials sort a batch by length. Do not: row `i` must stay beside label `i`.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "pad_batch", "locked": false, "schema_version": 3, "solution": true}
def pad_batch(
    series: list[Float[np.ndarray, "_length"]],
) -> tuple[Float[Tensor, "batch time"], Int[Tensor, "batch"]]:
    """Stack the series, in order, with zeros on the right up to the longest.

    Return x (float32) and lengths (int64).
    """
    # BEGIN SOLUTION
    lengths = torch.tensor([len(values) for values in series])
    x = torch.zeros(len(series), int(lengths.max()))
    for row, values in enumerate(series):
        x[row, : len(values)] = torch.as_tensor(values)
    return x, lengths
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_pad_batch", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("pad_batch")


# %% tags=["full", "pytorch"]
def cropped(beats: np.ndarray) -> list[np.ndarray]:
    """Each beat loses up to half of its values, from the end."""
    rng = np.random.default_rng(SEED)
    return [beat[: rng.integers(len(beat) // 2, len(beat) + 1)] for beat in beats]


fit_crops, validation_crops = cropped(fit_beats), cropped(validation_beats)
if ready("pad_batch"):
    ecg_plots.padded_batch(*pad_batch(validation_crops[::6]))

# %% [markdown]
# **Worked example: a mask.** `valid_mask` compares a row of positions with a column of lengths, and broadcasting makes
# the table. `highest_values` uses it to put something harmless in place of the padding *before* it reduces. For a
# maximum, harmless is $-\infty$. You may call `valid_mask` in your answers.


# %%
def valid_mask(lengths: Int[Tensor, "batch"], time: int) -> Bool[Tensor, "batch time"]:
    """True at the real values, False at the padding."""
    return torch.arange(time)[None, :] < lengths[:, None]


def highest_values(
    x: Float[Tensor, "batch time"], lengths: Int[Tensor, "batch"]
) -> Float[Tensor, "batch"]:
    """The largest real value of each series."""
    return torch.where(valid_mask(lengths, x.shape[1]), x, -math.inf).amax(dim=1)


# -4 and 5, not 99
print(highest_values(torch.tensor([[-4.0, -7.0, 99.0], [1.0, 5.0, 2.0]]), torch.tensor([2, 3])))

# %% [markdown]
# ### Frames
#
# An LSTM that reads one value at a time must carry the start of a beat through 140 updates, one after another. That is
# slow to run and slow to learn. Ours reads a **frame** of 10 neighbouring values per step, and so takes 14 steps.
#
# A series may end in the middle of a frame. That frame counts as a step, and the LSTM will read all of it, so its
# padding must be made zero. With `frame=3`, and `?` for junk:
#
# ```
#  x = [[1 2 3 4 5 6 7]       frames = [[[1 2 3] [4 5 6] [7 0 0]]
#       [8 9 ? ? ? ? ?]]                [[8 9 0] [0 0 0] [0 0 0]]]
#  lengths = [7 2]            steps = [3 1]
# ```
#
# #### <%= exercise("to_frames", "medium", 15) %>
#
# <details><summary><code>reshape</code> says that the shape is invalid</summary>
#
# `time` need not be a multiple of `frame`. Look up `F.pad`, and work out how many values are missing. Try your formula
# on a `time` that is a multiple already.
#
# </details>
#
# <details><summary>The frames are right and <code>steps</code> is wrong</summary>
#
# Try lengths 1, 3 and 4 with `frame=3` on paper: they need 1, 1 and 2 steps. The result must hold integers.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "to_frames", "locked": false, "schema_version": 3, "solution": true}
def to_frames(
    x: Float[Tensor, "batch time"], lengths: Int[Tensor, "batch"], frame: int
) -> tuple[Float[Tensor, "batch step frame"], Int[Tensor, "batch"]]:
    """Cut x into ceil(time / frame) frames of neighbouring values, with zeros after the end of each
    series.

    Return the frames and, per series, how many of them hold a real value (int64). Leave x itself as
    it is.
    """
    # BEGIN SOLUTION
    batch, time = x.shape
    clean = torch.where(valid_mask(lengths, time), x, 0.0)
    frames = F.pad(clean, (0, -time % frame)).reshape(batch, -1, frame)
    # Concept: each series' number of frames
    steps = (lengths + frame - 1) // frame
    return frames, steps
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_to_frames", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("to_frames")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_to_frames", "locked": true, "points": 20, "schema_version": 3, "solution": false}
check("to_frames")

# %%
if ready("to_frames"):
    frames, steps = to_frames(torch.tensor(fit_beats[:1]), torch.tensor([113]), FRAME)
    ecg_plots.framed_beat(fit_beats[0], frames[0], int(steps[0]))

# %% [markdown]
# ## <%= section("The encoder") %>
#
# An LSTM (Hochreiter and Schmidhuber, 1997) keeps a hidden state $h$, which it shows, and a cell state $c$, which it
# keeps to itself. In a **stacked** LSTM the second layer reads the hidden states of the first. The latent vector is a
# linear map of the *top* layer's hidden state after the series' *last real* frame, $T$:
#
# $$z = W h^{(2)}_T + b$$
#
# ```
#                        z
#                        ▲
#  layer 2   h ──▶ h ──▶ h ──▶ · ──▶ ·
#            ▲     ▲     ▲     ▲     ▲       dropout acts between the layers
#  layer 1   h ──▶ h ──▶ h ──▶ · ──▶ ·
#            ▲     ▲     ▲     ▲     ▲
#          frame frame frame  pad   pad      steps = 3
# ```
#
# **Worked example: a module with an LSTM.** This one guesses each next frame. Layers are made in `__init__` and stored
# on `self`, which is how PyTorch finds their weights; `forward` uses them. `nn.LSTM` starts from zero states. Study the
# three things that it returns.


# %%
class NextFrame(nn.Module):
    def __init__(self, frame: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(frame, hidden, num_layers=3, batch_first=True)
        self.to_frame = nn.Linear(hidden, frame)

    def forward(
        self, frames: Float[Tensor, "batch step frame"]
    ) -> Float[Tensor, "batch step frame"]:
        outputs, (h, c) = self.lstm(frames)
        print("outputs, the top layer at every step [batch, step, hidden]:", list(outputs.shape))
        print(
            "h and c, every layer at the final step [layer, batch, hidden]:",
            list(h.shape),
            list(c.shape),
        )
        # A linear layer acts on the last axis, whatever comes before it.
        return self.to_frame(outputs)


print("guesses:", list(NextFrame(frame=10, hidden=8)(torch.zeros(5, 14, 10)).shape))

# %% [markdown]
# #### <%= exercise("Encoder", "medium", 20) %>
#
# The checks put their own weights into your layers, so use the names in the docstring.
#
# <details><summary>Right for the longest series, wrong for the others</summary>
#
# The LSTM knows nothing of padding, and reads on. You need another step from each row. Two index tensors pick one entry
# per row: `table[torch.tensor([0, 1]), torch.tensor([4, 2])]` holds `table[0, 4]` and `table[1, 2]`. PyTorch's
# `pack_padded_sequence` is another way, though a slower one on a CPU.
#
# </details>
#
# <details><summary>IndexError</summary>
#
# `steps` counts frames, and positions start at 0. Also check which axis your LSTM takes for the batch.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "Encoder", "locked": false, "schema_version": 3, "solution": true}
class Encoder(nn.Module):
    """Frames to a latent vector. It has two layers with weights:

    self.lstm       a two-layer nn.LSTM from `frame` to `hidden`, with `dropout` between its layers
    self.to_latent  an nn.Linear from `hidden` to `latent`
    """

    def __init__(self, frame: int, hidden: int, latent: int, dropout: float) -> None:
        super().__init__()
        # BEGIN SOLUTION
        self.lstm = nn.LSTM(frame, hidden, num_layers=2, dropout=dropout, batch_first=True)
        self.to_latent = nn.Linear(hidden, latent)
        # END SOLUTION

    def forward(
        self, frames: Float[Tensor, "batch step frame"], steps: Int[Tensor, "batch"]
    ) -> Float[Tensor, "batch latent"]:
        """Series i has steps[i] real frames, at least one. The lengths come in any order."""
        # BEGIN SOLUTION
        outputs, _ = self.lstm(frames)
        # Concept: the output at each series' last real step
        last = outputs[torch.arange(len(frames)), steps - 1]
        return self.to_latent(last)
        # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_Encoder", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("Encoder")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_Encoder", "locked": true, "points": 25, "schema_version": 3, "solution": false}
check("Encoder")

# %% [markdown]
# Here an untrained encoder gets one beat, followed by junk. On the left it is told to read more and more of the beat,
# and $z$ moves. On the right the beat stays whole while the padding grows: the lines must be flat.

# %%
if ready("Encoder"):
    torch.manual_seed(SEED)
    encoder = Encoder(frame=10, hidden=32, latent=4, dropout=0.0)
    for weights in encoder.parameters():
        # Larger than usual, so that z reacts visibly to what is read.
        nn.init.normal_(weights, std=0.3)
    frames = torch.cat(
        [torch.tensor(fit_beats[0]).reshape(1, 14, 10), 5 * torch.randn(1, 10, 10)], dim=1
    )
    while_reading = torch.cat([encoder(frames, torch.tensor([count])) for count in range(1, 15)])
    while_padding = torch.cat(
        [encoder(frames[:, : 14 + extra], torch.tensor([14])) for extra in range(11)]
    )
    ecg_plots.encoder_traces(while_reading.detach(), while_padding.detach())

# %% [markdown]
# ## <%= section("The decoder") %>
#
# The decoder sees $z$ and nothing else. A linear map turns $z$ into an input $u$, and an LSTM gets that same $u$ **at
# every step**, so it need not spend its memory on holding $z$. Its changing state tells it how far it has come. Each
# hidden state then gives one frame of means and one of standard deviations:
#
# $$u = W_u z + b_u \qquad h_1, h_2, \ldots = \mathrm{LSTM}(u, u, \ldots)$$
#
# $$\mu_t = W_\mu h_t + b_\mu \qquad \sigma_t = \mathrm{softplus}(W_\sigma h_t + b_\sigma) + \sigma_{\min}$$
#
# $\mathrm{softplus}(a) = \log(1 + e^a)$ is a smooth way to be positive. The floor $\sigma_{\min}$ limits how sure the
# model may claim to be.

# %%
SIGMA_FLOOR = 0.1  # The checks expect this value.

# %% [markdown]
# #### <%= exercise("Decoder", "medium", 25) %>
#
# <details><summary>How do I give the LSTM the same input at every step?</summary>
#
# It wants `[batch, step, hidden]`. Add an axis of size 1, then look up `expand` or `repeat`.
#
# </details>
#
# <details><summary>The output is too long or too short</summary>
#
# For `time=7` and `frame=3`, two steps are too few and three give too much. Undo what `to_frames` did.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "Decoder", "locked": false, "schema_version": 3, "solution": true}
class Decoder(nn.Module):
    """A latent vector to a Gaussian for every value. It has four layers with weights:

    self.from_latent  an nn.Linear from `latent` to `hidden`, with no activation after it
    self.lstm         a one-layer nn.LSTM from `hidden` to `hidden`, which starts from zero states
    self.to_mu        an nn.Linear from `hidden` to `frame`
    self.to_sigma     an nn.Linear from `hidden` to `frame`
    """

    def __init__(self, latent: int, hidden: int, frame: int) -> None:
        super().__init__()
        self.frame = frame
        # BEGIN SOLUTION
        self.from_latent = nn.Linear(latent, hidden)
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True)
        self.to_mu = nn.Linear(hidden, frame)
        self.to_sigma = nn.Linear(hidden, frame)
        # END SOLUTION

    def forward(
        self, z: Float[Tensor, "batch latent"], time: int
    ) -> tuple[Float[Tensor, "batch time"], Float[Tensor, "batch time"]]:
        """Return mu and sigma (with SIGMA_FLOOR): the frames laid end to end, and cut to the first
        `time` values.
        """
        # BEGIN SOLUTION
        steps = math.ceil(time / self.frame)
        inputs = self.from_latent(z)[:, None, :].expand(-1, steps, -1)
        outputs, _ = self.lstm(inputs)
        mu = self.to_mu(outputs).flatten(1)
        sigma = F.softplus(self.to_sigma(outputs)).flatten(1) + SIGMA_FLOOR
        return mu[:, :time], sigma[:, :time]
        # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_Decoder", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("Decoder")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_Decoder", "locked": true, "points": 25, "schema_version": 3, "solution": false}
check("Decoder")

# %% [markdown]
# #### <%= exercise("Autoencoder", "easy", 10) %>
#
# Join your three parts. Only the joining is marked here, so a fault in a part does not cost you twice.
#
# <details><summary>The output is shorter than <code>x</code></summary>
#
# A batch may be padded beyond its longest series. The loss will compare `mu` with `x`, entry by entry.
#
# </details>
#
# <details><summary>The values are right and the gradients are not</summary>
#
# The decoder's errors are all that the encoder learns from. Nothing may cut the path between them.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "Autoencoder", "locked": false, "schema_version": 3, "solution": true}
class Autoencoder(nn.Module):
    def __init__(self, frame: int, hidden: int, latent: int, dropout: float) -> None:
        super().__init__()
        self.frame = frame
        self.encoder = Encoder(frame, hidden, latent, dropout)
        self.decoder = Decoder(latent, hidden, frame)

    def encode(
        self,
        x: Float[Tensor, "batch time"],
        lengths: Int[Tensor, "batch"],
    ) -> Float[Tensor, "batch latent"]:
        """The latent vector of each padded series."""
        # BEGIN SOLUTION
        frames, steps = to_frames(x, lengths, self.frame)
        return self.encoder(frames, steps)
        # END SOLUTION

    def forward(
        self, x: Float[Tensor, "batch time"], lengths: Int[Tensor, "batch"]
    ) -> tuple[
        Float[Tensor, "batch time"], Float[Tensor, "batch time"], Float[Tensor, "batch latent"]
    ]:
        """Return mu and sigma, both shaped like x, and z."""
        # BEGIN SOLUTION
        z = self.encode(x, lengths)
        mu, sigma = self.decoder(z, x.shape[1])
        return mu, sigma, z
        # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_Autoencoder", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("Autoencoder")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_Autoencoder", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("Autoencoder")

# %% [markdown]
# The helpers below serve for the rest of the notebook. We measure a reconstruction by its root mean squared error
# (**RMSE**). The beats have standard deviation 1, so an untrained model, which draws a nearly flat line, scores about
# 1.0. Drawing the average beat every time scores about 0.68.

# %% tags=["full", "pytorch"]
MODEL_PARTS: tuple[str, ...] = ("pad_batch", "to_frames", "Encoder", "Decoder", "Autoencoder")


def new_model(latent: int = 0, frame: int = 0, seed: int | None = None) -> Autoencoder:
    """What is not given comes from the settings, as they are now."""
    torch.manual_seed(SEED if seed is None else seed)
    return Autoencoder(frame or FRAME, HIDDEN, latent or LATENT, DROPOUT)


def as_batch(series: Any) -> tuple[Tensor, Tensor]:
    return pad_batch(list(series))


# %% tags=["lab"]
MODEL_PARTS = ("to_frames", "Encoder", "Decoder", "Autoencoder")


def new_model() -> Autoencoder:
    torch.manual_seed(SEED)
    return Autoencoder(FRAME, HIDDEN, latent=2, dropout=0.0)


def as_batch(beats: np.ndarray) -> tuple[Tensor, Tensor]:
    """Whole beats need no padding."""
    return torch.tensor(beats), torch.full([len(beats)], ecg5000.LENGTH)


# %%
@torch.no_grad()
def reconstruct(model: nn.Module, series: Any) -> tuple[Tensor, Tensor]:
    """mu and sigma, with a row for each series."""
    mu, sigma, _ = model.eval()(*as_batch(series))
    return mu, sigma


def rmse(series: Any, drawn: Any) -> float:
    errors = [
        values - np.asarray(row)[: len(values)] for values, row in zip(series, drawn, strict=True)
    ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


if ready(*MODEL_PARTS):
    mu, sigma = reconstruct(new_model(), validation_beats)
    print(f"Untrained RMSE: {rmse(validation_beats, mu):.2f}")
    ecg_plots.reconstructions(validation_beats[::40], mu[::40], sigma[::40], "Before training")

# %% [markdown] tags=["lab"]
# ## <%= section("A beat in two numbers") %>
#
# Now squeeze each beat of 140 values through just **two** latent numbers. The training loop is provided. It asks $\mu$
# to be near the beat, and $\sigma$ to foresee how far off $\mu$ will be. No label enters anywhere.
#
# The best that any *linear* method can do with two numbers is principal component analysis (PCA), which scores an RMSE
# of 0.40 on the validation beats. Expect about **0.3** from your network, after 15 seconds.


# %% tags=["lab"]
def train_model(beats: np.ndarray, updates: int, label: str) -> Autoencoder:
    model = new_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
    state = [model, optimizer, schedule, torch.default_generator]
    with training.interruptible():
        for _ in training.steps(label, updates, state, (train_model, locals())):
            x, lengths = as_batch(beats[torch.randint(len(beats), [50]).numpy()])
            mu, sigma, _ = model(x, lengths)
            loss = F.mse_loss(mu, x) + F.mse_loss(sigma, (x - mu).abs().detach())
            weights = list(model.parameters())
            for one, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
                one.grad = gradient
            optimizer.step()
            schedule.step()
    return model


map_model = None
if ready(*MODEL_PARTS):
    map_model = train_model(fit_beats, UPDATES, "Two numbers")
    mu, sigma = reconstruct(map_model, validation_beats)
    print(f"Validation RMSE: {rmse(validation_beats, mu):.2f}")
    ecg_plots.reconstructions(validation_beats[::17], mu[::17], sigma[::17], "From two numbers")

# %% [markdown] tags=["lab"]
# ## <%= section("A map of heartbeats") %>

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Loss and training") %>
#
# ### The likelihood
#
# The decoder claims that each value $x$ was drawn from a Gaussian $\mathcal N(\mu, \sigma^2)$. We charge it the
# negative logarithm of the density that it gave to the truth, the **negative log-likelihood** (NLL), in nats:
#
# $$-\log \mathcal N(x; \mu, \sigma^2) = \tfrac12 \log 2\pi + \log \sigma + \frac{(x - \mu)^2}{2 \sigma^2}$$
#
# The last term punishes confident errors, and the middle one punishes hedging. Average over **all the real values of
# the batch**, so that each value counts the same and a long series counts for more than a short one. For one value with
# $x = \mu$ and $\sigma = 1$ you should get 0.9189. A density can exceed 1, so the NLL can be negative.
#
# #### <%= exercise("sequence_nll", "medium", 15) %>
#
# <details><summary>Right without padding, wrong with it</summary>
#
# Padding must stay out of the sum, and out of the count that you divide by.
#
# </details>
#
# <details><summary>Right only when the lengths are equal</summary>
#
# A mean of each series' mean is another number than one mean over all values.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "sequence_nll", "locked": false, "schema_version": 3, "solution": true}
def sequence_nll(
    x: Float[Tensor, "batch time"],
    mu: Float[Tensor, "batch time"],
    sigma: Float[Tensor, "batch time"],
    lengths: Int[Tensor, "batch"],
) -> Float[Tensor, ""]:
    """The Gaussian NLL with its constant, averaged over all real values.

    sigma is a positive standard deviation.
    """
    # BEGIN SOLUTION
    # Concept: each value's NLL
    nll = 0.5 * math.log(2 * math.pi) + sigma.log() + 0.5 * ((x - mu) / sigma) ** 2
    # Concept: which values are real
    mask = valid_mask(lengths, x.shape[1])
    return nll[mask].mean()
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_sequence_nll", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("sequence_nll")

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("why_sigma", "What does sigma do?", "four to six sentences") %>
#
# For a fixed error $e = x - \mu$, find the $\sigma$ that minimises the NLL. What could go wrong in training without the
# floor? Use the gradient with respect to $\mu$ to explain why a model can lower its NLL while it goes on drawing the
# hardest parts of a beat badly.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "why_sigma", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# The derivative is $1/\sigma - e^2/\sigma^3$, which is zero at $\sigma = |e|$: sigma learns the size of the model's own
# error. Without a floor, any value that is fitted exactly lets $\sigma \to 0$ and the loss $\to -\infty$, so the model
# is paid to memorise easy values, and gradients explode. The gradient for $\mu$ is $-e/\sigma^2$. Where the model is
# bad it raises $\sigma$, which weakens the very gradient that would repair $\mu$, while the easy stretches with small
# $\sigma$ dominate the update. The NLL falls and the RMSE need not.
#
# Rubric:
# - 1 point: Derives $\sigma = |e|$.
#   For the student: The best sigma for a given error, derived.
# - 1 point: Says that the loss is unbounded below, or that gradients explode.
#   For the student: What the floor prevents.
# - 1 point: Finds the factor $1/\sigma^2$ in the gradient, and concludes that hard parts are weighted down.
#   For the student: How sigma changes what the mean learns.

# %% [markdown] tags=["full", "pytorch"]
# Hold your answer against the curves of your own function.

# %% tags=["full", "pytorch"]
if ready("sequence_nll"):
    sigmas, one = torch.logspace(-2, 0.5, 100), torch.ones(1, 1)
    costs = {
        f"error {error}": [
            float(sequence_nll(error * one, 0 * one, s * one, torch.tensor([1]))) for s in sigmas
        ]
        for error in (0.0, 0.3, 1.0)
    }
    ecg_plots.nll_curves(sigmas, costs, SIGMA_FLOOR)

# %% [markdown] tags=["full", "pytorch"]
# ### A penalty on the cloud of latent vectors
#
# The likelihood does not care where the latent vectors lie. One coordinate could range over thousands and another
# hardly move, and distances between beats would then mean little. So we will charge each coordinate for straying from a
# standard Gaussian. The usual measure of how far a distribution $q$ lies from another, $p$, is the **Kullback-Leibler
# (KL) divergence**:
#
# $$\mathrm{KL}(q \,\|\, p) = \mathbb E_{z \sim q} \left[ \log q(z) - \log p(z) \right]$$
#
# Between two Gaussians it has a closed form. You will derive it, and then code it.

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("derive_kl", "Derive the divergence", "about six lines of algebra") %>
#
# Let $q = \mathcal N(m, v)$, with mean $m$ and **variance** $v$, and let $p = \mathcal N(0, 1)$. Starting from the
# definition and the Gaussian's log-density above, derive $\mathrm{KL}(q \,\|\, p)$ in terms of $m$ and $v$. You need no
# integral, only the expectations of two squares: say what they are. Then show that your result is smallest at $m = 0$,
# $v = 1$. To test it: $m = 1$, $v = 4$ gives 1.307.
#
# Write formulas between dollar signs, as in `$\log v$`, or in plain text.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "derive_kl", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# The two log-densities share their constant, so
# $\log q(z) - \log p(z) = -\tfrac12 \log v - \frac{(z - m)^2}{2v} + \frac{z^2}{2}$.
#
# Under $q$, $\mathbb E[(z - m)^2] = v$ and $\mathbb E[z^2] = v + m^2$. Hence
# $\mathrm{KL} = \tfrac12 \left( m^2 + v - \log v - 1 \right)$.
#
# The term $m^2$ is smallest at $m = 0$. The rest has the derivative $\tfrac12 (1 - 1/v)$, which is negative below
# $v = 1$ and positive above it. So the minimum is at $m = 0$, $v = 1$, where the divergence is 0.
#
# Rubric:
# - 1 point: Writes the difference of the log-densities, with $v$ as a variance.
#   For the student: The quantity inside the expectation.
# - 1 point: Uses $\mathbb E[(z - m)^2] = v$ and $\mathbb E[z^2] = v + m^2$ to reach the closed form. A bare result
#   earns nothing.
#   For the student: The two expectations, and the result.
# - 1 point: Shows that the minimum is at $m = 0$, $v = 1$, by a derivative or by $\log v \le v - 1$.
#   For the student: Where the divergence is smallest, and why.

# %% [markdown] tags=["full", "pytorch"]
# #### <%= exercise("marginal_penalty", "medium", 15) %>
#
# Fit a Gaussian to each latent coordinate **across the beats of a batch**: take the mean of its values, and their mean
# squared distance from it. The coordinate costs **twice** the divergence of that Gaussian from $\mathcal N(0, 1)$, and
# the penalty is the average cost of a coordinate. It is called *marginal* because it looks at the distribution of $z$
# over all beats, and not at any one beat. For the two vectors $(1, 3)$ and $(-1, 1)$ you should get 2.
#
# <details><summary>Slightly off, and more so for small batches</summary>
#
# Read what `torch.var` divides by, unless told otherwise.
#
# </details>
#
# <details><summary>Far off</summary>
#
# How many means should there be: one per beat, or one per coordinate? Code that gets this wrong still trains.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "marginal_penalty", "locked": false, "schema_version": 3, "solution": true}
def marginal_penalty(z: Float[Tensor, "batch latent"]) -> Float[Tensor, ""]:
    """Twice the KL divergence of each coordinate's Gaussian from N(0, 1), averaged over the
    coordinates. The moments are those of the batch itself, which has at least two rows.
    """
    # BEGIN SOLUTION
    # Concept: each coordinate's mean over the batch
    mean = z.mean(dim=0)
    # Concept: each coordinate's variance over the batch
    variance = z.var(dim=0, correction=0)
    return (mean**2 + variance - variance.log() - 1).mean()
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_marginal_penalty", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("marginal_penalty")

# %% tags=["full", "pytorch"]
if ready("marginal_penalty"):
    torch.manual_seed(SEED)
    blob = torch.randn(300, 2)
    clumps = 0.2 * blob + blob[:, :1].sign()
    clouds = {
        "standard": blob,
        "shifted": blob + 1.5,
        "squashed": blob * torch.tensor([1, 0.1]),
        "two clumps": clumps,
    }
    ecg_plots.penalty_clouds(
        {f"{name}: {float(marginal_penalty(z)):.2f}": z for name, z in clouds.items()}
    )

# %% [markdown] tags=["full", "pytorch"]
# What does it cost to fall into two clumps? The penalty looks at two moments of each coordinate, and at nothing else.
#
# ### The total loss
#
# $$\text{loss} = \text{NLL} + \text{weight} \times \text{penalty}$$
#
# #### <%= exercise("total_loss", "easy", 5) %>
#
# The two terms arrive as arguments. That lets later sections swap them, and lets the check pass stand-ins, so that a
# fault in an earlier answer does not cost you here.
#
# <details><summary>The notebook trains, but the check fails</summary>
#
# Call the functions that you are given, not `sequence_nll` and `marginal_penalty` by name.
#
# </details>
#
# <details><summary>The values are right and the gradients are not</summary>
#
# `.item()`, `float()` and `.detach()` all cut a term off from its gradient.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "total_loss", "locked": false, "schema_version": 3, "solution": true}
def total_loss(
    model: nn.Module,
    x: Float[Tensor, "batch time"],
    lengths: Int[Tensor, "batch"],
    nll: Callable[..., Tensor],
    penalty: Callable[..., Tensor],
    weight: float,
) -> Float[Tensor, ""]:
    """The loss of one batch.

    model(x, lengths) returns mu, sigma and z; call it once.
    The terms are nll(x, mu, sigma, lengths) and penalty(z).
    """
    # BEGIN SOLUTION
    mu, sigma, z = model(x, lengths)
    misfit = nll(x, mu, sigma, lengths)
    return misfit + weight * penalty(z)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_total_loss", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("total_loss")

# %% [markdown] tags=["full", "pytorch"]
# ### One step of training
#
# **Worked example: a step of gradient descent.** `backward` *adds* each gradient to the weight's `.grad`, and the
# optimizer moves the weight by whatever it finds there. Watch what a second `backward` does.

# %% tags=["full", "pytorch"]
w = torch.tensor(3.0, requires_grad=True)
descent = torch.optim.SGD([w], lr=0.1)
for _ in range(2):
    (w**2).backward()
    print("w.grad:", w.grad)  # The derivative is 6 both times.
descent.step()
print("w:", w.detach())  # 3 - 0.1 × 12

# %% [markdown] tags=["full", "pytorch"]
# Our step has three more ingredients.
#
# - **Adam** (Kingma and Ba, 2015) scales each weight's step by the recent size of its gradient. It is called like any
#   other optimizer.
# - **Dropout** (Srivastava and others, 2014) zeroes a random share of what the first layer passes to the second. It
#   acts after `model.train()`, and rests after `model.eval()`. Your step may find the model in either mode.
# - **Clipping** (Pascanu, Mikolov and Bengio, 2013). A recurrent network's gradient is now and then enormous. Treat the
#   gradients of all weights as one vector $g$, and shorten it without turning it:
#   $g \leftarrow g \cdot \min(1, \text{max\_norm} / \lVert g \rVert)$.
#
# #### <%= exercise("train_step", "medium", 15) %>
#
# <details><summary>The first step is right and the second is wrong</summary>
#
# See the worked example: what is still in `.grad`?
#
# </details>
#
# <details><summary>Clipping changes nothing</summary>
#
# `nn.utils` has a function for it. It edits gradients in place, so they must exist already, and not have been used yet.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
def train_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_fn: Callable[..., Tensor],
    x: Float[Tensor, "batch time"],
    lengths: Int[Tensor, "batch"],
    max_norm: float,
) -> float:
    """Make one update on loss_fn(model, x, lengths), with dropout on and this batch's gradient
    clipped to max_norm.

    Return the loss from before the update, as a Python float.
    """
    # BEGIN SOLUTION
    model.train()
    optimizer.zero_grad()
    loss = loss_fn(model, x, lengths)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    return loss.item()
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("train_step")

# %% [markdown] tags=["full", "pytorch"]
# The loop is provided. Its learning rate falls along a cosine to zero. `draw_batch` picks random beats, and can blend
# each with a share of another (as in *mixup*; Zhang and others, 2018). No label enters anywhere. `training.steps` saves
# a run as it goes, so you can interrupt it, or restart the kernel, and go on.

# %% tags=["full", "pytorch"]
TRAINING_PARTS = (*MODEL_PARTS, "sequence_nll", "marginal_penalty", "total_loss", "train_step")
History = dict[str, dict[int, float]]


def draw_batch(x: Tensor, lengths: Tensor, blend: float) -> tuple[Tensor, Tensor]:
    """Random rows, each with up to `blend` of an equally long neighbour."""
    rows = torch.randperm(len(x))[:BATCH_SIZE]
    x, lengths = x[rows], lengths[rows]
    share = (blend * torch.rand(len(x)) * (lengths == lengths.roll(1)))[:, None]
    return (1 - share) * x + share * x.roll(1, dims=0), lengths


def fit(
    model: nn.Module,
    series: Any,
    updates: int,
    label: str,
    *,
    validation: Any = None,
    loss: Callable[..., Tensor] | None = None,
    **changes: Any,
) -> History:
    """Train the model in place. `changes` may set nll, penalty, weight, blend or learning_rate.

    Return the loss, and the RMSEs if there is a validation set, by update.
    """
    usual = {"nll": sequence_nll, "penalty": marginal_penalty, "weight": PENALTY_WEIGHT}
    terms: dict[str, Any] = usual | {"blend": BLEND, "learning_rate": LEARNING_RATE} | changes
    blend, rate = terms.pop("blend"), terms.pop("learning_rate")
    x, lengths = as_batch(series)
    loss_fn = partial(loss or total_loss, **terms)
    optimizer = torch.optim.Adam(model.parameters(), lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
    history: History = {"loss": {}, "training": {}, "validation": {}}
    state = [model, optimizer, schedule, torch.default_generator, history]
    with training.interruptible():
        for done in training.steps(label, updates, state, (fit, locals())):
            update = done + 1
            history["loss"][update] = train_step(
                model, optimizer, loss_fn, *draw_batch(x, lengths, blend), 1.0
            )
            schedule.step()
            if not math.isfinite(history["loss"][update]):
                print(
                    f"Stopped: the loss is not finite at update {update}. "
                    "Do all checks pass? Lower LEARNING_RATE."
                )
                break
            if validation is not None and update % max(10, updates // 40) == 0:
                for name, part in (("training", series), ("validation", validation)):
                    history[name][update] = rmse(part, reconstruct(model, part)[0])
    return history


# %% [markdown] tags=["full", "pytorch"]
# ### First, overfit
#
# Before any long run, make sure that the model can memorise a handful of examples. If it cannot, there is a bug, and
# more data will only hide it. On these six beats, with no blending and no penalty, the RMSE should fall **below 0.15**
# within seconds, unless `QUICK` cuts the run short. What remains is mostly a few sharp values that the model covers
# with a wide band instead.

# %% tags=["full", "pytorch"]
if ready(*TRAINING_PARTS):
    few_beats = fit_beats[:: len(fit_beats) // 6][:6]
    small_model = new_model()
    fit(small_model, few_beats, 20 if QUICK else 1000, "Six beats", blend=0.0, weight=0.0)
    mu, sigma = reconstruct(small_model, few_beats)
    print(f"RMSE on the six beats: {rmse(few_beats, mu):.3f}")
    ecg_plots.reconstructions(few_beats, mu, sigma, "Six beats, memorised")

# %% [markdown] tags=["full", "pytorch"]
# ### The real run
#
# With the given settings this takes about 15 seconds, and ends with a validation RMSE of **0.25 to 0.30**. That is not
# yet good enough.


# %% tags=["full", "pytorch"]
def dev_figure(weights: dict[str, np.ndarray], passes: Callable[..., bool]) -> float | None:
    """How saved weights are judged: by your own model on the validation beats, once its checks
    pass.
    """
    if not passes(*MODEL_PARTS):
        return None
    frame = weights["encoder.lstm.weight_ih_l0"].shape[1]
    latent, hidden = weights["encoder.to_latent.weight"].shape
    saved = Autoencoder(frame, hidden, latent, 0.0)
    saved.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}, strict=False
    )
    beats = ecg5000.load(ecg5000.TRAIN).values[4::5]
    return rmse(beats, reconstruct(saved, beats)[0])


model: Any = None
if ready(*TRAINING_PARTS):
    model = new_model()
    history = fit(model, fit_beats, UPDATES, "Autoencoder", validation=validation_beats)
    save_weights({name: weights.numpy() for name, weights in model.state_dict().items()})
    print(f"Validation RMSE: {rmse(validation_beats, reconstruct(model, validation_beats)[0]):.3f}")
    ecg_plots.learning_curves(history)


def is_trained(model: Any) -> bool:
    if model is None:
        print("This cell needs the trained model: run the cell under 'The real run'.")
    return model is not None


# %% [markdown] tags=["full", "pytorch"]
# ### Your trained result · <%= points("trained_result") %> points
#
# The saved weights are marked by their RMSE on 1,500 beats that they were not trained on: every third test beat.
# **0.22 or less** earns all the points, 0.45 or more earns none, and the scale between is linear. The test beats score
# about 0.03 worse than the 100 validation beats, so aim for **0.19** on those.
#
# **The given settings earn about two thirds. The rest is your decision.** Two changes in the settings cell are enough,
# and no run need take more than a minute. Read the right-hand plot before you touch anything. (Every run flattens at
# its end, because the learning rate reaches zero. That does not show that there is nothing left to learn.)
#
# - Does the model draw even its *training* beats well enough? If not, is it too small, or did it stop too soon? The six
#   beats are a clue, and a run can tell you.
# - How far does the validation curve lie above the training curve? What becomes of that gap when you mend the first
#   fault, and what in this notebook could close it?
#
# Change one thing at a time, run the settings cell, and then the real run. Keep within the limits noted there; with
# more than 20 latent numbers the task would be copying. A worse run never replaces better weights. Settle this before
# you go on: later sections use your settings, and the figures that they quote assume ones that earn all the points.

# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("A bug hunt") %>
#
# Real recordings are noisy. A **denoising autoencoder** (Vincent and others, 2008) reads a beat with noise added, and
# is scored against the clean one. A colleague has written `hasty_pairs`, which makes such inputs and targets. They
# tried it on whole beats, and it worked. On cropped beats it raises no error either, and the loss falls. (The hunt
# needs `QUICK = False`.)
#
# These runs care only for the RMSE, so `squared_error` holds $\sigma$ fixed. That makes your NLL the squared error, in
# other units. The RMSE then falls much faster than in your real run, and your answer to question
# <%= number("why_sigma") %> says why. The price is a model that no longer knows how sure it is.


# %% tags=["full", "pytorch"]
NOISE = 0.5


def hasty_pairs(x: Tensor, lengths: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    clean = x * valid_mask(lengths, x.shape[1])
    lengths, ranking = lengths.sort(descending=True, stable=True)
    noisy = (clean + noise).index_select(0, ranking) * valid_mask(lengths, x.shape[1])
    longest = int(lengths[0])
    return noisy[:, :longest], clean[:, :longest], lengths


def squared_error(x: Tensor, mu: Tensor, sigma: Tensor, lengths: Tensor) -> Tensor:
    fixed = 0 * sigma + SIGMA_FLOOR  # So every weight still has a gradient, if only of zero.
    return sequence_nll(x, mu, fixed, lengths)


def train_denoiser(
    pairs: Callable[..., Any], series: Any, validation: Any, label: str
) -> tuple[Autoencoder, History]:
    def loss(model: nn.Module, x: Tensor, lengths: Tensor, nll: Any, **terms: Any) -> Tensor:
        inputs, targets, lengths = pairs(x, lengths, NOISE * torch.randn_like(x))

        def against_targets(x: Tensor, mu: Tensor, sigma: Tensor, lengths: Tensor) -> Tensor:
            return nll(targets, mu, sigma, lengths)

        return total_loss(model, inputs, lengths, against_targets, **terms)

    denoiser = new_model()
    return denoiser, fit(
        denoiser, series, BRIEF_UPDATES, label, validation=validation, loss=loss, nll=squared_error
    )


hunt: dict[str, History] = {}
if ready(*TRAINING_PARTS):
    for name, series, held_out in (
        ("hasty_pairs, whole beats", fit_beats, validation_beats),
        ("hasty_pairs, cropped beats", fit_crops, validation_crops),
    ):
        hunt[name] = train_denoiser(hasty_pairs, series, held_out, name)[1]
        average = rmse(held_out, [fit_beats.mean(axis=0)] * len(held_out))
        print(f"{name}. For scale, the average beat has an RMSE of {average:.2f} on these.")
    ecg_plots.compared_runs(hunt)

# %% [markdown] tags=["full", "pytorch"]
# #### <%= exercise("noisy_pairs", "medium", 10) %>
#
# Something is wrong on the cropped beats. Diagnose it from the curves first: what could a model be drawing that stalls
# at this error, and what would leave it no better choice? Then find the fault, and write the function as it should be.
#
# <details><summary>The curves tell me nothing</summary>
#
# Hold the level at which the run stalls against the figures printed above the plot. And which step of `hasty_pairs`
# does nothing at all when the lengths are equal?
#
# </details>
#
# <details><summary>I have read it three times, and it looks right</summary>
#
# Stop reading, and run it: three short rows of different lengths, with `noise` all zeros. What should the two results
# then have in common?
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "noisy_pairs", "locked": false, "schema_version": 3, "solution": true}
def noisy_pairs(
    x: Float[Tensor, "batch time"],
    lengths: Int[Tensor, "batch"],
    noise: Float[Tensor, "batch time"],
) -> tuple[Float[Tensor, "batch longest"], Float[Tensor, "batch longest"], Int[Tensor, "batch"]]:
    """Return a denoiser's inputs (x + noise), its targets (x) and their lengths.

    The batch comes back with its longest series first, no wider than that series, and with zeros
    as padding. Series of equal length may come in any order.
    """
    # BEGIN SOLUTION
    # Concept: the rows from the longest to the shortest
    order = torch.argsort(lengths, descending=True)
    width = int(lengths.max())
    real = valid_mask(lengths, width)
    inputs = torch.where(real, (x + noise)[:, :width], 0.0)
    targets = torch.where(real, x[:, :width], 0.0)
    return inputs[order], targets[order], lengths[order]
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_noisy_pairs", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("noisy_pairs")

# %% [markdown] tags=["full", "pytorch"]
# With the fault mended, the cropped beats should do about as well as the whole ones. They also test your masks, which
# whole beats never do: we add padding and fill it with huge numbers, and the loss must stay the same, up to rounding.

# %% tags=["full", "pytorch"]
if ready(*TRAINING_PARTS, "noisy_pairs"):
    name = "noisy_pairs, cropped beats"
    denoiser, hunt[name] = train_denoiser(noisy_pairs, fit_crops, validation_crops, name)
    ecg_plots.compared_runs(hunt)

    rng = np.random.default_rng(SEED)
    noisy = [crop + NOISE * rng.standard_normal(len(crop), np.float32) for crop in validation_crops]
    mu = reconstruct(denoiser, noisy)[0]
    print(f"RMSE against the clean crops: {rmse(validation_crops, noisy):.2f} before denoising,")
    print(f"and {rmse(validation_crops, mu):.2f} after.")
    ecg_plots.redrawings(
        validation_crops[::40], {"What it reads": noisy[::40], "What it draws": mu[::40]}
    )

    x, lengths = pad_batch(validation_crops)
    junk = torch.where(valid_mask(lengths, x.shape[1] + 33), F.pad(x, (0, 33)), 1000.0)
    for name, batch in (("zeros", x), ("more padding, full of 1000s", junk)):
        loss = total_loss(denoiser, batch, lengths, squared_error, marginal_penalty, PENALTY_WEIGHT)
        print(f"Loss {loss.item():.4f} with {name}")

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Two ways to shape a latent space") %>
#
# A **variational autoencoder** (VAE; Kingma and Welling, 2014) has a penalty that looks much like yours, and does
# something else. Its encoder gives each beat a whole Gaussian, with a mean $\mu$ and a **standard deviation** $\sigma$
# for every coordinate, and the decoder gets a random draw from it. **Every beat's own Gaussian** is pulled towards
# $\mathcal N(0, I)$, by its KL divergence. The coordinates are independent, so their log-densities add up, and your
# derivation does the rest.
#
# These $\mu$ and $\sigma$ describe $z$; they are not the decoder's. With one beat, one coordinate, $\mu = 1$ and
# $\sigma = 1$, you should get 0.5.
#
# #### <%= exercise("vae_kl", "easy", 10) %>
#
# <details><summary>Off by a constant factor</summary>
#
# The two axes are reduced in different ways, and unlike `marginal_penalty` this is the divergence itself.
#
# </details>
#
# <details><summary>Right only when sigma is 1</summary>
#
# You are given standard deviations. What did your derivation use?
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "vae_kl", "locked": false, "schema_version": 3, "solution": true}
def vae_kl(
    mu: Float[Tensor, "batch latent"], sigma: Float[Tensor, "batch latent"]
) -> Float[Tensor, ""]:
    """The KL divergence of a beat's Gaussian from N(0, I), in nats, averaged over the batch."""
    # BEGIN SOLUTION
    variance = sigma**2
    terms = 0.5 * (mu**2 + variance - variance.log() - 1)
    return terms.sum(dim=1).mean()
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_vae_kl", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("vae_kl")

# %% [markdown] tags=["full", "pytorch"]
# We train three models with only **two** latent numbers, so that the plot shows the whole space. For the VAE, your
# encoder gives four numbers: two means and two standard deviations. The two penalties get the same weight, and with two
# coordinates they are on the same scale. (A textbook VAE adds the KL to the NLL of a whole beat, which would be a
# weight of 1/140 here.)


# %% tags=["full", "pytorch"]
def split_gaussian(code: Tensor) -> tuple[Tensor, Tensor]:
    mean, spread = code.chunk(2, dim=1)
    return mean, F.softplus(spread) + 1e-4


class SamplingDecoder(nn.Module):
    """Turns your autoencoder into a VAE: it decodes a draw from the Gaussian that the encoder
    describes.
    """

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.decoder, self.frame = Decoder(latent, HIDDEN, FRAME), FRAME

    def forward(self, z: Tensor, time: int) -> tuple[Tensor, Tensor]:
        return self.decoder(
            torch.distributions.Normal(*split_gaussian(z), validate_args=False).rsample(), time
        )


if ready(*TRAINING_PARTS, "vae_kl"):
    vae: Any = new_model(latent=4)
    vae.decoder = SamplingDecoder(latent=2)
    rivals: dict[str, tuple[Any, dict[str, Any]]] = {
        "No penalty": (new_model(latent=2), {"weight": 0.0}),
        "Marginal penalty": (new_model(latent=2), {}),
        "Per-beat KL (VAE)": (vae, {"penalty": lambda z: vae_kl(*split_gaussian(z))}),
    }
    spaces = {}
    for name, (rival, options) in rivals.items():
        fit(rival, fit_beats, SHORT_UPDATES, name, **options)
        error = rmse(validation_beats, reconstruct(rival, validation_beats)[0])
        code = rival.encode(*as_batch(train.values)).detach()
        spaces[f"{name}\nvalidation RMSE {error:.2f}"] = (
            split_gaussian(code) if rival is vae else (code, None)
        )
    ecg_plots.latent_spaces(spaces, train.labels)

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("marginal_or_kl", "Marginal penalty or per-beat KL?", "four to six sentences") %>
#
# Suppose that an encoder ignores its input, and gives every beat the same output. How low can each penalty then be, if
# it is finite at all? What does that tell you about the price that each puts on *information* about the beat? Relate
# this to your plot. Which model would you use to make up new beats by decoding $z \sim \mathcal N(0, I)$, and why?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "marginal_or_kl", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# A VAE encoder that ignores its input can output $\mu = 0, \sigma = 1$ and pay 0, the minimum. Our encoder would give
# every beat the same $z$, so $v_j = 0$ and the marginal penalty is infinite. The per-beat KL charges for each nat that
# $z$ carries about the beat, since telling beats apart needs narrow, separated Gaussians. The marginal penalty charges
# nothing for information: any arrangement with the right two moments is free. In the plot both clouds are centred and
# of about unit size, but the VAE's beats are overlapping ellipses and it has given up one coordinate, so it
# reconstructs worse, while the marginal model uses both and keeps clumps with a gap between them. To generate I would
# use the VAE: its decoder has trained on noisy draws that cover more of the prior, while a draw for the other can land
# in a gap it never saw.
#
# Rubric:
# - 1 point: Finds 0 for the per-beat KL, and infinity for the marginal penalty.
#   For the student: What each penalty charges an encoder that ignores its input.
# - 1 point: Says that the KL charges for information and the marginal penalty does not, with an observation that fits
#   their plot.
#   For the student: The price of information, as your plot shows it.
# - 1 point: Picks the VAE, and argues from coverage or gaps.
#   For the student: Which model to generate from, and why.

# %% [markdown] tags=["full", "pytorch"]
# Look once more at the VAE's plot, for a direction in which the points hardly differ and the ellipses are as wide as
# the dashed circle. Many runs have one. It is called **posterior collapse**: the coordinate carries noise, and nothing
# of the beat.

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Looking inside") %>
#
# Back to the main model. From here on we need the latent vector of every beat, and row $i$ must belong to beat $i$: if
# the rows are shuffled, every later plot and score is wrong, and nothing raises an error. Work in batches, as you would
# have to for a day's recording.
#
# #### <%= exercise("encode_all", "easy", 15) %>
#
# <details><summary>Two calls give different vectors</summary>
#
# Training left the model in a mode in which part of it is random. `torch.no_grad()` does not change the mode.
#
# </details>
#
# <details><summary>"Can't call numpy() on Tensor that requires grad"</summary>
#
# You need no gradients here. Tell PyTorch so, and it also saves the memory.
#
# </details>
#
# <details><summary>A few rows are missing</summary>
#
# The last batch may be smaller than the others.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "encode_all", "locked": false, "schema_version": 3, "solution": true}
def encode_all(
    model: Any, x: Float[Tensor, "series time"], lengths: Int[Tensor, "series"], batch_size: int
) -> Float[np.ndarray, "series latent"]:
    """The latent vectors as a NumPy array, in the order of x, with dropout off.

    Call model.encode(x, lengths) on at most batch_size series at a time. You may leave the model in
    either mode.
    """
    # BEGIN SOLUTION
    model.eval()
    batches = torch.arange(len(x)).split(batch_size)
    with torch.no_grad():
        parts = [model.encode(x[rows], lengths[rows]) for rows in batches]
    return torch.cat(parts).numpy()
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_encode_all", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("encode_all")


# %% tags=["full", "pytorch"]
all_beats = np.concatenate([train.values, test.values])
all_labels = np.concatenate([train.labels, test.labels])


def latents_of(model: Any, series: Any) -> np.ndarray:
    return encode_all(model, *as_batch(series), 512)


if is_trained(model) and ready("encode_all"):
    latents = latents_of(model, all_beats)
    print(
        f"Shape {latents.shape}; the same on a second call: "
        f"{np.array_equal(latents, latents_of(model, all_beats))}"
    )
    ecg_plots.latent_table(latents, all_labels)

# %% [markdown] tags=["full", "pytorch"]
# Each column above is a beat. If the rows of `latents` are in order, the stripes change where the class does.
#
# ### Principal components
#
# To draw 20 dimensions on a page, we look along the directions in which the points vary most. Subtract the mean row
# from the data $X$, and take the singular value decomposition:
#
# $$X - \bar x = U S V^\top$$
#
# The columns of $V$ are those directions, the **principal components**, in order of falling variance. Applied to the
# raw beats, PCA is also the best *linear* autoencoder for squared error, which makes it the rival to beat.
#
# #### <%= exercise("fit_pca", "medium", 15) %>
#
# <details><summary>The directions are wrong</summary>
#
# `np.linalg.svd` returns $V^\top$, not $V$. If you use `np.linalg.eigh` on the covariance, read in which order it
# sorts.
#
# </details>
#
# <details><summary>It is slow, or runs out of memory, on 5,000 rows</summary>
#
# You do not need all of $U$: see `full_matrices`.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "fit_pca", "locked": false, "schema_version": 3, "solution": true}
def fit_pca(
    x: Float[np.ndarray, "row feature"], k: int
) -> tuple[Float[np.ndarray, "feature"], Float[np.ndarray, "k feature"]]:
    """The mean row, and the first k principal components as rows of length 1, with either sign.

    Do not rescale x.
    """
    # BEGIN SOLUTION
    # Concept: each feature's mean
    mean = x.mean(axis=0)
    _, _, directions = np.linalg.svd(x - mean, full_matrices=False)
    return mean, directions[:k]
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_fit_pca", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("fit_pca")

# %% [markdown] tags=["full", "pytorch"]
# Beside your PCA we show **t-SNE** (van der Maaten and Hinton, 2008), which bends the space to keep neighbours
# together. Trust it on who is near whom, but not on the sizes of clusters or the gaps between them. It takes up to half
# a minute. The colours are labels that training never saw.


# %% tags=["full", "pytorch"]
def project(x: np.ndarray, pca: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    mean, components = pca
    return (x - mean) @ components.real.T  # `np.linalg.eig` may return them as complex numbers.


def redraw(x: np.ndarray, pca: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    mean, components = pca
    return mean + project(x, pca) @ components.real


def t_sne(x: np.ndarray) -> np.ndarray:
    return TSNE(max_iter=250 if QUICK else 500, random_state=SEED).fit_transform(x)


if is_trained(model) and ready("encode_all", "fit_pca"):
    shown = slice(None, None, len(all_beats) // 250 if QUICK else 1)
    latents = latents_of(model, all_beats[shown])
    maps = {
        "PCA": project(latents, fit_pca(latents, 2)),
        "t-SNE": training.remembered("t-SNE", t_sne, latents),
    }
    ecg_plots.latent_maps(maps, all_labels[shown], ecg5000.CLASS_NAMES)

# %% [markdown] tags=["full", "pytorch"]
# ### Reconstructions, and how sure they are
#
# Here is the first test beat of each class. If the decoder's Gaussians were right, 95% of the values would lie within
# $\mu \pm 2\sigma$. See where the band widens, and whether it does so where the model is wrong.

# %% tags=["full", "pytorch"]
if is_trained(model) and ready("fit_pca"):
    mu, sigma = reconstruct(model, test.values)
    firsts = np.unique(test.labels, return_index=True)[1]
    ecg_plots.reconstructions(
        test.values[firsts], mu[firsts], sigma[firsts], "Test beats", ecg5000.CLASS_NAMES
    )
    print(
        "Values within two sigma: "
        f"{np.mean(np.abs(test.values - mu.numpy()) < 2 * sigma.numpy()):.1%}"
    )

    drawings = {
        "the mean beat": np.broadcast_to(fit_beats.mean(axis=0), test.values.shape),
        "your autoencoder": mu,
        f"PCA with {LATENT} components": redraw(test.values, fit_pca(fit_beats, LATENT)),
    }
    for name, drawn in drawings.items():
        print(f"Test RMSE {rmse(test.values, drawn):.3f} for {name}")

# %% [markdown] tags=["full", "pytorch"]
# Expect about 0.68, 0.19 and 0.10. With 20 numbers **PCA reconstructs better than your network**, and was fitted in
# milliseconds. It has one advantage: it minimises this very score, while your network minimised the NLL. Section
# <%= number("When does the network win?") %> looks for the cases in which it does not.
#
# ### A walk from one beat to another
#
# Does the space *between* two latent vectors mean anything? Decode points on the straight line from $a$ to $b$:
#
# $$z(t) = (1 - t)\, a + t\, b \qquad 0 \le t \le 1$$
#
# #### <%= exercise("latent_walk", "easy", 5) %>
#
# <details><summary>The shapes do not broadcast</summary>
#
# A column of values of $t$ times a row of coordinates gives a table.
#
# </details>
#
# <details><summary>The walk stops short</summary>
#
# Five points have four gaps between them.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "latent_walk", "locked": false, "schema_version": 3, "solution": true}
def latent_walk(
    a: Float[Tensor, "latent"],
    b: Float[Tensor, "latent"],
    count: int,
) -> Float[Tensor, "count latent"]:
    """`count` evenly spaced points, at least two, of which the first is a and the last is b."""
    # BEGIN SOLUTION
    t = torch.linspace(0, 1, count)[:, None]
    return (1 - t) * a + t * b
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_latent_walk", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("latent_walk")

# %% tags=["full", "pytorch"]
if is_trained(model) and ready("encode_all", "latent_walk"):
    ends = test.values[[np.argmax(test.labels == 0), np.argmax(test.labels == 1)]]
    a, b = torch.tensor(latents_of(model, ends))
    mu, sigma = model.decoder(torch.as_tensor(latent_walk(a, b, 7)).float(), ecg5000.LENGTH)
    ecg_plots.walk(ends, mu.detach(), sigma.detach())

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("What is it good for?") %>
#
# A pretty map is not evidence. We put the latent vectors to two uses, and give three rivals the same treatment: the
# **raw beats**, their first 20 **principal components**, and the output of an **untrained encoder**. The last shows how
# much is owed to training, and how much to the architecture alone.
#
# ### Clustering, with no labels at all
#
# **k-means** repeats two moves: give each point to its nearest centre, then move each centre to the mean of its points.
#
# $$a_i = \arg\min_k \lVert p_i - c_k \rVert^2 \qquad c_k \leftarrow \text{mean of the } p_i \text{ with } a_i = k$$
#
# #### <%= exercise("kmeans_step", "medium", 15) %>
#
# <details><summary>How do I get every distance at once?</summary>
#
# Arrays shaped `[point, 1, feature]` and `[1, cluster, feature]` broadcast against each other. A loop is fine too.
#
# </details>
#
# <details><summary>NaN, or "Mean of empty slice"</summary>
#
# A centre may attract no point at all. The docstring says what happens to it.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "kmeans_step", "locked": false, "schema_version": 3, "solution": true}
def kmeans_step(
    points: Float[np.ndarray, "point feature"], centres: Float[np.ndarray, "cluster feature"]
) -> tuple[Int[np.ndarray, "point"], Float[np.ndarray, "cluster feature"]]:
    """Return the index of each point's nearest given centre (Euclidean), and the moved centres as a
    new array.

    A centre without points stays where it is.
    """
    # BEGIN SOLUTION
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    # Concept: each point's nearest centre
    nearest = distances.argmin(axis=1)
    moved = centres.copy()
    for cluster in np.unique(nearest):
        moved[cluster] = points[nearest == cluster].mean(axis=0)
    return nearest, moved
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_kmeans_step", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("kmeans_step")

# %% [markdown] tags=["full", "pytorch"]
# k-means gets stuck easily, so we start it 30 times and keep the tightest result. We score clusters by the **adjusted
# Rand index** (ARI), which asks how often two beats are together in both the clustering and the labels, or apart in
# both: 1 is perfect agreement, and 0 is chance.


# %% tags=["full", "pytorch"]
def find_centres(points: np.ndarray, k: int) -> np.ndarray:
    rng = np.random.default_rng(SEED)
    results = []
    for _ in range(1 if QUICK else 30):
        centres = rng.choice(points, k, replace=False)
        for _ in range(30):
            nearest, centres = kmeans_step(points, centres)
        results.append((np.sum((points - centres[nearest]) ** 2), centres))
    return min(results, key=lambda result: result[0])[1]


def cluster(train_points: np.ndarray, test_points: np.ndarray, k: int) -> np.ndarray:
    """Find k centres among the training points, and return the cluster of each test point."""
    return kmeans_step(test_points, find_centres(train_points, k))[0]


if is_trained(model) and ready("encode_all", "kmeans_step"):
    clusters = cluster(latents_of(model, train.values), latents_of(model, test.values), 5)
    print(f"ARI: {adjusted_rand_score(test.labels, clusters):.2f}")
    ecg_plots.class_table(test.labels, clusters, [str(number) for number in range(5)], "cluster")

# %% [markdown] tags=["full", "pytorch"]
# ### A linear classifier
#
# A **linear probe** freezes the features and fits only a linear classifier on top. If that works, the features have
# done the hard part. The classifier's regularisation depends on the scale of its inputs, so for a fair contest we first
# standardise every feature $j$:
#
# $$x'_{ij} = \frac{x_{ij} - \text{mean}_j}{\text{std}_j}$$
#
# Both statistics come from the **training rows alone**, and serve for the test rows too. A classifier from scikit-learn
# learns with `classifier.fit(features, labels)`, and answers with `classifier.predict(features)`.
#
# #### <%= exercise("linear_probe", "easy", 10) %>
#
# <details><summary>What <code>fit</code> gets is right, and what <code>predict</code> gets is not</summary>
#
# The classifier learned its weights in one system of units. Should a beat's prediction depend on which other beats are
# tested with it?
#
# </details>
#
# <details><summary>Both are wrong</summary>
#
# There is one mean and one standard deviation per column.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "linear_probe", "locked": false, "schema_version": 3, "solution": true}
def linear_probe(
    classifier: Any,
    train_x: Float[np.ndarray, "train feature"],
    train_y: Int[np.ndarray, "train"],
    test_x: Float[np.ndarray, "test feature"],
) -> Int[np.ndarray, "test"]:
    """Fit the given classifier on standardised features, and return its predictions for test_x.

    Use the population standard deviation, NumPy's default; no feature is constant. Leave the given
    arrays as they are.
    """
    # BEGIN SOLUTION
    mean, std = train_x.mean(axis=0), train_x.std(axis=0)
    classifier.fit((train_x - mean) / std, train_y)
    return classifier.predict((test_x - mean) / std)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_linear_probe", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("linear_probe")

# %% tags=["full", "pytorch"]
if is_trained(model) and ready("encode_all", "linear_probe"):
    predictions = linear_probe(
        LogisticRegression(max_iter=1000),
        latents_of(model, train.values),
        train.labels,
        latents_of(model, test.values),
    )
    print(f"Accuracy: {np.mean(predictions == test.labels):.1%}")
    ecg_plots.class_table(test.labels, predictions, ecg5000.CLASS_NAMES, "predicted class")

# %% [markdown] tags=["full", "pytorch"]
# ### A second score
#
# Accuracy gives each beat an equal vote. **Macro-F1** gives each class one. For
# class $c$, count the beats rightly called $c$ (TP), those wrongly called $c$ (FP), and the beats of class $c$ that
# were called something else (FN):
#
# $$F_c = \frac{2\,\mathrm{TP}}{2\,\mathrm{TP} + \mathrm{FP} + \mathrm{FN}} \qquad
# \text{macro-F1} = \text{the mean of } F_c \text{ over the classes}$$
#
# For labels `[0, 0, 0, 1]` and predictions `[0, 0, 0, 0]`, the accuracy is 0.75 and macro-F1 is 0.43.
#
# #### <%= exercise("macro_f1", "easy", 10) %>
#
# <details><summary>NaN or ZeroDivisionError</summary>
#
# A class that is never predicted has no precision, but the formula above needs none. A class that is in neither array
# has no F1 at all: loop over the classes that occur.
#
# </details>
#
# <details><summary>Too high</summary>
#
# Does a class that is never predicted still get its vote? Does a large class get more than one?
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "macro_f1", "locked": false, "schema_version": 3, "solution": true}
def macro_f1(labels: Int[np.ndarray, "beat"], predictions: Int[np.ndarray, "beat"]) -> float:
    """The plain mean of F1 over the classes in `labels`.

    Their numbers may have gaps; no other is ever predicted.
    """
    # BEGIN SOLUTION
    scores = []
    for label in np.unique(labels):
        truly, called = labels == label, predictions == label
        scores.append(2 * (truly & called).sum() / (truly.sum() + called.sum()))
    return float(np.mean(scores))
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_macro_f1", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("macro_f1")

# %% [markdown] tags=["full", "pytorch"]
# ### The table
#
# PCA and the autoencoder have learned from the same 400 beats. The classifier and the cluster centres are fitted on the
# 500 training beats, and every score is on the 4,500 test beats.


# %% tags=["full", "pytorch"]
def compare_features(
    model: Any, untrained: Any, fit_beats: np.ndarray, train: ecg5000.Beats, test: ecg5000.Beats
) -> dict[str, dict[str, float]]:
    describers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "Raw beats": np.copy,
        f"PCA, {LATENT} components": partial(project, pca=fit_pca(fit_beats, LATENT)),
        "Untrained encoder": partial(latents_of, untrained),
        "Trained encoder": partial(latents_of, model),
    }
    table = {}
    for name, describe in describers.items():
        train_x, test_x = describe(train.values), describe(test.values)
        predictions = linear_probe(LogisticRegression(max_iter=1000), train_x, train.labels, test_x)
        table[name] = {
            "Accuracy": float(np.mean(predictions == test.labels)),
            "Macro-F1": macro_f1(test.labels, predictions),
            "ARI": adjusted_rand_score(test.labels, cluster(train_x, test_x, 5)),
        }
    return table


if is_trained(model) and ready("encode_all", "fit_pca", "kmeans_step", "linear_probe", "macro_f1"):
    ecg_plots.score_table(compare_features(model, new_model(), fit_beats, train, test))

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("read_the_table", "What did training buy?", "four to six sentences") %>
#
# A colleague writes: "Our unsupervised features reach 94% accuracy, so the autoencoder has learned what matters about a
# heartbeat." Give two reasons from your table and figures why this does not follow. Then state a claim that your
# results do support, and say what you would run before you believed a gap of 0.02 in macro-F1 or ARI.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "read_the_table", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# First, the raw beats, PCA and even an untrained encoder reach nearly the same accuracy, so the figure is not owed to
# what the autoencoder learned. Second, two easily separated classes hold 94% of the beats; macro-F1 near 0.6 and the
# confusion table show that the rare classes are mostly missed. A supported claim: 20 numbers learned without labels
# keep about as much linearly usable class information as all 140 values, as do 20 principal components, which also
# reconstruct better. Before believing a small gap I would repeat training and k-means with several seeds, and resample
# the training and test beats, since the rarest class has two training examples and a fifth of the vote.
#
# Rubric:
# - 1 point: Gives both reasons: the baselines do as well, with figures; and the imbalance, tied to macro-F1 or the
#   confusion table.
#   For the student: Two reasons, each from your own table or figures.
# - 1 point: States a claim that their own table supports.
#   For the student: A claim that your results support.
# - 1 point: Proposes repeated seeds or resampling.
#   For the student: What to run before you believe a small gap.

# %% [markdown] tags=["full", "pytorch"]
# For comparison, here are the means of five runs of our solution with different seeds, and their ranges. Your run may
# fall outside them: another processor rounds differently, which acts like another seed.
#
# | Encoder | Accuracy | Macro-F1 | ARI |
# | --- | --- | --- | --- |
# | Untrained | 0.927 (0.924-0.929) | 0.52 (0.50-0.54) | 0.27 (0.25-0.32) |
# | Trained | 0.939 (0.938-0.941) | 0.59 (0.57-0.62) | 0.50 (0.40-0.55) |
#
# ## <%= section("When does the network win?") %>
#
# So far PCA has matched or beaten your network. But it has played at home: it had plenty of numbers to spend, and beats
# that someone had lined up for it. We take away first the one, and then the other. PCA minimises the squared error, so
# for a fair match these networks train on `squared_error` too.
#
# ### Fewer numbers
#
# Guess before you run it: with 1, 2, 4, 8 and 20 latent numbers, where will the two curves cross, if at all? The five
# runs take about a minute together.


# %% tags=["full", "pytorch"]
def errors_by_size(
    fit_beats: np.ndarray, test_beats: np.ndarray, seed: int
) -> tuple[dict[int, Any], dict[str, dict[int, float]]]:
    """The model of each latent size, and each method's RMSE by size."""
    models: dict[int, Any] = {}
    errors: dict[str, dict[int, float]] = {"Autoencoder": {}, "PCA": {}}
    for size in (2, 20) if QUICK else (1, 2, 4, 8, 20):
        models[size] = new_model(latent=size, seed=seed)
        fit(models[size], fit_beats, SHORT_UPDATES, f"Latent size {size}", nll=squared_error)
        errors["Autoencoder"][size] = rmse(test_beats, reconstruct(models[size], test_beats)[0])
        errors["PCA"][size] = rmse(test_beats, redraw(test_beats, fit_pca(fit_beats, size)))
    return models, errors


map_model: Any = None
if ready(*TRAINING_PARTS, "fit_pca"):
    sized_models, errors = errors_by_size(fit_beats, test.values, SEED)
    map_model = sized_models[2]
    ecg_plots.errors_by_size(errors)

# %% [markdown] tags=["full", "pytorch"]
# <details><summary>Once you have seen the curves: why they cross</summary>
#
# The network wins when the code is small. A wave that comes a little earlier or later traces a *curve* through the
# space of all beats. A decoder can bend to follow it with one number, while PCA can only add up fixed templates, and
# needs several. Given enough numbers, PCA has those templates and an exact solution, and the network has only a short
# run of gradient descent.
#
# </details>
#
# ### A map of heartbeats

# %% [markdown]
# Two numbers are a place on a page, so the model with two latent numbers has drawn a map. Each dot below is a test
# beat, coloured by a label that training never saw. The small curves are what the decoder draws at that place, whether
# or not a real beat lies there.
#
# Move `MAP_POINT` and run the cell again, or move your pointer over the second map. Find the road from the normal beats
# to the R-on-T beats: which part of the beat changes first? And what does the decoder make up far from any real beat?

# %% tags=["settings"]
MAP_POINT = (0.0, 0.0)  # Any two numbers.

# %%
if map_model is None:
    print("This cell needs the model with two latent numbers: run the cell above that trains it.")
else:
    beat_map = ecg_map.BeatMap(map_model, test)
    beat_map.show(MAP_POINT)
    beat_map.explore()

# %% [markdown] tags=["full", "pytorch"]
# ### Beats as a monitor cuts them
#
# Someone found the spike of every ECG5000 beat, cut there, and stretched the piece to 140 values. A plain monitor does
# neither. Its window opens anywhere in the cycle, and a faster heart fills fewer values. We imitate it: treat a beat as
# one turn of a loop, start at any position, and go round once in `length` equal strides. Between two values the signal
# is a straight line, and after the last value comes the first.
#
# ```
#  beat = [0 4 8 2]     offset 1, length 4:  [4 8 2 0]
#                       offset 0, length 2:  [0 8]
#                       offset 3, length 8:  [2 1 0 2 4 6 8 5]
# ```
#
# #### <%= exercise("cut_beat", "medium", 20) %>
#
# <details><summary>Where do I start?</summary>
#
# Write down, for the third example, the eight positions in `beat` that are read. Then look up `np.interp`.
#
# </details>
#
# <details><summary>The last value repeats the first</summary>
#
# One more stride after the last value would complete the loop. You do not take it.
#
# </details>
#
# <details><summary>Right, except near the end of the beat</summary>
#
# What lies between the last value and the first? `np.interp` does not know of the loop unless you tell it.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "cut_beat", "locked": false, "schema_version": 3, "solution": true}
def cut_beat(
    beat: Float[np.ndarray, "position"], offset: int, length: int
) -> Float[np.ndarray, "length"]:
    """`length` evenly spaced values that go once round the beat. The first is beat[offset].

    0 <= offset < len(beat). The cut may be shorter or longer than the beat.
    """
    # BEGIN SOLUTION
    period = len(beat)
    # Concept: the positions in the beat that are read
    positions = offset + np.arange(length) * period / length
    return np.interp(positions, np.arange(period), beat, period=period)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_cut_beat", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("cut_beat")


# %% tags=["full", "pytorch"]
def monitor_cuts(beats: np.ndarray, each: int, seed: int) -> list[np.ndarray]:
    """`each` cuts of every beat in turn, at any offset, and 112 to 140 values long."""
    rng = np.random.default_rng(seed)
    return [
        np.asarray(cut_beat(beat, int(rng.integers(140)), int(rng.integers(112, 141))), np.float32)
        for beat in np.repeat(beats, each, axis=0)
    ]


if ready("cut_beat"):
    ecg_plots.cuts(fit_beats[0], monitor_cuts(fit_beats[:1], 3, SEED))

# %% [markdown] tags=["full", "pytorch"]
# ### A fair rival
#
# PCA needs rows of one length, so we stretch each cut back to 140 values for it. It is still left to compare position
# with position. An engineer would not stop there, and neither should a comparison. Two old remedies:
#
# - **Re-align first.** Keep a few typical beats as *templates*. Turn the cut round its loop until it fits one of them
#   best, and only then use PCA. The shift takes up one of the numbers.
# - **Fourier magnitudes.** How strong each frequency is does not depend on where the loop was opened. They can feed a
#   classifier, but cannot redraw the beat.
#
# ```
#  series = [0 0 5 1]     templates = [[9 9 9 0]      the best shift is 2: np.roll(series, 2) is
#                                      [4 1 0 0]]     [5 1 0 0], which is close to the second template
# ```
#
# #### <%= exercise("best_shift", "medium", 25) %>
#
# <details><summary>The shift goes the wrong way</summary>
#
# Apply your result with `np.roll`, and see whether it fits. Turning the template one way is turning the series the
# other.
#
# </details>
#
# <details><summary>Right with one template, wrong with several</summary>
#
# The series need fit only one of them. And a tall template has a large dot product with anything: is it also close?
#
# </details>
#
# <details><summary>It is slow in the comparison below</summary>
#
# It runs 6,500 times. A loop over the shifts will do, if NumPy deals with all templates and positions at once.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "best_shift", "locked": false, "schema_version": 3, "solution": true}
def best_shift(
    series: Float[np.ndarray, "position"], templates: Float[np.ndarray, "template position"]
) -> int:
    """The shift, from 0 to len(series) - 1, that brings np.roll(series, shift) closest to any one
    of the templates, in Euclidean distance. There are no ties.
    """
    # BEGIN SOLUTION
    positions = np.arange(len(series))
    # Concept: the series under every shift
    turned = series[positions[None, :] - positions[:, None]]
    # Concept: the squared distance of every shift from every template
    distances = ((turned[:, None, :] - templates[None, :, :]) ** 2).sum(axis=2)
    return int(distances.min(axis=1).argmin())
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_best_shift", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("best_shift")

# %% [markdown] tags=["full", "pytorch"]
# Every method gets **eight numbers** for a cut. The network and plain PCA learn from 30,000 cuts of the 400 beats,
# which are blended first. The re-aligning rival gets more help: it learns from the beats as they were lined up, and its
# eight templates are their k-means centres. The classifier learns from four cuts of each training beat, and all scores
# are on one cut of each test beat. This is the longest run of the notebook, at two to three minutes. While you wait,
# rank plain PCA, the network and re-aligning by RMSE, and those three and the Fourier magnitudes by accuracy.


# %% tags=["full", "pytorch"]
MONITOR_LATENT = 8
MONITOR_FRAME = 7  # With shorter steps, the class became easier to read from the code.
MONITOR_CUTS = 500 if QUICK else 30_000


def stretched(cuts: list[np.ndarray]) -> np.ndarray:
    return np.array([cut_beat(cut, 0, ecg5000.LENGTH) for cut in cuts])


def by_network(cuts: list[np.ndarray], model: Any) -> tuple[np.ndarray, Any]:
    """Like the next two, it returns each cut's numbers, and what it redraws from them."""
    return latents_of(model, cuts), reconstruct(model, cuts)[0]


def by_pca(cuts: list[np.ndarray], pca: Any, shift_of: Any = None) -> tuple[np.ndarray, Any]:
    rows = stretched(cuts)
    shifts = [int(shift_of(row)) if shift_of else 0 for row in rows]
    aligned = np.array([np.roll(row, shift) for row, shift in zip(rows, shifts, strict=True)])
    drawn = map(cut_beat, redraw(aligned, pca), shifts, map(len, cuts))  # As each was cut.
    return project(aligned, pca), list(drawn)


def by_fourier(cuts: list[np.ndarray]) -> tuple[np.ndarray, Any]:
    return np.abs(np.fft.rfft(stretched(cuts)))[:, 1 : MONITOR_LATENT + 1], None


def monitor_methods(fit_beats: np.ndarray, seed: int) -> dict[str, Callable[..., Any]]:
    torch.manual_seed(seed)
    network = Autoencoder(MONITOR_FRAME, HIDDEN, MONITOR_LATENT, dropout=0.0)
    # Blend first, and cut then: cuts at two offsets would blend into something that no heart does.
    x, lengths = as_batch(fit_beats)
    batches = [draw_batch(x, lengths, BLEND)[0] for _ in range(MONITOR_CUTS // BATCH_SIZE)]
    cuts = monitor_cuts(torch.cat(batches).numpy(), 1, seed)
    fit(network, cuts, MONITOR_UPDATES, "Monitor cuts", nll=squared_error, blend=0.0)
    shift_of = partial(best_shift, templates=find_centres(fit_beats, 8))
    aligned_pca = fit_pca(fit_beats, MONITOR_LATENT - 1)
    return {
        "PCA": partial(by_pca, pca=fit_pca(stretched(cuts), MONITOR_LATENT)),
        "Autoencoder": partial(by_network, model=network),
        "Re-aligning, then PCA": partial(by_pca, pca=aligned_pca, shift_of=shift_of),
        "Fourier magnitudes": by_fourier,
    }


def compare_on_cuts(
    methods: dict[str, Callable[..., Any]], train: ecg5000.Beats, test: ecg5000.Beats, seed: int
) -> dict[str, dict[str, float]]:
    each = 1 if QUICK else 4
    train_cuts, train_labels = monitor_cuts(train.values, each, seed + 1), train.labels.repeat(each)
    test_cuts = monitor_cuts(test.values, 1, seed + 2)
    table = {}
    for name, method in methods.items():
        train_x, (test_x, drawn) = method(train_cuts)[0], method(test_cuts)
        predictions = linear_probe(LogisticRegression(max_iter=1000), train_x, train_labels, test_x)
        table[name] = {
            "RMSE": math.nan if drawn is None else rmse(test_cuts, drawn),
            "Accuracy": float(np.mean(predictions == test.labels)),
        }
    return table


RIVAL_PARTS = ("cut_beat", "best_shift", "fit_pca", "kmeans_step", "linear_probe", "encode_all")
if ready(*TRAINING_PARTS, *RIVAL_PARTS):
    methods = monitor_methods(fit_beats, SEED)
    ecg_plots.score_table(compare_on_cuts(methods, train, test, SEED))
    examples = monitor_cuts(validation_beats[::35], 1, SEED)
    ecg_plots.redrawings(examples, {name: method(examples)[1] for name, method in methods.items()})

# %% [markdown] tags=["full", "pytorch"]
# <details><summary>Once you have seen the table: who wins, and why</summary>
#
# Plain PCA spends its eight numbers on *where* the spike is, and still draws only a smear of it. The network has about
# half of that error, and a linear classifier can read the class from its numbers. Nobody told it that a cut is a turned
# and stretched beat.
#
# **The winner, though, is the rival that was told.** When you know what disturbs your data and can undo it, a few lines
# of NumPy beat minutes of training. The network earns its keep when you do not know, or cannot.
#
# </details>
#
# ## <%= section("An experiment of your own") %>
#
# Pick one thing about this model that you doubt, and test it. Put one change into `MY_CHANGE`, such as
# `{"hidden": 16}`:
#
# | You may change | A question to ask |
# | --- | --- |
# | `frame` | Do fewer, wider steps learn faster, or draw worse? |
# | `hidden`, `latent` | Which of the two is the bottleneck? |
# | `dropout`, `blend` | Does it help in so short a run? |
# | `weight` | What does the penalty cost in RMSE? |
# | `learning_rate` | How near is it to being too high? |
#
# **Before you run it**, write into `MY_PREDICTION` which way the validation RMSE will move, by about how much, and why.
# The harness then trains your settings and the changed ones for `BRIEF_UPDATES` updates, with three seeds each, in
# about a minute. A wrong prediction costs nothing.

# %% tags=["settings", "full", "pytorch"]
MY_CHANGE: dict[str, Any] = {"frame": 20}  # Given: {}
MY_PREDICTION = "Lower by 0.02: with half the steps, less has to be remembered."  # Given: ""


# %% tags=["full", "pytorch"]
MODEL_OPTIONS = ("frame", "hidden", "latent", "dropout")
OPTIONS = (*MODEL_OPTIONS, "blend", "weight", "learning_rate")


def run_variant(change: dict[str, Any], seed: int) -> float:
    torch.manual_seed(seed)
    usual = zip(MODEL_OPTIONS, (FRAME, HIDDEN, LATENT, DROPOUT), strict=True)
    trial = Autoencoder(*(change.get(name, value) for name, value in usual))
    options = {name: value for name, value in change.items() if name not in MODEL_OPTIONS}
    history = fit(trial, fit_beats, BRIEF_UPDATES, f"Experiment, seed {seed}", **options)
    if len(history["loss"]) < BRIEF_UPDATES and math.isfinite(sum(history["loss"].values())):
        raise KeyboardInterrupt  # Half a run is no result.
    return rmse(validation_beats, reconstruct(trial, validation_beats)[0])


if not MY_CHANGE or set(MY_CHANGE) - set(OPTIONS):
    print(f"Put a change into MY_CHANGE, under one of these names: {', '.join(OPTIONS)}.")
elif ready(*TRAINING_PARTS):
    variants = {"your settings": {}, str(MY_CHANGE): MY_CHANGE}
    training.experiment(MY_PREDICTION, "validation RMSE", run_variant, variants)

# %% [markdown] tags=["full", "pytorch"]
# #### <%= question("my_experiment", "What did you find?", "four to six sentences") %>
#
# State your change, your prediction and its reason. Give the result, and judge the gap between the two means against
# the gaps between seeds. What do you conclude, and what does this experiment leave open?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "my_experiment", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# Any honest account will do. For instance: I doubled the frame to 20, and predicted an RMSE that is 0.02 lower, since
# with half the steps less has to be remembered. The mean fell from 0.317 to 0.299. The seeds of a side lie within 0.01
# of each other and the sides do not overlap, so wider frames do learn faster here. But both runs stop far from their
# best, so I cannot say which ends better. And wider frames bring more weights too, which may be the real cause.
#
# Rubric:
# - 1 point: States one change, and a prediction with a reason. It need not have come true.
#   For the student: A prediction with its reason.
# - 1 point: Reports their own figures, and weighs the gap against the spread of the seeds.
#   For the student: The result, beside the spread between seeds.
# - 1 point: Concludes no more than the figures support, and names a limit (short runs, 100 beats, three seeds, one
#   value).
#   For the student: A conclusion, and its limits.

# %% [markdown]
# ## <%= section("Flagging odd beats") %>
#
# A classifier needs examples of each abnormal class. An autoencoder needs none: train it on **normal beats only**, and
# it should redraw normal beats well and everything else badly (Malhotra and others, *LSTM-based Encoder-Decoder for
# Multi-sensor Anomaly Detection*, 2016). The run is short on purpose: the detector must not become good at redrawing
# anything at all.

# %% tags=["full", "pytorch"]
detector: Any = None
normal_beats = fit_beats[fit_labels == ecg5000.NORMAL]
if ready(*TRAINING_PARTS):
    detector = new_model()
    fit(detector, normal_beats, BRIEF_UPDATES, "Normal beats")

# %% tags=["lab"]
detector = None
if ready(*MODEL_PARTS):
    detector = train_model(fit_beats[fit_labels == ecg5000.NORMAL], UPDATES // 2, "Normal beats")

# %% [markdown]
# The alarm sounds when a beat's mean absolute error is higher than that of 95% of the normal validation beats
# (`QUIET_SHARE`). The strip joins 24 test beats, drawn at random so that a quarter are abnormal; they were not
# neighbours in the recording. Change `STRIP` to see others, and look for a beat that the alarm gets wrong. Would you
# have got it right?

# %% tags=["settings"]
STRIP = 0  # Any whole number from 0 up.
QUIET_SHARE = 0.95  # Of the normal validation beats.


# %%
def raise_alarms(
    detector: Any, normal_beats: np.ndarray, beats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the detector draws for each beat, and whether it is further off than is normal."""
    usual = np.abs(normal_beats - reconstruct(detector, normal_beats)[0].numpy()).mean(axis=1)
    drawn = reconstruct(detector, beats)[0].numpy()
    return drawn, np.abs(beats - drawn).mean(axis=1) > np.quantile(usual, QUIET_SHARE)


if detector is None:
    print("This cell needs the detector: run the cell above that trains it.")
else:
    normal_validation = validation_beats[validation_labels == ecg5000.NORMAL]
    redrawn, alarms = raise_alarms(detector, normal_validation, test.values)
    is_normal = test.labels == ecg5000.NORMAL
    print(f"The alarm sounds for {alarms[~is_normal].mean():.1%} of the abnormal test beats,")
    print(f"and for {alarms[is_normal].mean():.1%} of the normal ones.")
    ecg_plots.strip(test, redrawn, alarms, STRIP)

# %% [markdown]
# #### <%= question("new_patient", "Would it work in a hospital?", "four to six sentences") %>
#
# A hospital asks to use your model to flag abnormal beats. Give three distinct reasons why this notebook's test scores
# do not tell them how well it would work, and say for each what could go wrong. How would you split the data in a study
# that did?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "new_patient", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# Training and test beats come from one patient and one recording, so the scores measure recognition of this heart,
# through this electrode placement. The labels were assigned by a program, so agreement with them is not agreement with
# a cardiologist. The beats were already cut out, stretched and standardised, which hides segmentation errors and noise,
# and removes duration and amplitude. Also, 42% of these beats are abnormal; where abnormal beats are rare, the same
# false-alarm rate makes most alarms false. A proper study splits by patient, ideally also by hospital, chooses all
# settings and thresholds on validation patients, and reports per-class results on unseen patients.
#
# Rubric:
# - 1 point: Gives three distinct reasons (one patient, automatic labels, preparation, prevalence, too few rare beats).
#   For the student: Three distinct reasons.
# - 1 point: Splits by patient.
#   For the student: How to split the data.

# %% [markdown] tags=["lab"] nbgrader={"grade": true, "grade_id": "new_patient", "locked": false, "points": 15, "schema_version": 3, "solution": true}
# Training and test beats come from one patient and one recording, so the scores measure recognition of this heart,
# through this electrode placement. The labels were assigned by a program, so agreement with them is not agreement with
# a cardiologist. The beats were already cut out, stretched and standardised, which hides segmentation errors and noise,
# and removes duration and amplitude. Also, 42% of these beats are abnormal; where abnormal beats are rare, the same
# false-alarm rate makes most alarms false. A proper study splits by patient, ideally also by hospital, chooses all
# settings and thresholds on validation patients, and reports per-class results on unseen patients.
#
# Rubric:
# - 3 points: Gives one reason (one patient, automatic labels, preparation, prevalence, too few rare beats).
#   For the student: A first reason.
# - 3 points: Gives a second, distinct reason.
#   For the student: A second reason.
# - 4 points: Gives a third, distinct reason.
#   For the student: A third reason.
# - 5 points: Splits by patient.
#   For the student: How to split the data.

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Extra credit: how good is the alarm?") %>
#
# One threshold gave one pair of rates, and no rival. To judge a detector you need every threshold, and a score that
# also suits series of unequal length. The usual one is the squared error, which weighs a short, sharp fault more than
# the alarm above did. For beat $i$, with length $n_i$:
#
# $$s_i = \frac{1}{n_i} \sum_{t=1}^{n_i} (x_{it} - \mu_{it})^2$$
#
# We leave $\sigma$ out, because a model that meets a strange beat can excuse its error with a wide band.
#
# #### <%= exercise("anomaly_scores", "easy", 10) %>
#
# <details><summary>Short series score too low, or absurdly high</summary>
#
# Each series has its own count of real values, and its padding holds junk.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "anomaly_scores", "locked": false, "schema_version": 3, "solution": true}
def anomaly_scores(
    x: Float[Tensor, "batch time"], mu: Float[Tensor, "batch time"], lengths: Int[Tensor, "batch"]
) -> Float[Tensor, "batch"]:
    """The mean squared error of each series, over its real values."""
    # BEGIN SOLUTION
    errors = (x - mu) ** 2
    real = torch.where(valid_mask(lengths, x.shape[1]), errors, 0.0)
    return real.sum(dim=1) / lengths
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_anomaly_scores", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("anomaly_scores")

# %% [markdown] tags=["full", "pytorch"]
# An alarm sounds when a score is **at or above** a threshold. Lower the threshold, and you catch more of the anomalies
# (the *true-positive rate*) but also flag more of the normal beats (the *false-positive rate*). The **ROC curve** shows
# every such trade. The area under it (AUC) is the chance that a random anomaly outscores a random normal beat.
#
# ```
#  scores      0.9  0.5  0.5  0.1        threshold        ∞   0.9  0.5  0.1
#  is_anomaly   T    T    F    F         false positives  0    0   1/2   1
#                                        true positives   0   1/2   1    1
# ```
#
# #### <%= exercise("roc_points", "hard", 25) %>
#
# <details><summary>Too many points</summary>
#
# No threshold can separate two equal scores. They enter together.
#
# </details>
#
# <details><summary>The curve does not end at (1, 1)</summary>
#
# Each rate is a share of its own group, not of all beats.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "roc_points", "locked": false, "schema_version": 3, "solution": true}
def roc_points(
    scores: Float[np.ndarray, "beat"], is_anomaly: Bool[np.ndarray, "beat"]
) -> tuple[Float[np.ndarray, "point"], Float[np.ndarray, "point"]]:
    """The false-positive rates and the true-positive rates. Both kinds of beat occur.

    The first point is (0, 0). Then comes one for each distinct score as the threshold, from the
    highest to the lowest.
    """
    # BEGIN SOLUTION
    # Concept: the list of thresholds
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    alarms = scores[None, :] >= thresholds[:, None]
    false_rate = alarms[:, ~is_anomaly].mean(axis=1)
    true_rate = alarms[:, is_anomaly].mean(axis=1)
    return false_rate, true_rate
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_roc_points", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("roc_points")

# %% [markdown] tags=["full", "pytorch"]
# As before there are rivals: PCA fitted on the same normal beats, and the plain distance from their mean. Expect an AUC
# near **0.99**, against 0.98 for both.


# %% tags=["full", "pytorch"]
def anomaly_curves(
    detector: Any, normal_beats: np.ndarray, test: ecg5000.Beats
) -> dict[str, tuple[np.ndarray, ...]]:
    """Per method: the test beats' scores, and the false-positive and true-positive rates."""
    x, lengths = as_batch(test.values)
    drawings = {
        "Autoencoder": reconstruct(detector, test.values)[0],
        "PCA": torch.tensor(redraw(test.values, fit_pca(normal_beats, LATENT))),
        "Mean normal beat": torch.tensor(normal_beats.mean(axis=0)).expand_as(x),
    }
    scores = {name: anomaly_scores(x, drawn, lengths).numpy() for name, drawn in drawings.items()}
    return {
        name: (found, *roc_points(found, test.labels != ecg5000.NORMAL))
        for name, found in scores.items()
    }


if ready(*TRAINING_PARTS, "fit_pca", "anomaly_scores", "roc_points") and detector is not None:
    ecg_plots.anomalies(anomaly_curves(detector, normal_beats, test), test.labels != ecg5000.NORMAL)

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Your own series") %>
#
# Nothing in your model knows about hearts. Try it on pen strokes, daily electricity use or any set from the UCR
# archive. This part carries no marks, and leaves your saved weights alone.
#
# Save a text or CSV file with **one series per row**. Rows may differ in length. Commas, semicolons, tabs or spaces may
# separate the values, and a header is fine. Put its path in `OWN_FILE` (on Colab, upload it first), and say where its
# labels are; they only colour the map. Each series is standardised, so its level and scale are lost. Until you name a
# file, the cell writes a small example and reads that. Compare the summary that it prints with what you expect.

# %% tags=["settings", "full", "pytorch"]
OWN_FILE = ""  # Such as "GunPoint_TRAIN.tsv", or r"C:\Users\me\series.csv".
OWN_LABELS = "first"  # The column with the labels: "first", "last" or "none".
OWN_DECIMAL = ""  # "." or ",". Needed only if the reader asks for it.

# %% tags=["full", "pytorch"]
if ready(*TRAINING_PARTS, "encode_all", "fit_pca"):
    own = ecg_series_files.read_series(
        OWN_FILE or ecg_series_files.write_example(), OWN_LABELS, OWN_DECIMAL
    )
    print(own.describe())
    own_series = own.standardised()
    own_fit, own_validation = ecg_series_files.hold_out(own_series)
    # About 14 steps, however long they are.
    own_model = new_model(frame=math.ceil(max(map(len, own_series)) / 14))
    fit(own_model, own_fit, SHORT_UPDATES, "Your series")

    mu, sigma = reconstruct(own_model, own_validation)
    print(
        f"RMSE on {len(own_validation)} held-out series: "
        f"{rmse(own_validation, mu):.2f} (a flat line scores 1)"
    )
    ecg_plots.reconstructions(own_validation[:6], mu[:6], sigma[:6], "Your series, held out")
    latents = latents_of(own_model, own_series)
    names, numbers = np.unique(own.labels, return_inverse=True)
    ecg_plots.latent_maps({"PCA": project(latents, fit_pca(latents, 2))}, numbers, list(names))

# %% [markdown]
# ## Where you stand

# %%
summary()
