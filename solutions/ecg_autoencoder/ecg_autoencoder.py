# %% [markdown]
# # A recurrent autoencoder for heartbeats
#
# A heart monitor records about 100,000 beats a day, and nobody has time to label them. Can a network learn what
# matters about a beat from the beats alone?
#
# You will build an **autoencoder**. One recurrent network reads a beat and sums it up in 20 numbers, the *latent
# vector*. A second must redraw the beat from those numbers, and say how sure it is of every value. Then you will do
# what papers often skip: test whether the 20 numbers are any better than those of far simpler methods.
#
# ```
#  beat ──▶ frames ──▶ LSTM ──▶ LSTM ──▶ z ──▶ LSTM ──▶ mean and standard deviation
#  140      14 × 10       encoder        20   decoder   of each of the 140 values
# ```
#
# | Part | You write | Points |
# | --- | --- | --- |
# | 1. Beats, padding and masks | `pad_batch`, `to_frames` | 8 |
# | 2. The encoder | `Encoder` | 7 |
# | 3. The decoder | `Decoder`, `Autoencoder` | 10 |
# | 4. Loss and training | `sequence_nll`, `marginal_penalty`, `total_loss`, `train_step`; trained weights | 18 + 15 |
# | 5. Two ways to shape a latent space | `vae_kl` | 3 |
# | 6. Looking inside | `encode_all`, `fit_pca`, `latent_walk` | 10 |
# | 7. What is it good for? | `kmeans_step`, `linear_probe`, `macro_f1` | 9 |
# | 8. Extra credit: anomalies | `anomaly_scores`, `roc_points` | +10 |
# | 9. Your own series | Nothing | |
# | Along the way | Five written answers | 20 |
#
# Allow about five hours. All the training together takes a few minutes on a laptop; the model is small, and runs on
# the CPU. You need PyTorch's tensors and the idea of an LSTM, and nothing from the other assignments.
#
# The recurrent networks are those that Stanford's CS224d teaches for sentences, put to work on a signal. The design
# draws on Srivastava, Mansimov and Salakhutdinov, *Unsupervised Learning of Video Representations using LSTMs* (2015),
# and Fabius and van Amersfoort, *Variational Recurrent Auto-Encoders* (2014).
#
# > **This is no clinical tool.** All 5,000 beats come from **one patient**, who had severe congestive heart failure,
# > and a program assigned their labels. No result here says anything about another heart.

# %%
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from coursekit import check, ready, save_weights, start, summary, training

start("ecg_autoencoder")

import ecg_plots
import ecg_series_files
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score

from data_scripts import ecg5000

torch.set_num_threads(1)  # The matrices are too small to be worth sharing between cores.

# %% tags=["settings"]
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
UPDATES = 200 if QUICK else 6000  # For the main model.
SHORT_UPDATES = 60 if QUICK else 1500  # For the side experiments.
DETECTOR_UPDATES = 60 if QUICK else 1000  # For the extra credit.

# %% [markdown]
# ## 1. Beats, padding and masks
#
# Look at the data before you model it. ECG5000 was cut from a 20-hour electrocardiogram (ECG). Each beat was stretched
# to 140 values, and scaled to mean 0 and standard deviation 1. Each starts with the heartbeat's sharp downward spike,
# and ends about where the next spike begins.
#
# The official split has 500 beats for training and 4,500 for testing. We set every fifth training beat aside for
# **validation**: judge your settings on those. The test set is public, so only your own discipline keeps it a test.

# %%
train, test = ecg5000.load(ecg5000.TRAIN), ecg5000.load(ecg5000.TEST)
is_validation = np.arange(len(train.labels)) % 5 == 4
fit_beats, validation_beats = train.values[~is_validation], train.values[is_validation]
all_beats, all_labels = (
    np.concatenate([train.values, test.values]),
    np.concatenate([train.labels, test.labels]),
)

print(ecg5000.CREDIT)
print(
    f"{len(fit_beats)} beats to fit, {len(validation_beats)} to validate, "
    f"{len(test.values)} to test"
)
ecg_plots.class_gallery(train.values, train.labels)
ecg_plots.class_counts(train.labels, test.labels)

# %% [markdown]
# The classes carry their usual names. The three in the middle are kinds of premature beat: *R-on-T* and *ventricular*
# ones start in the heart's lower chambers, *supraventricular* ones above them. Two classes hold 94% of the beats, and
# the rarest has two training examples. Remember that when you see an accuracy.
#
# There are other ways to turn a series into a few numbers:
#
# | Method | Describes a series by | Learns from data |
# | --- | --- | --- |
# | Principal component analysis (PCA) | Its weights on a few templates, matched position by position | The templates |
# | Wavelets | Its weights on fixed ripples of many widths and positions | Nothing |
# | Convolutions | The local patterns that occur in it, pooled over time | The patterns |
# | A recurrent network | A state, updated after each piece that it reads | The update |

# %% [markdown]
# #### Written question 1: Why a recurrent model?
#
# **4 points** · four to six sentences
#
# Name two properties that a collection of series could have which would favour a recurrent encoder over PCA, and say
# why. Give one limitation of wavelets or of convolutions. Does ECG5000, as prepared, have your two properties?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_recurrent", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# PCA needs vectors of one length, while an LSTM applies one update as often as needed, so *unequal lengths* favour it.
# PCA compares position with position, so a wave that *shifts or stretches in time* needs many linear templates, where
# a non-linear encoder can store "when" as one number. Wavelets are fixed and cannot adapt to the data; a convolution
# sees only its receptive field, and pooling discards timing. ECG5000 has been cut at the spike and stretched to 140
# values, which removes unequal lengths and most misalignment, so PCA should be a strong rival.
#
# Rubric: 1 for each of two properties with its reason (length, alignment, non-linearity, streaming). 1 for a true
# limitation of wavelets or convolutions. 1 for seeing that the preparation has removed most of the advantage.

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
#
# #### Exercise 1: `pad_batch`
#
# **3 points** · easy · about 10 minutes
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


# %% nbgrader={"grade": false, "grade_id": "pad_batch", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_pad_batch", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("pad_batch")

# %%
crop_lengths = np.random.default_rng(SEED).integers(70, ecg5000.LENGTH + 1, len(validation_beats))
validation_crops = [
    beat[:length] for beat, length in zip(validation_beats, crop_lengths, strict=True)
]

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
# #### Exercise 2: `to_frames`
#
# **5 points** · medium · about 20 minutes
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


# %% nbgrader={"grade": true, "grade_id": "check_to_frames", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("to_frames")

# %%
if ready("to_frames"):
    frames, steps = to_frames(torch.tensor(fit_beats[:1]), torch.tensor([113]), FRAME)
    ecg_plots.framed_beat(fit_beats[0], frames[0], int(steps[0]))

# %% [markdown]
# ## 2. The encoder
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
# #### Exercise 3: `Encoder`
#
# **7 points** · medium · about 30 minutes
#
# The checks and the marking put their own weights into your layers, so use the names in the docstring.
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


# %% nbgrader={"grade": true, "grade_id": "check_Encoder", "locked": true, "points": 7, "schema_version": 3, "solution": false}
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
# ## 3. The decoder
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
# #### Exercise 4: `Decoder`
#
# **7 points** · medium · about 30 minutes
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


# %% nbgrader={"grade": true, "grade_id": "check_Decoder", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("Decoder")

# %% [markdown]
# #### Exercise 5: `Autoencoder`
#
# **3 points** · easy · about 10 minutes
#
# Join your three parts. This check runs your own `to_frames`, `Encoder` and `Decoder`, so get those right first.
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


# %% nbgrader={"grade": true, "grade_id": "check_Autoencoder", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("Autoencoder")

# %% [markdown]
# The helpers below serve for the rest of the notebook. We measure a reconstruction by its root mean squared error
# (**RMSE**). The beats have standard deviation 1, so an untrained model, which draws a nearly flat line, scores about
# 1.0. Drawing the average beat every time scores about 0.68.

# %%
MODEL_PARTS = ("pad_batch", "to_frames", "Encoder", "Decoder", "Autoencoder")


def new_model(latent: int = 0, frame: int = 0, seed: int | None = None) -> Autoencoder:
    """What is not given comes from the settings, as they are now."""
    torch.manual_seed(SEED if seed is None else seed)
    return Autoencoder(frame or FRAME, HIDDEN, latent or LATENT, DROPOUT)


@torch.no_grad()
def reconstruct(model: nn.Module, series: Any) -> tuple[Tensor, Tensor]:
    """mu and sigma for a list of series, or for the rows of an array."""
    mu, sigma, _ = model.eval()(*pad_batch(list(series)))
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

# %% [markdown]
# ## 4. Loss and training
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
# #### Exercise 6: `sequence_nll`
#
# **5 points** · medium · about 15 minutes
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


# %% nbgrader={"grade": false, "grade_id": "sequence_nll", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_sequence_nll", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("sequence_nll")

# %%
if ready("sequence_nll"):
    sigmas, one = torch.logspace(-2, 0.5, 100), torch.ones(1, 1)
    costs = {
        f"error {error}": [
            float(sequence_nll(error * one, 0 * one, s * one, torch.tensor([1]))) for s in sigmas
        ]
        for error in (0.0, 0.3, 1.0)
    }
    ecg_plots.nll_curves(sigmas, costs, SIGMA_FLOOR)

# %% [markdown]
# #### Written question 2: What does sigma do?
#
# **4 points** · four to six sentences
#
# For a fixed error $e = x - \mu$, find the $\sigma$ that minimises the NLL. What could go wrong in training without the
# floor? Use the gradient with respect to $\mu$ to explain why a model can lower its NLL while it goes on drawing the
# hardest parts of a beat badly.

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_sigma", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# The derivative is $1/\sigma - e^2/\sigma^3$, which is zero at $\sigma = |e|$: sigma learns the size of the model's own
# error. Without a floor, any value that is fitted exactly lets $\sigma \to 0$ and the loss $\to -\infty$, so the model
# is paid to memorise easy values, and gradients explode. The gradient for $\mu$ is $-e/\sigma^2$. Where the model is
# bad it raises $\sigma$, which weakens the very gradient that would repair $\mu$, while the easy stretches with small
# $\sigma$ dominate the update. The NLL falls and the RMSE need not.
#
# Rubric: 1 for $\sigma = |e|$, derived. 1 for the unbounded loss or exploding gradients. 1 for the gradient's
# factor $1/\sigma^2$. 1 for concluding that hard parts are weighted down.

# %% [markdown]
# ### A penalty on the cloud of latent vectors
#
# The likelihood does not care where the latent vectors lie. One coordinate could range over thousands and another
# hardly move, and distances between beats would then mean little. So we ask each coordinate $j$ to have mean 0 and
# variance 1 **across the $B$ beats of a batch**:
#
# $$m_j = \frac1B \sum_{i=1}^B z_{ij} \qquad v_j = \frac1B \sum_{i=1}^B (z_{ij} - m_j)^2 \qquad
# \text{penalty} = \frac1L \sum_{j=1}^L \left( m_j^2 + v_j - \log v_j - 1 \right)$$
#
# Each term is twice the Kullback-Leibler (KL) divergence from $\mathcal N(m_j, v_j)$ to $\mathcal N(0, 1)$. It is
# called *marginal* because it looks at the distribution of $z$ over all beats, and not at any one beat. For the two
# vectors $(1, 3)$ and $(-1, 1)$ you should get 2.
#
# #### Exercise 7: `marginal_penalty`
#
# **5 points** · medium · about 15 minutes
#
# <details><summary>Slightly off, and more so for small batches</summary>
#
# Read what `torch.var` divides by, unless told otherwise.
#
# </details>
#
# <details><summary>Far off</summary>
#
# How many means should there be: one per beat, or one per coordinate? Code that gets this wrong still trains, and has
# been published.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "marginal_penalty", "locked": false, "schema_version": 3, "solution": true}
def marginal_penalty(z: Float[Tensor, "batch latent"]) -> Float[Tensor, ""]:
    """The mean over latent dimensions of mean² + var − log var − 1, with the population moments
    over the batch.
    """
    # BEGIN SOLUTION
    # Concept: each coordinate's mean over the batch
    mean = z.mean(dim=0)
    # Concept: each coordinate's variance over the batch
    variance = z.var(dim=0, correction=0)
    return (mean**2 + variance - variance.log() - 1).mean()
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_marginal_penalty", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("marginal_penalty")

# %%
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

# %% [markdown]
# The two clumps cost almost nothing. The penalty fixes two moments of each coordinate, and leaves the classes free to
# form clusters.
#
# ### The total loss
#
# $$\text{loss} = \text{NLL} + \text{weight} \times \text{penalty}$$
#
# #### Exercise 8: `total_loss`
#
# **3 points** · easy · about 10 minutes
#
# The two terms arrive as arguments. That lets Part 5 swap the penalty, and lets the check pass stand-ins, so that a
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


# %% nbgrader={"grade": false, "grade_id": "total_loss", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_total_loss", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("total_loss")

# %% [markdown]
# ### One step of training
#
# **Worked example: a step of gradient descent.** `backward` *adds* each gradient to the weight's `.grad`, and the
# optimizer moves the weight by whatever it finds there. Watch what a second `backward` does.

# %%
w = torch.tensor(3.0, requires_grad=True)
descent = torch.optim.SGD([w], lr=0.1)
for _ in range(2):
    (w**2).backward()
    print("w.grad:", w.grad)  # The derivative is 6 both times.
descent.step()
print("w:", w.detach())  # 3 - 0.1 × 12

# %% [markdown]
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
# #### Exercise 9: `train_step`
#
# **5 points** · medium · about 15 minutes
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


# %% nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("train_step")

# %% [markdown]
# The loop is provided. Its learning rate falls along a cosine to zero. With only 400 beats the model would soon know
# them by heart, so `draw_batch` **blends** each beat with a little of another (as in *mixup*; Zhang and others, 2018),
# and no batch is seen twice. No label enters anywhere. `training.steps` saves a run as it goes, so
# you can interrupt it, or restart the kernel, and go on.

# %%
TRAINING_PARTS = (*MODEL_PARTS, "sequence_nll", "marginal_penalty", "total_loss", "train_step")


def draw_batch(x: Tensor, lengths: Tensor, blend: float, crop: bool) -> tuple[Tensor, Tensor]:
    """Random rows, each with up to `blend` of an equally long neighbour; `crop` cuts off up to half
    of each.
    """
    rows = torch.randperm(len(x))[:BATCH_SIZE]
    x, lengths = x[rows], lengths[rows]
    share = (blend * torch.rand(len(x)) * (lengths == lengths.roll(1)))[:, None]
    x = (1 - share) * x + share * x.roll(1, dims=0)
    if crop:
        # What is cut off stays in x, as junk.
        lengths = (lengths * (1 - torch.rand(len(x)) / 2)).ceil().long()
    return x, lengths


def fit(
    model: nn.Module,
    series: Any,
    updates: int,
    label: str,
    *,
    validation: Any = None,
    penalty: Callable[..., Tensor] | None = None,
    weight: float | None = None,
    blend: float = 0.5,
    crop: bool = False,
) -> dict[str, dict[int, float]]:
    """Train the model in place. Return the loss, and the RMSEs if there is a validation set, by
    update.
    """
    weight = PENALTY_WEIGHT if weight is None else weight
    x, lengths = pad_batch(list(series))
    loss_fn = partial(
        total_loss, nll=sequence_nll, penalty=penalty or marginal_penalty, weight=weight
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
    history: dict[str, dict[int, float]] = {"loss": {}, "training": {}, "validation": {}}
    state = [model, optimizer, schedule, torch.default_generator, history]
    with training.interruptible():
        for done in training.steps(label, updates, state, (fit, locals())):
            update = done + 1
            history["loss"][update] = train_step(
                model, optimizer, loss_fn, *draw_batch(x, lengths, blend, crop), 1.0
            )
            schedule.step()
            if not math.isfinite(history["loss"][update]):
                print(
                    f"Stopped: the loss is not finite at update {update}. "
                    "Do all checks pass? Lower LEARNING_RATE."
                )
                break
            if validation is not None and update % max(1, updates // 40) == 0:
                for name, part in (("training", series), ("validation", validation)):
                    history[name][update] = rmse(part, reconstruct(model, part)[0])
    return history


# %% [markdown]
# ### First, overfit
#
# Before any long run, make sure that the model can memorise a handful of examples. If it cannot, there is a bug, and
# more data will only hide it. On these six beats, with no blending and no penalty, the RMSE should fall **below 0.15**
# within seconds, unless `QUICK` cuts the run short. What remains is mostly a few sharp values that the model covers
# with a wide band instead.

# %%
if ready(*TRAINING_PARTS):
    few_beats = fit_beats[:: len(fit_beats) // 6][:6]
    small_model = new_model()
    fit(small_model, few_beats, 100 if QUICK else 1000, "Six beats", blend=0.0, weight=0.0)
    mu, sigma = reconstruct(small_model, few_beats)
    print(f"RMSE on the six beats: {rmse(few_beats, mu):.3f}")
    ecg_plots.reconstructions(few_beats, mu, sigma, "Six beats, memorised")

# %% [markdown]
# ### The real run
#
# This takes about a minute. Expect the loss to end near **−1.1**, and the validation RMSE near **0.15**. The test beats
# score about 0.03 worse: 100 validation beats are a small sample.


# %%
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
        print(
            "This cell needs the trained model: finish Part 4, "
            "and run the cell under 'The real run'."
        )
    return model is not None


# %% [markdown]
# ### Your trained result · 15 points
#
# The saved weights are marked by their RMSE on 1,500 beats that they were not trained on: every third test beat.
# **0.22 or less** earns all the points, 0.45 or more earns none, and the scale between is linear. The settings above
# are enough. You may tune them, within the limits noted there; with more than 20 latent numbers the task would be
# copying. The check below estimates your points from the validation beats. A worse run never replaces better weights.

# %% nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown]
# ### Does it cope with unequal lengths?
#
# Whole beats never test your masks, so here is a shorter run on beats that are **cropped** at random. Expect an RMSE
# near 0.2 on cropped validation beats. The main model has only ever been asked for $z$ after 14 steps, and does far
# worse: an LSTM *accepts* any length, but is only good at those it has practised. Last, we add padding and fill it with
# huge numbers. The loss must stay the same, up to rounding.

# %%
if is_trained(model):
    crop_model = new_model()
    fit(crop_model, fit_beats, 2 * SHORT_UPDATES, "Cropped beats", crop=True)
    mu, sigma = reconstruct(crop_model, validation_crops)
    print(f"RMSE on crops, trained on crops:       {rmse(validation_crops, mu):.3f}")
    print(
        "RMSE on crops, trained on whole beats: "
        f"{rmse(validation_crops, reconstruct(model, validation_crops)[0]):.3f}"
    )
    ecg_plots.reconstructions(
        validation_crops[::17], mu[::17], sigma[::17], "Cropped validation beats"
    )

    x, lengths = pad_batch(validation_crops)
    junk = torch.where(valid_mask(lengths, x.shape[1] + 33), F.pad(x, (0, 33)), 1000.0)
    for name, batch in (("zeros", x), ("more padding, full of 1000s", junk)):
        loss = total_loss(
            crop_model, batch, lengths, sequence_nll, marginal_penalty, PENALTY_WEIGHT
        )
        print(f"Loss {loss.item():.5f} with {name}")

# %% [markdown]
# ## 5. Two ways to shape a latent space
#
# A **variational autoencoder** (VAE; Kingma and Welling, 2014) has a penalty that looks much like yours, and does
# something else. Its encoder gives each beat $i$ a whole Gaussian, with means $\mu_{ij}$ and standard deviations
# $\sigma_{ij}$, and the decoder gets a random draw from it. **Every beat's own Gaussian** is pulled towards
# $\mathcal N(0, I)$:
#
# $$\mathrm{KL} = \frac1B \sum_{i=1}^B \sum_{j=1}^L \tfrac12 \left( \mu_{ij}^2 + \sigma_{ij}^2 - \log \sigma_{ij}^2 - 1
# \right)$$
#
# These $\mu$ and $\sigma$ describe $z$; they are not the decoder's. With one beat, one coordinate, $\mu = 1$ and
# $\sigma = 1$, you should get 0.5.
#
# #### Exercise 10: `vae_kl`
#
# **3 points** · easy · about 10 minutes
#
# <details><summary>Off by a constant factor</summary>
#
# The two axes are reduced in different ways, and unlike `marginal_penalty` this is a true KL, with its half.
#
# </details>
#
# <details><summary>Right only when sigma is 1</summary>
#
# You are given standard deviations. Where does the formula want variances?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "vae_kl", "locked": false, "schema_version": 3, "solution": true}
def vae_kl(
    mu: Float[Tensor, "batch latent"], sigma: Float[Tensor, "batch latent"]
) -> Float[Tensor, ""]:
    """KL(N(mu, sigma²) ‖ N(0, 1)) in nats, summed over the latent dimensions and averaged over the
    batch.
    """
    # BEGIN SOLUTION
    variance = sigma**2
    terms = 0.5 * (mu**2 + variance - variance.log() - 1)
    return terms.sum(dim=1).mean()
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_vae_kl", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("vae_kl")

# %% [markdown]
# We train three models with only **two** latent numbers, so that the plot shows the whole space. For the VAE, your
# encoder gives four numbers: two means and two standard deviations. With $L = 2$, the half in one formula equals the
# $1/L$ in the other, so the same weight pulls equally hard on both. (A textbook VAE adds the KL to the NLL of a whole
# beat, which would be a weight of 1/140 here. Try that too.)


# %%
def split_gaussian(code: Tensor) -> tuple[Tensor, Tensor]:
    mean, spread = code.chunk(2, dim=1)
    return mean, F.softplus(spread) + 1e-4


class SamplingDecoder(nn.Module):
    """Turns your autoencoder into a VAE: it decodes a draw from the Gaussian that the encoder
    describes.
    """

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.decoder = Decoder(latent, HIDDEN, FRAME)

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
        "Per-beat KL (VAE)": (vae, {"penalty": lambda code: vae_kl(*split_gaussian(code))}),
    }
    spaces = {}
    for name, (rival, options) in rivals.items():
        fit(rival, fit_beats, SHORT_UPDATES, name, **options)
        error = rmse(validation_beats, reconstruct(rival, validation_beats)[0])
        code = rival.encode(*pad_batch(list(train.values))).detach()
        spaces[f"{name}\nvalidation RMSE {error:.2f}"] = (
            split_gaussian(code) if rival is vae else (code, None)
        )
    ecg_plots.latent_spaces(spaces, train.labels)

# %% [markdown]
# With no penalty the cloud has whatever centre and size training happened to give it; in our run it is small and off
# centre. The marginal penalty centres it and gives each coordinate a variance of 1, so many points lie outside the
# circle, but it leaves the clumps apart.
#
# Look for a direction in which the VAE's points hardly differ and its ellipses are as wide as the dashed circle. Our
# run has one. That is **posterior collapse**: the coordinate carries noise, and nothing of the beat.

# %% [markdown]
# #### Written question 3: Marginal penalty or per-beat KL?
#
# **4 points** · four to six sentences
#
# Suppose that an encoder ignores its input. What is the lowest value that each penalty can then take? What does that
# tell you about the price that each puts on *information* about the beat? Relate this to your plot. Which model would
# you use to make up new beats by decoding $z \sim \mathcal N(0, I)$, and why?

# %% [markdown] nbgrader={"grade": true, "grade_id": "marginal_or_kl", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# A VAE encoder that ignores its input can output $\mu = 0, \sigma = 1$ and pay 0, the minimum. Our encoder would give
# every beat the same $z$, so $v_j = 0$ and the marginal penalty is infinite. The per-beat KL charges for each nat that
# $z$ carries about the beat, since telling beats apart needs narrow, separated Gaussians. The marginal penalty charges
# nothing for information: any arrangement with the right two moments is free. In the plot both clouds are centred and
# of about unit size, but the VAE's beats are overlapping ellipses and it has given up one coordinate, so it
# reconstructs worse, while the marginal model uses both and keeps clumps with a gap between them. To generate I would
# use the VAE: its decoder has trained on noisy draws that cover more of the prior, while a draw for the other can land
# in a gap it never saw.
#
# Rubric: 1 for 0 against infinity. 1 for "the KL charges for information, the marginal penalty does not". 1 for an
# observation that fits the student's plot. 1 for the VAE, argued from coverage or gaps.

# %% [markdown]
# ## 6. Looking inside
#
# Back to the main model. From here on we need the latent vector of every beat, and row $i$ must belong to beat $i$: if
# the rows are shuffled, every later plot and score is wrong, and nothing raises an error. Work in batches, as you would
# have to for a day's recording.
#
# #### Exercise 11: `encode_all`
#
# **4 points** · easy · about 15 minutes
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


# %% nbgrader={"grade": false, "grade_id": "encode_all", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_encode_all", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("encode_all")


# %%
def latents_of(model: Any, series: Any) -> np.ndarray:
    return encode_all(model, *pad_batch(list(series)), 512)


if is_trained(model) and ready("encode_all"):
    latents = latents_of(model, all_beats)
    print(
        f"Shape {latents.shape}; the same on a second call: "
        f"{np.array_equal(latents, latents_of(model, all_beats))}"
    )
    ecg_plots.latent_table(latents, all_labels)

# %% [markdown]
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
# #### Exercise 12: `fit_pca`
#
# **4 points** · medium · about 15 minutes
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


# %% nbgrader={"grade": false, "grade_id": "fit_pca", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_fit_pca", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("fit_pca")

# %% [markdown]
# Beside your PCA we show **t-SNE** (van der Maaten and Hinton, 2008), which bends the space to keep neighbours
# together. Trust it on who is near whom, but not on the sizes of clusters or the gaps between them. It takes up to half
# a minute. The colours are labels that training never saw.


# %%
def project(x: np.ndarray, pca: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    mean, components = pca
    return (x - mean) @ components.T


def t_sne(x: np.ndarray) -> np.ndarray:
    return TSNE(max_iter=500, random_state=SEED).fit_transform(x)


if is_trained(model) and ready("encode_all", "fit_pca"):
    shown = slice(None, None, len(all_beats) // 250 if QUICK else 1)
    latents = latents_of(model, all_beats[shown])
    maps = {
        "PCA": project(latents, fit_pca(latents, 2)),
        "t-SNE": training.remembered("t-SNE", t_sne, latents),
    }
    ecg_plots.latent_maps(maps, all_labels[shown], ecg5000.CLASS_NAMES)

# %% [markdown]
# ### Reconstructions, and how sure they are
#
# Here is the first test beat of each class. If the decoder's Gaussians were right, 95% of the values would lie within
# $\mu \pm 2\sigma$. See where the band widens, and whether it does so where the model is wrong.

# %%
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

    mean, components = fit_pca(fit_beats, LATENT)
    drawings = {
        "the mean beat": np.broadcast_to(mean, test.values.shape),
        "your autoencoder": mu,
        f"PCA with {LATENT} components": mean
        + project(test.values, (mean, components)) @ components,
    }
    for name, drawn in drawings.items():
        print(f"Test RMSE {rmse(test.values, drawn):.3f} for {name}")

# %% [markdown]
# Expect about 0.68, 0.18 and 0.10. **PCA reconstructs better than your network**, and was fitted in milliseconds.
# Does that fit your answer to the first written question?
#
# ### A walk from one beat to another
#
# Does the space *between* two latent vectors mean anything? Decode points on the straight line from $a$ to $b$:
#
# $$z(t) = (1 - t)\, a + t\, b \qquad 0 \le t \le 1$$
#
# #### Exercise 13: `latent_walk`
#
# **2 points** · easy · about 5 minutes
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


# %% nbgrader={"grade": false, "grade_id": "latent_walk", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_latent_walk", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("latent_walk")

# %%
if is_trained(model) and ready("encode_all", "latent_walk"):
    ends = test.values[[np.argmax(test.labels == 0), np.argmax(test.labels == 1)]]
    a, b = torch.tensor(latents_of(model, ends))
    mu, sigma = model.decoder(latent_walk(a, b, 7), ecg5000.LENGTH)
    ecg_plots.walk(ends, mu.detach(), sigma.detach())

# %% [markdown]
# ## 7. What is it good for?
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
# #### Exercise 14: `kmeans_step`
#
# **3 points** · medium · about 15 minutes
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


# %% nbgrader={"grade": false, "grade_id": "kmeans_step", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_kmeans_step", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("kmeans_step")

# %% [markdown]
# k-means gets stuck easily, so we start it 30 times and keep the tightest result. We score clusters by the **adjusted
# Rand index** (ARI), which asks how often two beats are together in both the clustering and the labels, or apart in
# both: 1 is perfect agreement, and 0 is chance.


# %%
def cluster(train_points: np.ndarray, test_points: np.ndarray, k: int) -> np.ndarray:
    """Find k centres among the training points, and return the cluster of each test point."""
    rng = np.random.default_rng(SEED)
    results = []
    for _ in range(3 if QUICK else 30):
        centres = rng.choice(train_points, k, replace=False)
        for _ in range(30):
            nearest, centres = kmeans_step(train_points, centres)
        results.append((np.sum((train_points - centres[nearest]) ** 2), centres))
    return kmeans_step(test_points, min(results, key=lambda result: result[0])[1])[0]


if is_trained(model) and ready("encode_all", "kmeans_step"):
    clusters = cluster(latents_of(model, train.values), latents_of(model, test.values), 5)
    print(f"ARI: {adjusted_rand_score(test.labels, clusters):.2f}")
    ecg_plots.class_table(test.labels, clusters, [str(number) for number in range(5)], "cluster")

# %% [markdown]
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
# #### Exercise 15: `linear_probe`
#
# **3 points** · easy · about 10 minutes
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


# %% nbgrader={"grade": false, "grade_id": "linear_probe", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_linear_probe", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("linear_probe")

# %%
if is_trained(model) and ready("encode_all", "linear_probe"):
    predictions = linear_probe(
        LogisticRegression(max_iter=1000),
        latents_of(model, train.values),
        train.labels,
        latents_of(model, test.values),
    )
    print(f"Accuracy: {np.mean(predictions == test.labels):.1%}")
    ecg_plots.class_table(test.labels, predictions, ecg5000.CLASS_NAMES, "predicted class")

# %% [markdown]
# ### A score that notices rare classes
#
# The accuracy is high, and yet most of the rare beats are missed. **Macro-F1** gives each class an equal vote. For
# class $c$, count the beats rightly called $c$ (TP), those wrongly called $c$ (FP), and the beats of class $c$ that
# were called something else (FN):
#
# $$F_c = \frac{2\,\mathrm{TP}}{2\,\mathrm{TP} + \mathrm{FP} + \mathrm{FN}} \qquad
# \text{macro-F1} = \text{the mean of } F_c \text{ over the classes}$$
#
# For labels `[0, 0, 0, 1]` and predictions `[0, 0, 0, 0]`, the accuracy is 0.75 and macro-F1 is 0.43.
#
# #### Exercise 16: `macro_f1`
#
# **3 points** · easy · about 10 minutes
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


# %% nbgrader={"grade": false, "grade_id": "macro_f1", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_macro_f1", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("macro_f1")

# %% [markdown]
# ### The table
#
# PCA and the autoencoder have learned from the same 400 beats. The classifier and the cluster centres are fitted on the
# 500 training beats, and every score is on the 4,500 test beats.


# %%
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

# %% [markdown]
# For comparison, here are the means of five runs of our solution with different seeds, and their ranges. Its settings
# were chosen on the training beats alone.
#
# | Features | Accuracy | Macro-F1 | ARI |
# | --- | --- | --- | --- |
# | Raw beats | 0.936 | 0.598 | 0.46 |
# | PCA, 20 components | 0.938 | 0.580 | 0.46 |
# | Untrained encoder | 0.927 (0.924-0.929) | 0.519 (0.502-0.535) | 0.27 (0.25-0.32) |
# | Trained encoder | 0.940 (0.938-0.943) | 0.592 (0.582-0.604) | 0.48 (0.37-0.52) |
#
# Training clearly improves on the untrained encoder. Against PCA the picture is mixed: the latent vectors are a hair
# more accurate (0.002 is about ten beats), win or lose in macro-F1 and ARI according to the run, and reconstruct worse.
# Your run may fall outside these ranges: another processor rounds differently, which acts like another seed.

# %% [markdown]
# #### Written question 4: What did training buy?
#
# **4 points** · four to six sentences
#
# A colleague writes: "Our unsupervised features reach 94% accuracy, so the autoencoder has learned what matters about a
# heartbeat." Give two reasons from your table and figures why this does not follow. Then state a claim that your
# results do support, and say what you would run before you believed a gap of 0.02 in macro-F1 or ARI.

# %% [markdown] nbgrader={"grade": true, "grade_id": "read_the_table", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# First, the raw beats, PCA and even an untrained encoder reach nearly the same accuracy, so the figure is not owed to
# what the autoencoder learned. Second, two easily separated classes hold 94% of the beats; macro-F1 near 0.6 and the
# confusion table show that the rare classes are mostly missed. A supported claim: 20 numbers learned without labels
# keep about as much linearly usable class information as all 140 values, as do 20 principal components, which also
# reconstruct better. Before believing a small gap I would repeat training and k-means with several seeds, and resample
# the training and test beats, since the rarest class has two training examples and a fifth of the vote.
#
# Rubric: 1 for the baselines, with figures. 1 for the imbalance, tied to macro-F1 or the confusion table. 1 for a
# claim that the student's own table supports. 1 for repeated seeds or resampling.

# %% [markdown]
# #### Written question 5: Would it work on the next patient?
#
# **4 points** · four to six sentences
#
# A hospital asks to use your model to flag abnormal beats. Give three distinct reasons why this notebook's test scores
# do not tell them how well it would work. How would you split the data in a study that did?

# %% [markdown] nbgrader={"grade": true, "grade_id": "new_patient", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# Training and test beats come from one patient and one recording, so the scores measure recognition of this heart,
# through this electrode placement. The labels were assigned by a program, so agreement with them is not agreement with
# a cardiologist. The beats were already cut out, stretched and standardised, which hides segmentation errors and noise,
# and removes duration and amplitude. Also, 42% of these beats are abnormal; where abnormal beats are rare, the same
# false-alarm rate makes most alarms false. A proper study splits by patient, ideally also by hospital, chooses all
# settings and thresholds on validation patients, and reports per-class results on unseen patients.
#
# Rubric: 1 for each of three distinct reasons (one patient, automatic labels, preparation, prevalence, too few rare
# beats). 1 for a split by patient.

# %% [markdown]
# ## 8. Extra credit: finding anomalies
#
# The classifier needed examples of each abnormal class. An autoencoder needs none: train it on **normal beats only**,
# and it should redraw normal beats well and everything else badly (Malhotra and others, *LSTM-based Encoder-Decoder for
# Multi-sensor Anomaly Detection*, 2016). The error of beat $i$, with length $n_i$, is its anomaly score:
#
# $$s_i = \frac{1}{n_i} \sum_{t=1}^{n_i} (x_{it} - \mu_{it})^2$$
#
# We leave $\sigma$ out, because a model that meets a strange beat can excuse its error with a wide band.
#
# #### Exercise 17: `anomaly_scores`
#
# **4 points of extra credit** · easy · about 10 minutes
#
# <details><summary>Short series score too low, or absurdly high</summary>
#
# Each series has its own count of real values, and its padding holds junk.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "anomaly_scores", "locked": false, "schema_version": 3, "solution": true}
def anomaly_scores(
    x: Float[Tensor, "batch time"], mu: Float[Tensor, "batch time"], lengths: Int[Tensor, "batch"]
) -> Float[Tensor, "batch"]:
    """The mean squared error of each series, over its real values."""
    # BEGIN SOLUTION
    errors = (x - mu) ** 2
    real = torch.where(valid_mask(lengths, x.shape[1]), errors, 0.0)
    return real.sum(dim=1) / lengths
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_anomaly_scores", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("anomaly_scores")

# %% [markdown]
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
# #### Exercise 18: `roc_points`
#
# **6 points of extra credit** · hard · about 25 minutes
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


# %% nbgrader={"grade": false, "grade_id": "roc_points", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_roc_points", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("roc_points")

# %% [markdown]
# In training, labels serve only to pick the normal training beats. As before there are rivals: PCA fitted on the same
# beats, and the plain distance from the mean normal beat.
#
# Expect an AUC near **0.99**, against 0.98 for both. The run is short on purpose: the detector needs to redraw normal
# beats, not to become good at redrawing anything.


# %%
def anomaly_curves(
    detector: Any, normal_beats: np.ndarray, test: ecg5000.Beats
) -> dict[str, tuple[np.ndarray, ...]]:
    """Per method: the test beats' scores, and the false-positive and true-positive rates."""
    x, lengths = pad_batch(list(test.values))
    mean, components = fit_pca(normal_beats, LATENT)
    drawings = {
        "Autoencoder": reconstruct(detector, test.values)[0],
        "PCA": torch.tensor(mean + project(test.values, (mean, components)) @ components),
        "Mean normal beat": torch.tensor(mean).expand_as(x),
    }
    scores = {name: anomaly_scores(x, drawn, lengths).numpy() for name, drawn in drawings.items()}
    return {
        name: (found, *roc_points(found, test.labels != ecg5000.NORMAL))
        for name, found in scores.items()
    }


if ready(*TRAINING_PARTS, "fit_pca", "anomaly_scores", "roc_points"):
    normal_beats = fit_beats[train.labels[~is_validation] == ecg5000.NORMAL]
    detector = new_model()
    fit(detector, normal_beats, DETECTOR_UPDATES, "Normal beats")
    ecg_plots.anomalies(anomaly_curves(detector, normal_beats, test), test.labels != ecg5000.NORMAL)

# %% [markdown]
# ## 9. Your own series
#
# Nothing in your model knows about hearts. Try it on pen strokes, daily electricity use or any set from the UCR
# archive. This part carries no marks, and leaves your saved weights alone.
#
# Save a text or CSV file with **one series per row**. Rows may differ in length. Commas, semicolons, tabs or spaces may
# separate the values, and a header is fine. Put its path in `OWN_FILE` (on Colab, upload it first), and say where its
# labels are; they only colour the map. Each series is standardised, so its level and scale are lost. Until you name a
# file, the cell writes a small example and reads that. Compare the summary that it prints with what you expect.

# %% tags=["settings"]
OWN_FILE = ""  # Such as "GunPoint_TRAIN.tsv", or r"C:\Users\me\series.csv".
OWN_LABELS = "first"  # The column with the labels: "first", "last" or "none".
OWN_DECIMAL = ""  # "." or ",". Needed only if the reader asks for it.

# %%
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
