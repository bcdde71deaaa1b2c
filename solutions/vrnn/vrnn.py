# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The variational RNN: speech and handwriting from noise
#
# Say "seven" twice, and the two waveforms differ in every sample. Yet they do not differ at random: say it a little
# higher or a little louder, and hundreds of samples move *together*. An ordinary recurrent network has trouble with
# that. Its state is a fixed function of the past, so its only source of variety is noise added to each output on its
# own, and that sounds like hiss.
#
# The **variational RNN** (VRNN; Chung, Kastner, Dinh, Goel, Courville and Bengio, 2015,
# [arXiv:1506.02216](https://arxiv.org/abs/1506.02216)) draws a hidden random vector at every step and lets a network
# turn it into a whole frame. It is a variational autoencoder (Kingma and Welling, 2014) inside an LSTM (Hochreiter and
# Schmidhuber, 1997). You will build one in TensorFlow from a matrix product upwards, and end by listening to speech and
# looking at handwriting that your own model made.
#
# | Part | You write | Points |
# | --- | --- | --- |
# | 1. The data and the idea | | |
# | 2. Layers | `dense`, `gaussian_head` | 5 |
# | 3. Samples, divergences and likelihoods | `reparameterize`, `gaussian_kl`, `gaussian_nll`, `bernoulli_nll` | 13 |
# | 4. The cell | `prior`, `encoder`, `decoder`, `recurrence`, `vrnn_step` | 18 |
# | 5. Whole sequences | `unroll`, `vrnn_loss`, `run_model` | 15 |
# | 6. Training | `train_step`, and the trained result | 4 + 15 |
# | 7. Generation | `sample_step`, `generate` | 10 |
# | 8. Experiments | Four written answers | 20 |
# | 9. Extra credit | `importance_estimate` | 10 |
#
# You need backpropagation and the Gaussian density; everything else is explained on the way. Allow about five hours.
# Once it is finished, the notebook runs in four or five minutes on a laptop's CPU. The course follows the ideas of
# Stanford's CS224d, *Deep Learning for Natural Language Processing*: write the model yourself, check every piece, and
# only then train.

# %%
from coursekit import check, ready, save_weights, start, summary, training

start("vrnn")

# %%
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import vrnn_batches
import vrnn_plots
from IPython.display import Audio, display
from jaxtyping import Float, Int
from scipy.fft import dct, idct
from vrnn_tensorboard import scalar_log

from coursekit.errors import CourseError
from data_scripts import fsdd, omniglot

print(
    f"TensorFlow {tf.__version__}, "
    f"on the {'GPU' if tf.config.list_physical_devices('GPU') else 'CPU'}"
)

# %% [markdown]
# These settings are yours to tune. As they stand, they earn full marks for the trained result.

# %% tags=["settings"]
# True shortens every run: good for finding errors, too short for marks or the stated figures.
QUICK = False
SEED = 0

STATE = 64  # Width of the LSTM's h and c. At most 512 is graded.
HIDDEN = 160  # Width of the features and of every hidden layer. At most 512.
LATENT = 24  # Width of z. At most 128.

SPEECH_UPDATES = 20 if QUICK else 4000
PEN_UPDATES = 20 if QUICK else 1200
BATCH = 32
CROP = 10  # Frames in each training excerpt of speech.
LEARNING_RATE = 0.0025  # At the start. It then falls along half a cosine.
MAX_NORM = 1.0  # Gradients are clipped to this length.
# For speech: the share of the updates over which the KL's weight rises from 0 to 1 (part 8).
WARM_UP = 0.0

TENSORBOARD_FOLDER = ""  # Such as "logs". Then: pip install tensorboard; tensorboard --logdir logs
MY_WAV = ""  # The path of a recording of your own, for part 7.

# %% [markdown]
# ## 1. The data and the idea
#
# ### Spoken digits
#
# Six people say each digit fifty times, recorded at 8,000 samples a second. The model reads the raw waveform in
# **frames** of 80 samples (10 ms), so one step of the sequence is a vector of 80 real numbers. We train on 2,400
# clips and make our choices on 300 others, the dev set. The last 300 are the test set, on which your weights are
# marked. That set is public: training on it would raise your figure and teach you nothing.
#
# Each speaker is scaled by the mean and deviation of their own *training* clips, so that no held-out clip has a say in
# how it is measured.


# %%
def listen(sounds: dict[str, np.ndarray], alt: str) -> None:
    """Draw each waveform above its spectrogram, and offer a player for it."""
    vrnn_plots.sounds(sounds, fsdd.RATE, alt)
    for title, samples in sounds.items():
        print(title)
        display(Audio(np.nan_to_num(np.ravel(samples)), rate=fsdd.RATE))


speech = fsdd.load()
dev_speech = [fsdd.to_frames(clip.samples) for clip in speech.dev]
example_clip = next(clip for clip in speech.dev if clip.digit == 7)
example_frames = fsdd.to_frames(example_clip.samples)

print(fsdd.CREDIT)
print(
    f"{len(speech.train)} training clips. "
    f"The first one below has shape {example_frames.shape}: [time, channels]."
)
listen(
    {
        f"“{clip.digit}”, by {clip.speaker}": clip.samples
        for clip in (example_clip, speech.dev[5], speech.dev[-1])
    },
    "Waveforms and spectrograms of three spoken digits. Vowels show as stacks of horizontal bands.",
)

# %% [markdown]
# A spectrogram shows how much of each frequency is present at each moment. The horizontal bands are the mark of a
# voice. Look for them later in what your model says.
#
# ### Pen strokes
#
# The same model will learn to write. Omniglot records the pen as people copy characters from five alphabets. Here a
# frame has two kinds of channel, always in this order:
#
# | Channels | Speech | Handwriting | Modelled by |
# | --- | --- | --- | --- |
# | **Real** | 80 samples | 2: the pen's move, `dx` and `dy` | A Gaussian |
# | **Signs**, each +1 or −1 | None | 2: "lift the pen here" and "the drawing ends here" | A Bernoulli (a biased coin) |
#
# Your code must work for any number of real channels, and any number of signs, including none.

# %%
pen = omniglot.load()
some_drawings = pen.dev[:: len(pen.dev) // 8][:8]

print(omniglot.CREDIT)
print(
    f"{len(pen.train)} training drawings. "
    f"The last three frames of one:\n{some_drawings[0][-3:].round(2)}"
)
vrnn_plots.drawings(
    {"People": some_drawings}, "Eight handwritten characters, with each stroke in its own colour."
)

# %% [markdown]
# ### The model, and what it maximises
#
# The VRNN tells this story of how a sequence was made. A state $h_{t-1}$ sums up all that has happened so far. Then:
#
# 1. draw a hidden vector $z_t$ from the **prior** $p(z_t \mid h_{t-1})$;
# 2. draw the frame $x_t$ from the **decoder** $p(x_t \mid z_t, h_{t-1})$;
# 3. fold both into the state with the **recurrence** $h_t = f(x_t, z_t, h_{t-1})$.
#
# We would like to maximise $\log p(x)$, but that is an integral over every $z$ that could have made the recording, and
# nearly all of them are hopeless. So we train a helper that has seen the frame and guesses which $z_t$ made it: the
# **encoder** $q(z_t \mid x_t, h_{t-1})$, also called the approximate **posterior**. For any such $q$, since the
# logarithm of a mean is at least the mean of the logarithms (Jensen's inequality),
#
# $$\log p(x) = \log \mathbb{E}_{z \sim q}\left[\frac{p(x, z)}{q(z \mid x)}\right]
# \;\ge\; \mathbb{E}_{z \sim q}\left[\log \frac{p(x, z)}{q(z \mid x)}\right].$$
#
# Both $p$ and $q$ are products over time, so the right side is a sum over time. It is called the **evidence lower
# bound**, here just *the bound*, and our loss is its negative:
#
# $$-\text{bound} = \mathbb{E}_{z \sim q} \sum_t \Big[
# \underbrace{\mathrm{KL}\big(q(z_t \mid x_t, h_{t-1}) \,\|\, p(z_t \mid h_{t-1})\big)}_{\text{KL}}
# \; \underbrace{-\; \log p(x_t \mid z_t, h_{t-1})}_{\text{reconstruction}} \Big].$$
#
# Read it as the length of a message, in **nats** (bits, but with the natural logarithm). The KL is the cost of telling
# $z_t$ to someone who knows only the past. The reconstruction term is the cost of then telling them the frame. The
# model may put as much as it likes into $z_t$, but it pays for every nat.
#
# ## 2. Layers
#
# A model's weights will be a plain dictionary, and every part of it a plain function. A worked example shows all the
# TensorFlow that you need to begin. The annotations name each tensor's axes; `*batch` means any number of leading axes.


# %%
def squared_distance(
    a: Float[tf.Tensor, "*batch width"], b: Float[tf.Tensor, "*batch width"]
) -> Float[tf.Tensor, "*batch"]:
    """A worked example: arithmetic is elementwise, and `axis=-1` is the last axis, however many
    come before it.
    """
    return tf.reduce_sum(tf.square(a - b), axis=-1)


points = tf.Variable([[1.0, 2.0], [0.0, -1.0]])
# The tape records what is computed from variables inside this block.
with tf.GradientTape() as example_tape:
    distances = squared_distance(points, tf.zeros(2))
    total_distance = tf.reduce_sum(distances)
print("distances:", distances.numpy())
print(
    "gradient, which is twice the points:",
    example_tape.gradient(total_distance, points).numpy().tolist(),
)

# %% [markdown]
# Use `tf` functions on tensors, never `np` ones: the tape cannot see through NumPy.
#
# ### Exercise: `dense`
#
# **2 points** · easy · about 5 minutes
#
# Every arrow in the model will be made of this one layer. With an activation $a$, or without one:
#
# $$y = a(xW + b) \qquad \text{or} \qquad y = xW + b.$$
#
# <details><summary>Hint: The shapes do not fit</summary>
#
# `*` multiplies entry by entry. You want a matrix product, and the docstring gives the weight's axes.
#
# </details>
#
# <details><summary>Hint: 'NoneType' object is not callable</summary>
#
# The activation is optional. Layers that predict a mean have none.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "dense", "locked": false, "schema_version": 3, "solution": true}
def dense(
    x: Float[tf.Tensor, "batch inputs"],
    weight: Float[tf.Tensor, "inputs outputs"],
    bias: Float[tf.Tensor, " outputs"],
    activation: Callable[[tf.Tensor], tf.Tensor] | None = None,
) -> Float[tf.Tensor, "batch outputs"]:
    """An affine map, followed by `activation` if there is one."""
    # BEGIN SOLUTION
    y = x @ weight + bias
    if activation is None:
        return y
    return activation(y)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_dense", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("dense")

# %%
ramp = tf.linspace(-6.0, 6.0, 241)[:, None]  # A batch of 241 inputs, each of width 1.

if ready("dense"):
    hinges = dense(
        ramp, tf.constant([[1.0, -0.5, 0.4]]), tf.constant([-2.0, -0.5, 1.0]), tf.nn.relu
    )
    vrnn_plots.lines(
        ramp,
        {f"unit {unit}": hinges[:, unit] for unit in range(3)},
        ("input", "output"),
        "Three ReLU units, each flat on one side of a bend and straight on the other.",
    )

# %% [markdown]
# ### Exercise: `gaussian_head`
#
# **3 points** · easy · about 5 minutes
#
# The prior, the encoder and the decoder all end in a Gaussian with independent coordinates, so each needs a mean
# and a standard deviation. A mean can be any number. A deviation must be positive, so it goes through
# $\mathrm{softplus}(a) = \log(1 + e^a)$, and then we add a **floor**:
#
# $$\mu = \mathrm{mu\_layer}(k), \qquad \sigma = \mathrm{softplus}(\mathrm{sigma\_layer}(k)) + \text{floor},$$
#
# where $k$ is the hidden layer below. Without the floor, a model that met perfect silence could shrink $\sigma$ for
# ever and earn an unlimited likelihood from that alone. In this notebook `sigma` is *always* a standard deviation:
# never a variance, never a logarithm.
#
# From here on, an exercise gets the parts that it needs as **arguments**. A *layer* is `dense` with its weights already
# filled in: call `layer(x)`, or `layer(x, activation)`. The checks pass stand-ins with the same shapes and other
# mathematics, so a slip in one exercise costs you nothing in the next. Always call the arguments that you are given.
#
# <details><summary>Hint: The mean is right, and the deviation is slightly off</summary>
#
# The floor lifts every deviation, not only the small ones. Is it inside or outside the softplus?
#
# </details>
#
# <details><summary>Hint: I cannot find softplus</summary>
#
# Activations live in `tf.nn`.
#
# </details>

# %%
Layer = Callable[..., tf.Tensor]  # layer(x) or layer(x, activation)
Gaussian = tuple[tf.Tensor, tf.Tensor]  # (mu, sigma)
Head = Callable[[tf.Tensor], Gaussian]  # head(hidden) gives (mu, sigma)

SIGMA_FLOOR = 0.01  # Not a setting: your weights are marked with this floor.


def as_layer(weight: tf.Tensor, bias: tf.Tensor) -> Layer:
    return lambda x, activation=None: dense(x, weight, bias, activation)


# %% nbgrader={"grade": false, "grade_id": "gaussian_head", "locked": false, "schema_version": 3, "solution": true}
def gaussian_head(
    hidden: Float[tf.Tensor, "batch hidden"], mu_layer: Layer, sigma_layer: Layer, floor: float
) -> tuple[Float[tf.Tensor, "batch width"], Float[tf.Tensor, "batch width"]]:
    """The mean and the standard deviation, in that order. Both layers read `hidden`."""
    # BEGIN SOLUTION
    mu = mu_layer(hidden)
    # Concept: the standard deviation
    sigma = tf.nn.softplus(sigma_layer(hidden)) + floor
    return mu, sigma
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_gaussian_head", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("gaussian_head")

# %%
if ready("dense", "gaussian_head"):
    identity = as_layer(tf.eye(1), tf.zeros(1))
    vrnn_plots.lines(
        2 * ramp,
        {
            f"floor {floor}": gaussian_head(2 * ramp, identity, identity, floor)[1]
            for floor in (SIGMA_FLOOR, 0.0)
        },
        ("output of sigma_layer", "sigma"),
        "On a log scale, sigma levels off at 0.01 with the floor, "
        "and falls without limit without it.",
        yscale="log",
    )

# %% [markdown]
# ## 3. Samples, divergences and likelihoods
#
# ### Exercise: `reparameterize`
#
# **2 points** · easy · about 5 minutes
#
# The loss is an average over $z \sim q$, and the encoder has to learn from it. But "draw a random number" has no
# derivative. The way out is to draw the randomness *first*, from a distribution that has no weights, and then to
# stretch and shift it:
#
# $$\varepsilon \sim \mathcal{N}(0, I), \qquad z = \mu + \sigma \odot \varepsilon
# \quad\Longrightarrow\quad z \sim \mathcal{N}(\mu, \sigma^2).$$
#
# Now $z$ is an ordinary function of $\mu$ and $\sigma$. ($\odot$ multiplies entry by entry.)
#
# <details><summary>Hint: My result changes every time I run the check</summary>
#
# The noise is given. Nothing that you write in this notebook draws random numbers of its own.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "reparameterize", "locked": false, "schema_version": 3, "solution": true}
def reparameterize(
    mu: Float[tf.Tensor, "*batch latent"],
    sigma: Float[tf.Tensor, "*batch latent"],
    eps: Float[tf.Tensor, "*batch latent"],
) -> Float[tf.Tensor, "*batch latent"]:
    """A sample with mean `mu` and standard deviation `sigma`, made from the standard normal noise
    `eps`.
    """
    # BEGIN SOLUTION
    return mu + sigma * eps
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_reparameterize", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("reparameterize")

# %% [markdown]
# Does a gradient really flow through a sample? We know that $\mathbb{E}[z^2] = \mu^2 + \sigma^2$, so at $\mu = 1.5$ and
# $\sigma = 0.5$ its derivatives are **3** and **1**. The tape knows no such formula. It sees only samples.

# %%
tf.random.set_seed(SEED)
white_noise = tf.random.normal((20_000, 1))

if ready("reparameterize"):
    centre, spread = tf.Variable([1.5]), tf.Variable([0.5])
    with tf.GradientTape() as example_tape:
        shifted_noise = reparameterize(
            centre + 0 * white_noise, spread + 0 * white_noise, white_noise
        )
        mean_square = tf.reduce_mean(tf.square(shifted_noise))
    slopes = example_tape.gradient(mean_square, [centre, spread], unconnected_gradients="zero")
    print(f"d/d mu = {slopes[0][0]:.2f}, d/d sigma = {slopes[1][0]:.2f}")
    vrnn_plots.histograms(
        {"eps": white_noise, "z": shifted_noise},
        "The noise is a bell around 0. The samples are a narrower bell at 1.5.",
    )

# %% [markdown]
# ### Exercise: `gaussian_kl`
#
# **4 points** · medium · about 15 minutes
#
# The Kullback-Leibler divergence $\mathrm{KL}(q \,\|\, p) = \mathbb{E}_{z \sim q}[\log q(z) - \log p(z)]$ says how many
# nats you waste by expecting $p$ when samples come from $q$. It is zero when the two agree, positive otherwise, and
# **not symmetric**. Between Gaussians it needs no sampling:
#
# $$\mathrm{KL}(q \,\|\, p) = \sum_i \left[ \log\frac{\sigma_{p,i}}{\sigma_{q,i}}
# + \frac{\sigma_{q,i}^2 + (\mu_{q,i} - \mu_{p,i})^2}{2\sigma_{p,i}^2} - \frac12 \right].$$
#
# Many tutorials print a shorter formula, which holds only for $p = \mathcal{N}(0, I)$. Our prior is learned.
#
# <details><summary>Hint: The shape is wrong</summary>
#
# One number comes out for each distribution. Only the last axis is summed, whatever comes before it.
#
# </details>
#
# <details><summary>Hint: The values are wrong</summary>
#
# Try it by hand with the same distribution twice, which must give 0. Then check each square and each subscript.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "gaussian_kl", "locked": false, "schema_version": 3, "solution": true}
def gaussian_kl(
    mu_q: Float[tf.Tensor, "*batch latent"],
    sigma_q: Float[tf.Tensor, "*batch latent"],
    mu_p: Float[tf.Tensor, "*batch latent"],
    sigma_p: Float[tf.Tensor, "*batch latent"],
) -> Float[tf.Tensor, "*batch"]:
    """KL(q ‖ p) between two diagonal Gaussians, in nats, summed over the last axis."""
    # BEGIN SOLUTION
    log_ratio = tf.math.log(sigma_p / sigma_q)
    mismatch = (tf.square(sigma_q) + tf.square(mu_q - mu_p)) / (2 * tf.square(sigma_p))
    return tf.reduce_sum(log_ratio + mismatch - 0.5, axis=-1)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_gaussian_kl", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("gaussian_kl")

# %% [markdown]
# ### Exercise: `gaussian_nll`
#
# **3 points** · easy · about 10 minutes
#
# The reconstruction term for the real channels is the negative log-likelihood (NLL) of a Gaussian:
#
# $$-\log p(x) = \sum_i \left[ \frac12 \left(\frac{x_i - \mu_i}{\sigma_i}\right)^2 + \log \sigma_i
# + \frac12 \log 2\pi \right].$$
#
# It is a squared error in which the model states its own error bars, and pays $\log \sigma$ for wide ones. Keep the
# constant: it changes no gradient, but without it your figures could not be compared with anybody's. A density can
# exceed 1, so this loss can be negative.
#
# <details><summary>Hint: I am off by the same amount for every channel</summary>
#
# About 0.919? Look at the last term.
#
# </details>
#
# <details><summary>Hint: A complaint about float64 or "double"</summary>
#
# Wrapping a NumPy number in a `tf` function makes a float64 tensor. `math.log` and `math.pi` give plain Python
# numbers, which mix with float32.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "gaussian_nll", "locked": false, "schema_version": 3, "solution": true}
def gaussian_nll(
    x: Float[tf.Tensor, "*batch real"],
    mu: Float[tf.Tensor, "*batch real"],
    sigma: Float[tf.Tensor, "*batch real"],
) -> Float[tf.Tensor, "*batch"]:
    """-log N(x; mu, sigma²) with its constant, summed over the last axis."""
    # BEGIN SOLUTION
    error = (x - mu) / sigma
    # Concept: each channel's negative log-likelihood
    nats = 0.5 * tf.square(error) + tf.math.log(sigma) + 0.5 * math.log(2 * math.pi)
    return tf.reduce_sum(nats, axis=-1)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_gaussian_nll", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("gaussian_nll")

# %% [markdown]
# Three of your functions can now test one another. The KL is defined as an average over samples, so a Monte Carlo
# estimate built from `reparameterize` and `gaussian_nll` must settle on your closed form: **0.443** for $q =
# \mathcal{N}(0, 1)$ and $p = \mathcal{N}(1, 2^2)$. The other direction gives 1.307. Notice how noisy the estimate is
# with a few samples, which is why we train with the closed form.

# %%
if ready("reparameterize", "gaussian_kl", "gaussian_nll"):
    ones = tf.ones_like(white_noise)
    narrow, wide = (0 * ones, ones), (ones, 2 * ones)
    from_narrow = reparameterize(*narrow, white_noise)
    log_ratios = gaussian_nll(from_narrow, *wide) - gaussian_nll(from_narrow, *narrow)
    sample_counts = np.arange(1, len(ones) + 1)
    vrnn_plots.lines(
        sample_counts,
        {
            "Monte Carlo estimate": np.cumsum(log_ratios) / sample_counts,
            "KL(q ‖ p)": gaussian_kl(*narrow, *wide),
            "KL(p ‖ q)": gaussian_kl(*wide, *narrow),
        },
        ("samples", "nats"),
        "The running estimate wanders, then settles on KL(q ‖ p) at 0.44, "
        "far below KL(p ‖ q) at 1.31.",
        xscale="log",
    )

# %% [markdown]
# ### Exercise: `bernoulli_nll`
#
# **4 points** · medium · about 15 minutes
#
# For a channel that is $s = +1$ or $s = -1$, the decoder gives a **logit** $\ell$, which can be any number. With
# $\mathrm{sigmoid}(a) = 1 / (1 + e^{-a})$,
#
# $$P(s = +1) = \mathrm{sigmoid}(\ell), \qquad P(s = -1) = 1 - \mathrm{sigmoid}(\ell) = \mathrm{sigmoid}(-\ell).$$
#
# Return $-\sum_i \log P(s_i)$. The catch is arithmetic. In float32, a sigmoid rounds to exactly 0 or 1 long before its
# logit reaches ±100, and $\log 0$ ends a training run. Your answer must be **exact for logits up to ±100**, and
# keep its gradient there, so simplify on paper first.
#
# <details><summary>Hint: I get inf or NaN</summary>
#
# Never form the probability. Write out the logarithm of the sigmoid: you have met the function that appears, and
# TensorFlow's version of it does not overflow.
#
# </details>
#
# <details><summary>Hint: Only the large logits are wrong</summary>
#
# Adding 1e-8 or clipping hides the problem, and removes the gradient just where the model is most wrong.
#
# </details>
#
# <details><summary>Hint: Only the targets of −1 are wrong</summary>
#
# Library cross-entropies expect targets of 0 and 1.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "bernoulli_nll", "locked": false, "schema_version": 3, "solution": true}
def bernoulli_nll(
    signs: Float[tf.Tensor, "*batch signs"], logits: Float[tf.Tensor, "*batch signs"]
) -> Float[tf.Tensor, "*batch"]:
    """-log P(signs) for targets of ±1, summed over the last axis.

    With no channels at all, that sum is 0.
    """
    # BEGIN SOLUTION
    agreement = signs * logits
    # Concept: each sign's negative log-likelihood
    nats = tf.nn.softplus(-agreement)
    return tf.reduce_sum(nats, axis=-1)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_bernoulli_nll", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("bernoulli_nll")

# %%
if ready("bernoulli_nll"):
    vrnn_plots.lines(
        ramp,
        {f"target {sign:+}": bernoulli_nll(sign * tf.ones_like(ramp), ramp) for sign in (1, -1)},
        ("logit", "loss (nats)"),
        "Two mirrored curves that cross at 0.69. "
        "Each nears zero on its correct side and rises straight on the other.",
    )

# %% [markdown]
# ## 4. The cell
#
# One step of the VRNN is four operations on the same four things. Circles are random, and diamonds are computed.

# %%
vrnn_plots.cell_diagram()

# %% [markdown]
# No network reads $x_t$ or $z_t$ raw. Each first goes through one ReLU layer, giving the **features** $\varphi_x(x_t)$
# and $\varphi_z(z_t)$, which the paper found crucial. Square brackets join vectors along the last axis, **in the order
# written**.
#
# | Operation | Reads | Through | Gives |
# | --- | --- | --- | --- |
# | Prior | $h_{t-1}$ | One ReLU layer, then a head | $\mu, \sigma$ of $z_t$ |
# | Encoder | $[\varphi_x(x_t), h_{t-1}]$ | One ReLU layer, then a head | $\mu, \sigma$ of $z_t$ |
# | Decoder | $[\varphi_z(z_t), h_{t-1}]$ | One ReLU layer, a head, a sign layer | $\mu, \sigma$, logits of $x_t$ |
# | Recurrence | $[\varphi_x(x_t), \varphi_z(z_t)]$ and the state | An LSTM | The next state |
#
# The feature extractors are the worked example. A *head* is `gaussian_head` with its layers and floor filled in, so
# `head(hidden)` gives `(mu, sigma)`.


# %%
def features(
    value: Float[tf.Tensor, "batch width"], layer: Layer
) -> Float[tf.Tensor, "batch hidden"]:
    """A worked example: phi_x and phi_z are both this. A layer is linear unless you give it an
    activation.
    """
    return layer(value, tf.nn.relu)


print(
    "Joined along the last axis:", tf.concat([tf.ones((1, 2)), tf.zeros((1, 3))], axis=-1).numpy()
)

# %% [markdown]
# ### Exercise: `prior`
#
# **2 points** · easy · about 5 minutes
#
# A plain variational autoencoder expects $z \sim \mathcal{N}(0, I)$ whatever came before. But in the middle of a vowel,
# the past says a great deal about the next 10 ms. The VRNN's main idea is a prior that listens to the past:
#
# $$\mu_p, \sigma_p = \text{head}\big(\mathrm{relu}(\mathrm{hidden\_layer}(h_{t-1}))\big).$$
#
# <details><summary>Hint: The shapes are right and the values wrong</summary>
#
# `hidden_layer` does not apply an activation unless you ask for one.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "prior", "locked": false, "schema_version": 3, "solution": true}
def prior(
    h: Float[tf.Tensor, "batch state"], hidden_layer: Layer, head: Head
) -> tuple[Float[tf.Tensor, "batch latent"], Float[tf.Tensor, "batch latent"]]:
    """(mu, sigma) of z before the frame is seen."""
    # BEGIN SOLUTION
    # Concept: the hidden layer's output
    hidden = hidden_layer(h, tf.nn.relu)
    mu, sigma = head(hidden)
    return mu, sigma
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_prior", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("prior")

# %% [markdown]
# ### Exercise: `encoder`
#
# **2 points** · easy · about 5 minutes
#
# The encoder answers the same question with the frame in hand. Whatever it learns that the prior could not have
# guessed is what the KL charges for.
#
# $$\mu_q, \sigma_q = \text{head}\big(\mathrm{relu}(\mathrm{hidden\_layer}([\varphi_x(x_t), h_{t-1}]))\big).$$
#
# <details><summary>Hint: The shapes are right and the values wrong</summary>
#
# Either order of joining could be trained, but saved weights fit only one. Use the equation's.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "encoder", "locked": false, "schema_version": 3, "solution": true}
def encoder(
    x_features: Float[tf.Tensor, "batch hidden"],
    h: Float[tf.Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
) -> tuple[Float[tf.Tensor, "batch latent"], Float[tf.Tensor, "batch latent"]]:
    """(mu, sigma) of z once the frame is seen."""
    # BEGIN SOLUTION
    joined = tf.concat([x_features, h], axis=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, tf.nn.relu)
    return head(hidden)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_encoder", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("encoder")

# %% [markdown]
# ### Exercise: `decoder`
#
# **3 points** · easy · about 10 minutes
#
# The decoder turns $z_t$ into a distribution over frames. One hidden layer $k$ feeds both kinds of channel:
#
# $$k = \mathrm{relu}(\mathrm{hidden\_layer}([\varphi_z(z_t), h_{t-1}])), \qquad
# \mu_x, \sigma_x = \text{head}(k), \qquad \ell = \mathrm{sign\_layer}(k).$$
#
# Given $z_t$, the channels are independent. But one coordinate of $z_t$ can move all 80 means at once, and that is how
# they come to vary together. When there are no signs, `sign_layer` gives an empty `[batch, 0]` tensor, so you need no
# special case.
#
# <details><summary>Hint: The logits are wrong</summary>
#
# `bernoulli_nll` wants them raw: any number, positive or negative.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "decoder", "locked": false, "schema_version": 3, "solution": true}
def decoder(
    z_features: Float[tf.Tensor, "batch hidden"],
    h: Float[tf.Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
    sign_layer: Layer,
) -> tuple[
    Float[tf.Tensor, "batch real"], Float[tf.Tensor, "batch real"], Float[tf.Tensor, "batch signs"]
]:
    """(mu, sigma, logits) of the frame."""
    # BEGIN SOLUTION
    joined = tf.concat([z_features, h], axis=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, tf.nn.relu)
    mu, sigma = head(hidden)
    logits = sign_layer(hidden)
    return mu, sigma, logits
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_decoder", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("decoder")

# %% [markdown]
# Here are the three networks with small random weights, everything of width 1. As the frame changes, the prior cannot
# move. The encoder moves, and the decoder follows it.

# %%
if ready("dense", "gaussian_head", "prior", "encoder", "decoder"):
    toy_rng = np.random.default_rng(3)

    def toy_layer(inputs: int, outputs: int) -> Layer:
        weight = toy_rng.normal(0, inputs**-0.5, (inputs, outputs))
        return as_layer(tf.constant(weight, tf.float32), tf.zeros(outputs))

    def toy_head() -> Head:  # `partial` fills in some of a function's arguments.
        return partial(
            gaussian_head, mu_layer=toy_layer(8, 1), sigma_layer=toy_layer(8, 1), floor=SIGMA_FLOOR
        )

    fixed_h = tf.ones_like(ramp)
    toy_posterior = encoder(ramp, fixed_h, toy_layer(2, 8), toy_head())
    vrnn_plots.bands(
        ramp,
        {
            "prior, for z": prior(fixed_h, toy_layer(1, 8), toy_head()),
            "encoder, for z": toy_posterior,
            "decoder, for x": decoder(
                toy_posterior[0], fixed_h, toy_layer(2, 8), toy_head(), toy_layer(8, 1)
            )[:2],
        },
        ("the frame's feature", "mean ± deviation"),
        "The prior's band is level. The encoder's and the decoder's bend as the frame changes.",
    )

# %% [markdown]
# ### Exercise: `recurrence`
#
# **5 points** · medium · about 15 minutes
#
# The LSTM's state is a pair `(h, c)`, **always in that order**. The memory $c$ is private, and changes only by being
# scaled and added to, so gradients survive many steps. The output $h$ is the part that the other networks read.
#
# One linear layer computes four blocks of equal width, side by side: the input gate $i$, the forget gate $f$, the
# candidate $g$ and the output gate $o$.
#
# $$[i, f, g, o] = \mathrm{gate\_layer}([\varphi_x(x_t), \varphi_z(z_t), h_{t-1}])$$
#
# $$c_t = \mathrm{sigmoid}(f) \odot c_{t-1} + \mathrm{sigmoid}(i) \odot \tanh(g), \qquad
# h_t = \mathrm{sigmoid}(o) \odot \tanh(c_t)$$
#
# <details><summary>Hint: How do I get the four blocks?</summary>
#
# See `tf.split`. Its default axis is the first, which is not the one that you want.
#
# </details>
#
# <details><summary>Hint: The shapes are right and the values wrong</summary>
#
# `h` and `c` have the same shape, so nothing complains when they trade places. Check where you unpack the state and
# where you return it.
#
# </details>

# %%
State = tuple[tf.Tensor, tf.Tensor]  # (h, c), each [batch, state]


# %% nbgrader={"grade": false, "grade_id": "recurrence", "locked": false, "schema_version": 3, "solution": true}
def recurrence(
    x_features: Float[tf.Tensor, "batch hidden"],
    z_features: Float[tf.Tensor, "batch hidden"],
    state: State,
    gate_layer: Layer,
) -> State:
    """The next (h, c). `gate_layer` gives [batch, 4 * state]. The two features need not be equally
    wide.
    """
    # BEGIN SOLUTION
    h, c = state
    gates = gate_layer(tf.concat([x_features, z_features, h], axis=-1))
    i, f, g, o = tf.split(gates, 4, axis=-1)
    # Concept: the new memory
    new_c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
    # Concept: the new hidden state
    new_h = tf.sigmoid(o) * tf.tanh(new_c)
    return new_h, new_c
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_recurrence", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("recurrence")

# %% [markdown]
# Put a 1 in the memory, feed in nothing, and the forget gate alone decides how long it lasts.

# %%
if ready("dense", "recurrence"):
    memories = {}
    for forget_bias in (0.0, 2.0, 4.0):
        only_forget = as_layer(tf.zeros((3, 4)), tf.constant([0.0, forget_bias, 0.0, 0.0]))
        toy_states = [(tf.zeros((1, 1)), tf.ones((1, 1)))]
        for _ in range(30):
            toy_states.append(
                recurrence(tf.zeros((1, 1)), tf.zeros((1, 1)), toy_states[-1], only_forget)
            )
        memories[f"f = {forget_bias:g}"] = [toy_state[1] for toy_state in toy_states]
    vrnn_plots.lines(
        range(31),
        memories,
        ("step", "memory c"),
        "The memory halves each step at f = 0, and fades slowly at f = 4.",
    )

# %% [markdown]
# ### Putting weights into the parts
#
# This is provided, and worth two minutes of reading. `new_weights` makes the dictionary, and `build_cell` fills it into
# your functions, so that `cell.prior(h)` is your `prior` with its layers in place. The same code builds the two rivals
# of part 8 by leaving layers out.

# %%
Weights = dict[str, tf.Variable]


class Cell(NamedTuple):
    phi_x: Callable[[tf.Tensor], tf.Tensor]  # (x) gives x_features
    phi_z: Callable[[tf.Tensor], tf.Tensor]  # (z) gives z_features
    prior: Callable[..., Gaussian]  # (h) gives (mu, sigma)
    encoder: Callable[..., Gaussian]  # (x_features, h) gives (mu, sigma)
    reparameterize: Callable[..., tf.Tensor]  # (mu, sigma, eps) gives a sample
    decoder: Callable[..., tuple[tf.Tensor, ...]]  # (z_features, h) gives (mu, sigma, logits)
    recurrence: Callable[..., State]  # (x_features, z_features, state) gives the next state


class Step(NamedTuple):
    """All that the loss needs from one step. After `unroll`, each field also has a time axis."""

    prior_mu: tf.Tensor  # [batch, latent]
    prior_sigma: tf.Tensor
    posterior_mu: tf.Tensor  # [batch, latent], from the encoder
    posterior_sigma: tf.Tensor
    z: tf.Tensor  # [batch, latent]
    mu: tf.Tensor  # [batch, real], from the decoder
    sigma: tf.Tensor
    logits: tf.Tensor  # [batch, signs]


def layer_shapes(
    kind: str, real: int, signs: int, state: int, hidden: int, latent: int
) -> dict[str, tuple[int, int]]:
    """(inputs, outputs) of every layer of a "VRNN", a "VRNN-I" (no learned prior) or an "RNN" (no z
    at all).
    """
    z_features = 0 if kind == "RNN" else hidden
    shapes = {"phi_x": (real + signs, hidden), "gates": (hidden + z_features + state, 4 * state)}
    networks = {"decoder": (z_features + state, real)}
    if kind != "RNN":
        shapes["phi_z"] = (latent, hidden)
        networks["encoder"] = (hidden + state, latent)
    if kind == "VRNN":
        networks["prior"] = (state, latent)
    for name, (inputs, outputs) in networks.items():
        shapes[f"{name}_hidden"] = (inputs, hidden)
        shapes[f"{name}_mu"] = shapes[f"{name}_sigma"] = (hidden, outputs)
    if signs:
        shapes["decoder_signs"] = (hidden, signs)
    return shapes


def new_weights(shapes: dict[str, tuple[int, int]], seed: int) -> Weights:
    rng = np.random.default_rng(seed)
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        # Heads start small, so that no first guess is both confident and wrong.
        deviation = (0.1 if name.endswith(("_mu", "_sigma")) else 1.0) / math.sqrt(inputs)
        weights[f"{name}_weight"] = tf.Variable(
            rng.normal(0, deviation, (inputs, outputs)), dtype=tf.float32
        )
        weights[f"{name}_bias"] = tf.Variable(tf.zeros(outputs))
    return weights


def latent_size(weights: Weights) -> int:
    return weights["phi_z_weight"].shape[0] if "phi_z_weight" in weights else 0


def blank_state(weights: Weights, frames: Float[tf.Tensor, "batch time channels"]) -> State:
    """The state before the first of these frames: all zeros."""
    zeros = tf.zeros((tf.shape(frames)[0], weights["gates_bias"].shape[0] // 4))
    return zeros, zeros


def build_cell(weights: Weights) -> Cell:
    def layer(name: str) -> Layer:
        if f"{name}_weight" not in weights:
            # An empty slice: on some CPUs, a traced matrix product with no columns crashes
            # TensorFlow.
            return lambda x, activation=None: x[:, :0]
        return as_layer(weights[f"{name}_weight"], weights[f"{name}_bias"])

    def standard_normal(*inputs: tf.Tensor) -> Gaussian:
        shape = (tf.shape(inputs[0])[0], latent_size(weights))
        return tf.zeros(shape), tf.ones(shape)

    def network(function: Callable[..., Any], name: str, *more_layers: Layer) -> Callable[..., Any]:
        def head(hidden: tf.Tensor) -> Gaussian:
            return gaussian_head(hidden, layer(f"{name}_mu"), layer(f"{name}_sigma"), SIGMA_FLOOR)

        if f"{name}_hidden_weight" not in weights:
            return standard_normal
        return lambda *inputs: function(*inputs, layer(f"{name}_hidden"), head, *more_layers)

    def next_state(x_features: tf.Tensor, z_features: tf.Tensor, state: State) -> State:
        h, c = recurrence(x_features, z_features, state, layer("gates"))
        return h, c

    return Cell(
        phi_x=lambda x: features(x, layer("phi_x")),
        phi_z=lambda z: features(z, layer("phi_z")),
        prior=network(prior, "prior"),
        encoder=network(encoder, "encoder"),
        reparameterize=reparameterize,
        decoder=network(decoder, "decoder", layer("decoder_signs")),
        recurrence=next_state,
    )


# %% [markdown]
# ### Exercise: `vrnn_step`
#
# **6 points** · medium · about 20 minutes
#
# Now wire up the diagram, for a frame that we **have** and want to explain. The comments in `Cell` say how to call each
# part; pass the arguments by position. Two rules make the loss a bound on the likelihood:
#
# - $z_t$ is sampled from the **encoder's** distribution. That one sample goes to both the decoder and the recurrence.
# - The prior, the encoder and the decoder all read $h_{t-1}$, the `h` from **before** this frame. The new state has
#   seen $x_t$, and a prediction that has seen its answer proves nothing.
#
# <details><summary>Hint: The prior or the decoder is wrong, and the rest is right</summary>
#
# Which state did it read, and which half of it?
#
# </details>
#
# <details><summary>Hint: How do I return the result?</summary>
#
# `Step` is a named tuple, so it takes its eight fields by name or in order. You return two things: it, and the state.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "vrnn_step", "locked": false, "schema_version": 3, "solution": true}
def vrnn_step(
    x: Float[tf.Tensor, "batch channels"],
    state: State,
    eps: Float[tf.Tensor, "batch latent"],
    cell: Cell,
) -> tuple[Step, State]:
    """Explain the frame `x`, with `eps` as the noise for z.

    Returns this step's `Step` and the next state.
    """
    # BEGIN SOLUTION
    h, _ = state
    x_features = cell.phi_x(x)
    posterior_mu, posterior_sigma = cell.encoder(x_features, h)
    # Concept: the sample from the posterior
    z = cell.reparameterize(posterior_mu, posterior_sigma, eps)
    z_features = cell.phi_z(z)
    next_state = cell.recurrence(x_features, z_features, state)
    prior_mu, prior_sigma = cell.prior(h)
    mu, sigma, logits = cell.decoder(z_features, h)
    step = Step(prior_mu, prior_sigma, posterior_mu, posterior_sigma, z, mu, sigma, logits)
    return step, next_state
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_vrnn_step", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("vrnn_step")

# %% [markdown]
# Gradients reveal the wiring. A square is filled where an output depends on an input. The prior's row must have **one**
# filled square, under `h`, and only the next state may depend on `c`.

# %%
CELL = (
    "dense",
    "gaussian_head",
    "reparameterize",
    "prior",
    "encoder",
    "decoder",
    "recurrence",
    "vrnn_step",
)

if ready(*CELL):
    toy_cell = build_cell(
        new_weights(layer_shapes("VRNN", real=2, signs=1, state=3, hidden=16, latent=3), SEED)
    )
    causes = {name: tf.Variable(tf.random.normal((4, 3))) for name in ("x", "h", "c", "eps")}
    with tf.GradientTape(persistent=True) as example_tape:
        toy_step, toy_state = vrnn_step(
            causes["x"], (causes["h"], causes["c"]), causes["eps"], toy_cell
        )
    effects = {
        "prior": toy_step[0],
        "encoder": toy_step[2],
        "z": toy_step[4],
        "decoder": toy_step[5],
    }
    effects |= {"next h": toy_state[0], "next c": toy_state[1]}
    vrnn_plots.wiring(
        {name: example_tape.gradient(effect, causes) for name, effect in effects.items()}
    )

# %% [markdown]
# ## 5. Whole sequences
#
# A step is some fifty small operations, and Python is slow at handing them out one by one. `tf.function` runs your
# Python once on placeholders, records a **graph** (this is *tracing*), and from then on runs the graph. A Python loop
# would be copied into the graph once per step, and traced again for every new length. A loop over `tf.range` becomes a
# single loop *inside* the graph. Three things change in such a loop, and the worked example shows them all.


# %%
def fading_echo(values: Float[tf.Tensor, "batch time"]) -> Float[tf.Tensor, "batch time"]:
    """A worked example: each output is the input plus half of the output before it."""
    # 1. Known when the graph runs. While tracing, values.shape[1] is None.
    time = tf.shape(values)[1]
    echo = tf.zeros_like(values[:, 0])
    # 2. The graph's list: a Python list cannot grow in its loop.
    echoes = tf.TensorArray(tf.float32, size=time)
    for t in tf.range(time):
        echo = values[:, t] + 0.5 * echo
        echoes = echoes.write(t, echo)  # 3. `write` returns the updated array, which you must keep.
    return tf.transpose(echoes.stack())  # `stack` puts time first.


traced_echo = tf.function(fading_echo, input_signature=[tf.TensorSpec((None, None))])
print(traced_echo([[8.0, 0.0, 0.0]]).numpy(), traced_echo([[8.0, 0.0, 0.0, 1.0, 0.0]]).numpy())
print("Times traced:", traced_echo.experimental_get_tracing_count())

# %% [markdown]
# ### Exercise: `unroll`
#
# **6 points** · hard · about 25 minutes
#
# Run a step function along a batch of sequences, handing each step's state to the next:
#
# ```
#             frames[:, 0]      frames[:, 1]      frames[:, 2]
#              eps[:, 0]         eps[:, 1]         eps[:, 2]
#                  ↓                 ↓                 ↓
#     state ──▶  step  ───────▶    step  ───────▶    step  ──▶ last state
#                  ↓                 ↓                 ↓
#                Step              Step              Step  ──▶ stacked along time
# ```
#
# The check traces your function **once, with the batch size and the length unknown**, and runs that graph on several
# sizes. Do not add `@tf.function` yourself. Padding needs no care here: it comes after the real frames, so it cannot
# affect them, and the loss will ignore it.
#
# <details><summary>Hint: 'NoneType' object cannot be interpreted as an integer</summary>
#
# You asked for a size while tracing. See point 1 of the worked example.
#
# </details>
#
# <details><summary>Hint: A tensor "is out of scope" or "cannot be accessed from here"</summary>
#
# A tensor made inside the graph's loop can leave it only in a variable that existed before the loop. See point 2.
#
# </details>
#
# <details><summary>Hint: There are eight fields. Do I need eight arrays?</summary>
#
# Yes, but not eight names. A `Step` is a tuple, and a list of fixed length is a fine loop variable as long as you
# assign it anew in each round. `Step(*fields)` makes a `Step` from a list.
#
# </details>
#
# <details><summary>Hint: The shapes are wrong</summary>
#
# With three axes, `tf.transpose` needs to be told their new order. By default it reverses them all.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "unroll", "locked": false, "schema_version": 3, "solution": true}
def unroll(
    step: Callable[[tf.Tensor, State, tf.Tensor], tuple[Step, State]],
    frames: Float[tf.Tensor, "batch time channels"],
    state: State,
    eps: Float[tf.Tensor, "batch time latent"],
) -> tuple[Step, State]:
    """Call `step(x, state, eps)` at each time, with that time's frame and noise.

    Returns one `Step` whose fields are [batch, time, ...], and the state after the last frame.
    """
    # BEGIN SOLUTION
    time = tf.shape(frames)[1]
    arrays = [tf.TensorArray(tf.float32, size=time) for _ in Step._fields]
    for t in tf.range(time):
        fields, state = step(frames[:, t], state, eps[:, t])
        arrays = [array.write(t, field) for array, field in zip(arrays, fields, strict=True)]
    return Step(*[tf.transpose(array.stack(), [1, 0, 2]) for array in arrays]), state
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_unroll", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("unroll")

# %% [markdown]
# ### Exercise: `vrnn_loss`
#
# **6 points** · hard · about 25 minutes
#
# Sequences differ in length, so a batch is padded at the end. Step $t$ of sequence $b$ (counting from 0) is **valid**
# if $t < \text{lengths}[b]$. With $N$ valid steps in the whole batch,
#
# $$\text{kl} = \frac1N \sum_{\text{valid } b, t} \mathrm{KL}(\text{posterior}_{b,t} \,\|\, \text{prior}_{b,t}),$$
#
# $$\text{reconstruction} = \frac1N \sum_{\text{valid } b, t}
# \big[\text{Gaussian NLL of the real channels of } x_{b,t} + \text{Bernoulli NLL of its signs}\big],$$
#
# $$\text{loss} = \text{reconstruction} + \mathrm{kl\_weight} \cdot \text{kl}.$$
#
# Every valid step counts the same, so a long sequence counts for more than a short one. With `kl_weight` at 1, the loss
# is the negative bound per frame; part 8 finds a use for other weights.
#
# If you have trained a language model, your fingers will want to shift the targets by one. Don't. Step $t$ reconstructs
# **the frame that it was given**. That is fair, because the frame reaches the decoder only through $z_t$, at the price
# of the KL.
#
# <details><summary>Hint: Where do the real channels end?</summary>
#
# The decoder's outputs have exactly the widths that you need. Beware of slicing with a negative count, since the number
# of signs can be 0.
#
# </details>
#
# <details><summary>Hint: How do I ignore the padding?</summary>
#
# See `tf.sequence_mask`. Tell it the length of the time axis, which can exceed the longest sequence.
#
# </details>
#
# <details><summary>Hint: It runs eagerly, but not in a graph</summary>
#
# Training traces this function. Ask for the batch size or the length as `unroll` does. Widths are always known.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "vrnn_loss", "locked": false, "schema_version": 3, "solution": true}
def vrnn_loss(
    frames: Float[tf.Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[tf.Tensor, " batch"],
    kl_weight: float | tf.Tensor,
    gaussian_kl: Callable[..., tf.Tensor],
    gaussian_nll: Callable[..., tf.Tensor],
    bernoulli_nll: Callable[..., tf.Tensor],
) -> tuple[Float[tf.Tensor, ""], Float[tf.Tensor, ""], Float[tf.Tensor, ""]]:
    """(loss, kl, reconstruction), in nats per valid step. The `kl` that you return is not weighted.

    `steps` comes from `unroll`, and the last three arguments are called like your functions of the
    same names. A frame holds its real channels first, then its signs. Padding holds finite numbers
    that mean nothing. A length may be 0, but not all of them. Training traces this function, so use
    `tf` operations only.
    """
    # BEGIN SOLUTION
    real = steps.mu.shape[-1]
    # Concept: each frame's KL
    kls = gaussian_kl(steps.posterior_mu, steps.posterior_sigma, steps.prior_mu, steps.prior_sigma)
    nlls = gaussian_nll(frames[..., :real], steps.mu, steps.sigma)
    nlls += bernoulli_nll(frames[..., real:], steps.logits)
    # Concept: which frames are real
    valid = tf.sequence_mask(lengths, tf.shape(frames)[1], dtype=tf.float32)
    share = valid / tf.reduce_sum(valid)
    kl, reconstruction = tf.reduce_sum(share * kls), tf.reduce_sum(share * nlls)
    return reconstruction + kl_weight * kl, kl, reconstruction
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_vrnn_loss", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("vrnn_loss")

# %% [markdown]
# ### Exercise: `run_model`
#
# **3 points** · medium · about 10 minutes
#
# Join **your own** parts into the whole model, from weights and frames to the loss. This is the one exercise whose
# check uses your earlier answers, so call them by name.
#
# ```
# weights ── build_cell ──▶ vrnn_step ──▶ unroll, from blank_state ──▶ vrnn_loss
# ```
#
# <details><summary>Hint: <code>vrnn_step</code> takes four arguments, and <code>unroll</code> passes three</summary>
#
# Fill in the fourth beforehand, as `as_layer` and `toy_head` did above.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "run_model", "locked": false, "schema_version": 3, "solution": true}
def run_model(
    weights: Weights,
    frames: Float[tf.Tensor, "batch time channels"],
    lengths: Int[tf.Tensor, " batch"],
    eps: Float[tf.Tensor, "batch time latent"],
    kl_weight: float | tf.Tensor,
) -> tuple[Float[tf.Tensor, ""], Float[tf.Tensor, ""], Float[tf.Tensor, ""], Step]:
    """(loss, kl, reconstruction, steps) for a batch that starts from `blank_state`.

    Training traces this function.
    """
    # BEGIN SOLUTION
    step = partial(vrnn_step, cell=build_cell(weights))
    state = blank_state(weights, frames)
    steps, _ = unroll(step, frames, state, eps)
    loss, kl, reconstruction = vrnn_loss(
        frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll
    )
    return loss, kl, reconstruction, steps
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_run_model", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("run_model")

# %% [markdown]
# A toy case, before any training: one sequence of 24 frames, with a sine and a cosine as its real channels and one
# sign. We can predict its loss. Small weights give $\mu \approx 0$, $\sigma \approx \mathrm{softplus}(0) \approx 0.7$
# and logits near 0. That makes about 2.1 nats for the two real channels, $\log 2 \approx 0.7$ for the sign, and hardly
# any KL: expect a loss of **about 2.9**. Padding the sequence with nonsense must not change it.

# %%
MODEL = (*CELL, "gaussian_kl", "gaussian_nll", "bernoulli_nll", "unroll", "vrnn_loss", "run_model")

angles = 2 * np.pi * (np.arange(24) + 0.5) / 12
toy_frames = np.stack([np.sin(angles), np.cos(angles), np.sign(np.sin(angles))], axis=-1).astype(
    np.float32
)
toy_shapes = layer_shapes("VRNN", real=2, signs=1, state=16, hidden=16, latent=2)

if ready(*MODEL):
    toy_weights, toy_eps = new_weights(toy_shapes, SEED), tf.random.normal((1, 30, 2))
    padded_toy = tf.constant(np.pad(toy_frames, [(0, 6), (0, 0)], constant_values=5.0)[None])
    for kept in (24, 30):
        *toy_terms, toy_steps = run_model(
            toy_weights, padded_toy[:, :kept], tf.constant([24]), toy_eps[:, :kept], 1.0
        )
        print(
            "{} frames of padding: loss {:.3f} = KL {:.3f} + reconstruction {:.3f}".format(
                kept - 24, *toy_terms
            )
        )
    vrnn_plots.bands(
        range(24),
        {"untrained decoder": (toy_steps.mu[0, :24, 0], toy_steps.sigma[0, :24, 0])},
        ("step", "first channel: mean ± deviation"),
        "The untrained decoder predicts a level, wide band, "
        "and the sine wave runs in and out of it.",
        dots={"data": toy_frames[:, 0]},
    )

# %% [markdown]
# ## 6. Training
#
# ### Exercise: `train_step`
#
# **4 points** · medium · about 15 minutes
#
# The Gaussian NLL divides by $\sigma^2$. When the model expects silence and hears a click, the gradient can be many
# times its usual size, and one such update can undo a minute of training. **Clipping** (Pascanu, Mikolov and Bengio,
# 2013) treats the gradients of *all* the variables as one long vector $g$, and shortens it if need be without turning
# it:
#
# $$g \leftarrow g \cdot \min\left(1, \frac{\mathrm{max\_norm}}{\lVert g \rVert}\right).$$
#
# The optimizer will be Adam (Kingma and Ba, 2015). Hand it a list of `(gradient, variable)` pairs with
# `optimizer.apply_gradients(pairs)`. The worked example of part 2 shows the tape.
#
# <details><summary>Hint: The gradients are None</summary>
#
# The tape knows only what was computed inside its block.
#
# </details>
#
# <details><summary>Hint: Right for small gradients, wrong for large ones</summary>
#
# TensorFlow has three functions named `tf.clip_by_...`, and only one keeps the direction of the whole. Read what it
# returns.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
def train_step(
    compute_loss: Callable[[], tuple[Float[tf.Tensor, ""], Any]],
    variables: list[tf.Variable],
    optimizer: Any,
    max_norm: float,
) -> tuple[Any, Float[tf.Tensor, ""]]:
    """Make one clipped update.

    Call `compute_loss()` once: it gives (loss, report), where `report` is for the curves. Returns
    that report untouched, and the length of the gradient before clipping. Training traces this
    function.
    """
    # BEGIN SOLUTION
    with tf.GradientTape() as tape:
        loss, report = compute_loss()
    gradients = tape.gradient(loss, variables)
    clipped, norm = tf.clip_by_global_norm(gradients, max_norm)
    optimizer.apply_gradients(list(zip(clipped, variables, strict=True)))
    return report, norm
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("train_step")

# %% [markdown]
# The loop around it is provided. It traces one graph for the whole update, and draws fresh noise each time. If you
# interrupt it, or restart the kernel, running the cell again goes on from there. A finished run is loaded.

# %%
History = dict[str, list[float]]


def batch_signature(weights: Weights) -> list[tf.TensorSpec]:
    """Frames, lengths and eps, of any batch size and length."""
    widths = weights["phi_x_weight"].shape[0], latent_size(weights)
    frames, eps = (tf.TensorSpec((None, None, width)) for width in widths)
    return [frames, tf.TensorSpec((None,), tf.int32), eps]


def draw_eps(weights: Weights, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((*frames.shape[:2], latent_size(weights)), dtype=np.float32)


def train(
    label: str,
    weights: Weights,
    batches: Iterator[vrnn_batches.Batch],
    updates: int,
    learning_rate: float = LEARNING_RATE,
    warm_up: float = 0.0,
    seed: int = SEED,
) -> History:
    """Change `weights` in place. The KL's weight rises from 0 to 1 over the first `warm_up` share
    of the updates.
    """
    variables = list(weights.values())
    optimizer = tf.keras.optimizers.Adam(
        tf.keras.optimizers.schedules.CosineDecay(learning_rate, updates, alpha=0.03)
    )
    optimizer.build(variables)

    def update(
        frames: tf.Tensor, lengths: tf.Tensor, eps: tf.Tensor, kl_weight: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        def compute_loss() -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
            loss, kl, reconstruction, steps = run_model(weights, frames, lengths, eps, kl_weight)
            shortest = tf.reduce_min(lengths)  # Up to here, nothing is padding.
            return loss, {
                "loss": loss,
                "KL": kl,
                "reconstruction": reconstruction,
                "mean |mu|": tf.reduce_mean(tf.abs(steps.mu[:, :shortest])),
                "mean sigma": tf.reduce_mean(steps.sigma[:, :shortest]),
            }

        report, norm = train_step(compute_loss, variables, optimizer, MAX_NORM)
        return {**report, "gradient norm": norm}

    rng, history = np.random.default_rng(seed), History()
    state = [*variables, *optimizer.variables, rng, history]
    updates_left = training.steps(label, updates, state, (train, locals()))
    traced = tf.function(update, input_signature=[*batch_signature(weights), tf.TensorSpec(())])
    with training.interruptible(), scalar_log(TENSORBOARD_FOLDER, label) as log:
        for since_resuming, done in enumerate(updates_left):
            # A run that goes on skips the batches that it has already seen.
            frames, lengths = next(itertools.islice(batches, 0 if since_resuming else done, None))
            kl_weight = min(1.0, done / (warm_up * updates)) if warm_up else 1.0
            tensors = traced(
                *map(tf.constant, (frames, lengths, draw_eps(weights, frames, rng), kl_weight))
            )
            report = {name: float(value) for name, value in tensors.items()}
            if not math.isfinite(report["loss"]):
                print(
                    f"\nThe loss is {report['loss']}. If all your checks pass, "
                    "lower the learning rate."
                )
                break
            log(done, report)
            for name, value in report.items():
                history.setdefault(name, []).append(value)
    return history


class Score(NamedTuple):
    """In nats per frame."""

    bound: float
    kl: float


def evaluate(weights: Weights, sequences: Sequence[np.ndarray]) -> Score:
    """The bound on whole sequences. The noise is always the same, so that two calls agree."""

    def loss_and_kl(frames: tf.Tensor, lengths: tf.Tensor, eps: tf.Tensor) -> tf.Tensor:
        return tf.stack(run_model(weights, frames, lengths, eps, 1.0)[:2])

    traced = tf.function(loss_and_kl).get_concrete_function(*batch_signature(weights))
    rng, totals = np.random.default_rng(0), np.zeros(2)
    for frames, lengths in vrnn_batches.in_order_of_length(sequences):
        totals += (
            traced(*map(tf.constant, (frames, lengths, draw_eps(weights, frames, rng)))).numpy()
            * lengths.sum()
        )
    loss, kl = totals / sum(map(len, sequences))
    return Score(-float(loss), float(kl))


def explain(weights: Weights, sequences: Sequence[np.ndarray], seed: int = SEED) -> Step:
    """Every step of the model on these sequences, for plotting."""
    frames, lengths = vrnn_batches.pad(sequences)
    eps = draw_eps(weights, frames, np.random.default_rng(seed))
    return run_model(weights, tf.constant(frames), tf.constant(lengths), tf.constant(eps), 1.0)[3]


models: dict[str, Weights] = {}


def trained(*names: str) -> bool:
    if missing := [name for name in names if name not in models]:
        print(f"First run the cell above that trains: {', '.join(missing)}.")
    return not missing


# %% [markdown]
# ### A tiny run that must overfit
#
# A model that cannot memorise one sequence has a bug, and this finds it in seconds. The loss should fall from about 2.9
# to **below −4**. It can never pass −7.37, which is what the floor on $\sigma$ allows for two channels. The KL should
# end near 0: with only one sequence in the world, $z$ has nothing to tell.

# %%
TRAINING = (*MODEL, "train_step")

if ready(*TRAINING):
    models["toy"] = new_weights(toy_shapes, SEED)
    toy_batches = itertools.repeat(vrnn_batches.pad([toy_frames] * 4))
    toy_history = train("toy", models["toy"], toy_batches, 50 if QUICK else 400, learning_rate=0.01)
    vrnn_plots.curves(
        {"toy": toy_history},
        "On the toy sequence, the loss and sigma fall steadily. The KL ends near 0.",
    )

# %% [markdown]
# ### Real speech
#
# Each update sees a batch of short excerpts, cut from the clips at random places. This takes about a minute.
#
# We quote the bound **per audio sample**, which is the bound per frame divided by 80; higher is better. A model that
# knew only the overall loudness would get about −1.42. Expect **about 0.63** on the dev set, with a KL of **about 17
# nats a frame**. The training loss will look worse than that: an excerpt starts with no past to go on, and excerpts
# catch less of the easy silence at the ends of a clip. Notice that the KL *rises*, as the model learns that $z$ is
# worth paying for.


# %%
def speech_shapes(kind: str) -> dict[str, tuple[int, int]]:
    """A rival has fewer layers than the VRNN, so its LSTM is widened to as many weights."""

    def count(kind: str, state: int) -> int:
        shapes = layer_shapes(kind, fsdd.FRAME, 0, state, HIDDEN, LATENT)
        return sum((inputs + 1) * outputs for inputs, outputs in shapes.values())

    state = next(
        width for width in itertools.count(STATE) if count(kind, width) >= count("VRNN", STATE)
    )
    return layer_shapes(kind, fsdd.FRAME, 0, state, HIDDEN, LATENT)


def train_on_speech(
    kind: str, clips: Sequence[fsdd.Clip], seed: int = SEED
) -> tuple[Weights, History]:
    weights = new_weights(speech_shapes(kind), seed)
    batches = vrnn_batches.speech_crops([clip.samples for clip in clips], BATCH, CROP, seed)
    return weights, train(kind, weights, batches, SPEECH_UPDATES, LEARNING_RATE, WARM_UP, seed)


def dev_figure(arrays: dict[str, np.ndarray], passes: Callable[..., bool]) -> float | None:
    """How saved weights are judged: by your own bound, once its checks pass."""
    if not passes(*MODEL):
        return None
    weights = {name: tf.Variable(array, dtype=tf.float32) for name, array in arrays.items()}
    return (
        evaluate(weights, [fsdd.to_frames(clip.samples) for clip in fsdd.load().dev]).bound
        / fsdd.FRAME
    )


histories: dict[str, History] = {}
scores: dict[str, Score] = {}

if ready(*TRAINING):
    models["VRNN"], histories["VRNN"] = train_on_speech("VRNN", speech.train)
    scores["VRNN"] = evaluate(models["VRNN"], dev_speech)
    print(
        f"Dev bound: {scores['VRNN'].bound / fsdd.FRAME:.3f} nats a sample. "
        f"KL: {scores['VRNN'].kl:.1f} nats a frame."
    )
    vrnn_plots.curves(
        {"VRNN": histories["VRNN"]},
        "On speech the loss, the reconstruction term and sigma fall, "
        "while the KL and the size of the means rise.",
    )
    save_weights(models["VRNN"])

# %% [markdown]
# ### The trained result
#
# **15 points**
#
# The cell above saved your weights. They are marked on the same bound, over the 300 test clips. Sizes are read from the
# file, so tune them as you like, but judge by the dev set. The frame size, the scaling of the data and the floor on
# $\sigma$ are fixed, because changing them would change what a nat means. The check below estimates your points from
# the dev clips. A worse run never replaces better weights.

# %% nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown]
# ## 7. Generation
#
# ### Exercise: `sample_step`
#
# **5 points** · medium · about 15 minutes
#
# To make something new, follow the three-line story of part 1. There is no frame to look at now, so **the encoder takes
# no part**. This is what the KL paid for: it kept the prior close to what the decoder was trained on.
#
# 1. Sample $z_t$ from the prior, with the noise `eps_z`.
# 2. Decode it. Sample the real channels from the decoder's Gaussian, with the noise `eps_x`. Each sign is +1 where
#    `uniform` is **below** its probability of being +1, and −1 elsewhere.
# 3. The frame is the real channels followed by the signs. Feed that frame and that $z_t$ to the recurrence.
#
# <details><summary>Hint: The signs are wrong</summary>
#
# `uniform` lies between 0 and 1, and a logit does not. `tf.where` chooses between two values.
#
# </details>
#
# <details><summary>Hint: The frame is right and the state is wrong</summary>
#
# The model must hear what it has really said, noise and signs included, and through the same features as in training.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "sample_step", "locked": false, "schema_version": 3, "solution": true}
def sample_step(
    state: State,
    eps_z: Float[tf.Tensor, "batch latent"],
    eps_x: Float[tf.Tensor, "batch real"],
    uniform: Float[tf.Tensor, "batch signs"],
    cell: Cell,
) -> tuple[
    Float[tf.Tensor, "batch channels"],
    Float[tf.Tensor, "batch real"],
    Float[tf.Tensor, "batch real"],
    State,
]:
    """Invent one frame. Returns (frame, the decoder's mu, the decoder's sigma, the next state)."""
    # BEGIN SOLUTION
    h, _ = state
    # Concept: the sample from the prior
    z = cell.reparameterize(*cell.prior(h), eps_z)
    z_features = cell.phi_z(z)
    mu, sigma, logits = cell.decoder(z_features, h)
    # Concept: the sampled signs
    signs = tf.where(uniform < tf.sigmoid(logits), 1.0, -1.0)
    frame = tf.concat([cell.reparameterize(mu, sigma, eps_x), signs], axis=-1)
    return frame, mu, sigma, cell.recurrence(cell.phi_x(frame), z_features, state)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_sample_step", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("sample_step")

# %% [markdown]
# ### Exercise: `generate`
#
# **5 points** · medium · about 15 minutes
#
# Generation can start from nothing, from one frame, or from the beginning of a real recording. All three are the same
# procedure. First **prime** the state: let the model observe the given frames, of which there may be none. Then let it
# imagine `num` more.
#
# ```
#              primer[:, 0]   primer[:, 1]
#                   ↓              ↓
#     state ──▶  observe ───▶  observe ───▶  imagine ───▶  imagine ───▶  imagine
#                                               ↓             ↓             ↓
#                                           frame, mu, sigma of each, stacked along time
# ```
#
# `observe` and `imagine` will be your `vrnn_step` and `sample_step`, with the cell and fresh noise filled in. This
# function is never traced, so Python's loops and lists are fine.
#
# <details><summary>Hint: Right without a primer, wrong with one</summary>
#
# Everything that the model knows of the primer is in the state. Follow that variable from the first line to the last.
#
# </details>
#
# <details><summary>Hint: The shapes are wrong</summary>
#
# `tf.stack` makes a new axis wherever you tell it to. The primer is not part of the result.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "generate", "locked": false, "schema_version": 3, "solution": true}
def generate(
    observe: Callable[[tf.Tensor, State], State],
    imagine: Callable[[State], tuple[tf.Tensor, tf.Tensor, tf.Tensor, State]],
    primer: Float[tf.Tensor, "batch given channels"],
    state: State,
    num: int,
) -> tuple[
    Float[tf.Tensor, "batch num channels"],
    Float[tf.Tensor, "batch num real"],
    Float[tf.Tensor, "batch num real"],
]:
    """(frames, mus, sigmas) of the `num` steps that follow the primer. `num` is at least 1.

    `observe(x, state)` gives the next state. `imagine(state)` gives (frame, mu, sigma, the next
    state).
    """
    # BEGIN SOLUTION
    for t in range(primer.shape[1]):
        state = observe(primer[:, t], state)
    frames, mus, sigmas = [], [], []
    for _ in range(num):
        frame, mu, sigma, state = imagine(state)
        frames.append(frame)
        mus.append(mu)
        sigmas.append(sigma)
    return tf.stack(frames, axis=1), tf.stack(mus, axis=1), tf.stack(sigmas, axis=1)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_generate", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("generate")

# %% [markdown]
# First the toy model, whose right answer we know. Primed on the first 1 or 7 frames of its sine wave, it should carry
# on from that point, along the dots. It is fed its own noisy output, so it may slip a little near the end.


# %%
def dream(
    weights: Weights,
    num: int,
    primer: np.ndarray | None = None,
    count: int = 1,
    noise: float = 1.0,
    seed: int = SEED,
) -> list[np.ndarray]:
    """Frames, mus and sigmas of `count` continuations of a [given, channels] primer. `noise` scales
    eps_x.
    """
    cell, rng = build_cell(weights), np.random.default_rng(seed)
    channels, real = weights["phi_x_weight"].shape[0], weights["decoder_mu_bias"].shape[0]

    def normal(width: int) -> tf.Tensor:
        return tf.constant(rng.standard_normal((count, width)), tf.float32)

    def observe(x: tf.Tensor, state: State) -> State:
        return vrnn_step(x, state, normal(latent_size(weights)), cell)[1]

    def imagine(state: State) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, State]:
        uniform = tf.constant(rng.random((count, channels - real)), tf.float32)
        return sample_step(state, normal(latent_size(weights)), noise * normal(real), uniform, cell)

    given = np.zeros((0, channels)) if primer is None else primer
    primers = tf.constant(np.repeat(given[None], count, axis=0), tf.float32)
    return [
        np.asarray(part)
        for part in generate(observe, imagine, primers, blank_state(weights, primers), num)
    ]


GENERATION = (*TRAINING, "sample_step", "generate")

if ready(*GENERATION) and trained("toy"):
    continuations = {}
    for primed in (1, 7):
        toy_mus, toy_sigmas = dream(models["toy"], 24 - primed, toy_frames[:primed])[1:]
        before = np.full(primed, np.nan)
        continuations[f"primed on {primed}"] = (
            np.r_[before, toy_mus[0, :, 0]],
            np.r_[before, toy_sigmas[0, :, 0]],
        )
    vrnn_plots.bands(
        range(24),
        continuations,
        ("step", "first channel: mean ± deviation"),
        "Both continuations follow the sine wave in a very narrow band.",
        dots={"data": toy_frames[:, 0]},
    )

# %% [markdown]
# ### Listen
#
# **Turn your volume down first, and do not expect words.** A minute of training gives a muffled murmur under a layer of
# hiss, which swells and fades at about the pace of syllables. It has no steady pitch, and above 1 kHz it is plain
# noise. The paper's models were far larger, and trained on far more speech. Its figures are for other data and other
# frames, so they cannot be compared with yours.
#
# First, reconstruction: the encoder hears each frame, and we play the decoder's means. This is the part of the sound
# that passes through $z$.

# %%
if ready(*TRAINING) and trained("VRNN"):
    listen(
        {
            "A real “7”": example_frames,
            "Its reconstruction": explain(models["VRNN"], [example_frames]).mu.numpy(),
        },
        "A spoken seven beside its reconstruction, "
        "which keeps the outline and the low bands and loses the high ones.",
    )

# %% [markdown]
# Now generation. Change `seed` to hear others. The *means* leave out the noise that the decoder adds to each sample.

# %%
if ready(*GENERATION) and trained("VRNN"):
    opening = example_frames[: len(example_frames) // 2]
    babble, babble_means = dream(models["VRNN"], 100, seed=1)[:2]
    listen(
        {
            "From nothing": babble,
            "The same, means only": babble_means,
            "From one loud frame": dream(models["VRNN"], 100, opening[-1:], seed=2)[0],
            "Half a real “7”, continued": np.concatenate(
                [opening, dream(models["VRNN"], 75, opening, seed=3)[0][0]]
            ),
        },
        "Four generated sounds that swell and fade. "
        "Each has a strong band below 1 kHz, with noise above it.",
    )

# %% [markdown]
# To try your own voice, record a word as a WAV file and put its path in `MY_WAV` in the settings. (On Colab, upload it
# with the Files panel.) The model knows only six speakers, so expect a lower bound.

# %%
if MY_WAV and ready(*GENERATION) and trained("VRNN"):
    try:
        my_frames = fsdd.to_frames(fsdd.read_wav(MY_WAV))[:500]  # The first five seconds.
    except CourseError as problem:
        print(problem)
    else:
        print(
            f"Bound: {evaluate(models['VRNN'], [my_frames]).bound / fsdd.FRAME:.3f} nats a sample."
        )
        my_opening = my_frames[: len(my_frames) // 2]
        listen(
            {
                "You": my_frames,
                "Reconstructed": explain(models["VRNN"], [my_frames]).mu.numpy(),
                "Half of it, continued": np.concatenate(
                    [my_opening, dream(models["VRNN"], 75, my_opening)[0][0]]
                ),
            },
            "Your recording, its reconstruction, and the model's continuation of its first half.",
        )

# %% [markdown]
# ## 8. Experiments
#
# ### What is $z$ worth?
#
# The paper compares three models, and so will we, with the same number of weights, the same batches and your code for
# all.
#
# | Model | $z$ | What we can compute |
# | --- | --- | --- |
# | VRNN | Its prior depends on $h$ | A lower bound on the log-likelihood |
# | VRNN-I | Its prior is always $\mathcal{N}(0, I)$ | A lower bound on the log-likelihood |
# | RNN | None: a Gaussian straight from $h$ | The exact log-likelihood |
#
# A win is only as good as its baseline, so we add one that the paper does not have. **RNN-DCT** is the same RNN, but
# every frame is first rotated by the discrete cosine transform, so that its channels are 80 frequencies in place of 80
# moments. A rotation keeps volumes, so its likelihood is exact and in the same nats. Which do you expect to win?
#
# Three more runs take about two minutes. Expect about **0.52** nats a sample for VRNN-I and **0.05** for the RNN.


# %%
def to_frequencies(frames: np.ndarray) -> np.ndarray:
    return dct(frames, norm="ortho")


def train_on_frequencies(clips: Sequence[fsdd.Clip], seed: int = SEED) -> tuple[Weights, History]:
    weights = new_weights(speech_shapes("RNN"), seed)
    crops = vrnn_batches.speech_crops([clip.samples for clip in clips], BATCH, CROP, seed)
    batches = ((to_frequencies(frames), lengths) for frames, lengths in crops)
    return weights, train("RNN-DCT", weights, batches, SPEECH_UPDATES, LEARNING_RATE, seed=seed)


if ready(*TRAINING) and trained("VRNN"):
    for rival in ("VRNN-I", "RNN"):
        models[rival], histories[rival] = train_on_speech(rival, speech.train)
        scores[rival] = evaluate(models[rival], dev_speech)
    models["RNN-DCT"], histories["RNN-DCT"] = train_on_frequencies(speech.train)
    scores["RNN-DCT"] = evaluate(
        models["RNN-DCT"], [to_frequencies(frames) for frames in dev_speech]
    )
    print(f"\n{'':8}{'weights':>9}{'nats a sample':>15}{'KL a frame':>12}")
    for name, score in scores.items():
        weight_count = sum(math.prod(variable.shape) for variable in models[name].values())
        print(f"{name:8}{weight_count:9,}{score.bound / fsdd.FRAME:15.3f}{score.kl:12.1f}")
    vrnn_plots.curves(
        histories,
        "The plain RNN's loss stays far above the other three, and its sigma is the largest.",
    )

# %%
if ready(*GENERATION) and trained("VRNN", "VRNN-I", "RNN", "RNN-DCT"):
    opening = example_frames[: len(example_frames) // 3]
    voices = {
        name: dream(models[name], 75, opening, seed=4)[0] for name in ("VRNN", "VRNN-I", "RNN")
    }
    voices["RNN-DCT"] = idct(
        dream(models["RNN-DCT"], 75, to_frequencies(opening), seed=4)[0], norm="ortho"
    )
    listen(
        voices,
        "Four continuations of one word. "
        "The RNN's spectrogram is even from top to bottom, like white noise.",
    )

# %% [markdown]
# ### Question 1: Reading the comparison
#
# **5 points** · about 10 minutes
#
# (a) Two of your four figures are exact and two are bounds. What, if anything, do they prove about the true likelihood
# of the VRNN against that of the RNN, of VRNN-I, and of RNN-DCT? (b) What can the plain RNN not represent? Use the
# spectrograms, and say how $z$ and the rotation each get round it. Quote your numbers. Five to seven sentences.

# %% [markdown] nbgrader={"grade": true, "grade_id": "reading_the_comparison", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# (a) The VRNN's true log-likelihood is at least its bound, and the bound (about 0.63 nats a sample) is already above
# the RNN's exact figure (about 0.05), so the VRNN is the better model of these clips. Two lower bounds prove nothing
# about the order of the true values: VRNN-I's lower figure might come from a looser bound. Nor does a bound below an
# exact value (RNN-DCT, about 0.73) prove that the VRNN is worse, since the size of the gap is unknown. (b) Given the
# past, the RNN draws the 80 samples of a frame independently, so whatever it cannot predict becomes white noise, which
# fills its spectrogram evenly. One draw of z moves all 80 means together, and independent noise with its own deviation
# at each frequency is correlated noise in time. A fixed rotation gains as much as z does, which suggests that most of
# the VRNN's lead here is correlation within a frame.
#
# Rubric: 1 for "a bound above an exact value settles it". 1 for "the other two comparisons are not settled", judged by
# the student's own figures. 1 for independence within a frame, tied to the flat spectrum. 1 for how a shared z
# correlates the samples. 1 for how the rotation does.

# %% [markdown]
# ### Where does the model spend its nats?
#
# As in the paper, we draw the KL of each frame under the waveform, along with how far the encoder's mean has moved
# since the frame before. The waveform is the three words of part 1, joined end to end.

# %%
if ready(*TRAINING) and trained("VRNN", "VRNN-I"):
    three_words = np.concatenate([example_frames, dev_speech[5], dev_speech[-1]])
    frame_kls, mean_moves = {}, {}
    for name in ("VRNN", "VRNN-I"):
        heard = explain(models[name], [three_words])
        frame_kls[name] = gaussian_kl(
            heard.posterior_mu, heard.posterior_sigma, heard.prior_mu, heard.prior_sigma
        )[0]
        mean_moves[name] = np.r_[
            np.nan, squared_distance(heard.posterior_mu[0, 1:], heard.posterior_mu[0, :-1])
        ]
    vrnn_plots.kl_along(three_words, fsdd.RATE, frame_kls, mean_moves)

# %% [markdown]
# ### Question 2: The KL along a waveform
#
# **5 points** · about 10 minutes
#
# Where is the VRNN's KL high, and where is it low? Does it simply follow the loudness? Explain what you see in terms of
# what the prior and the encoder each know. Then compare the two models at the joins between words, and explain any
# difference. Four to six sentences.

# %% [markdown] nbgrader={"grade": true, "grade_id": "kl_along_a_waveform", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# The KL is the information about this frame that the encoder sends and that the prior, knowing only the past, lacked.
# It is lowest in the hiss at the start of "seven", where the samples are nearly independent and the decoder's own noise
# describes them as well as z could. It is high in voiced sound, even the quiet hum of the "n", because there a few
# numbers pin down the whole frame, so it does not simply follow loudness. The VRNN's KL spikes at the joins: after a
# fading word its learned prior is narrow, and a new voice takes it by surprise. VRNN-I's prior is always the same, so
# it is never confident and never that surprised, but it also cannot use the past to make an expected z cheap.
#
# Rubric: 1 for a correct description of the student's own plot, loudness included. 2 for the KL as what the encoder
# knows and the prior does not, applied to a high and a low stretch. 1 for "only the learned prior depends on the past".
# 1 for an account of the joins that their plot supports.

# %% [markdown]
# ### Question 3: A loss too good to be true
#
# **5 points** · about 10 minutes
#
# A friend's `vrnn_step` runs the recurrence first, and gives the *new* `h` to the prior. Their KL is nearly zero, their
# reconstructions are excellent and their loss is far below yours, on held-out clips too. Explain all three
# observations. Is their loss still a bound on the likelihood? What will their generated speech be like, and why? Three
# to five sentences.

# %% [markdown] nbgrader={"grade": true, "grade_id": "too_good_to_be_true", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# The new h has seen x_t and z_t, so the prior can copy the encoder, and the KL falls to nearly zero however much z
# holds. With information free, the encoder passes the whole frame through z and the decoder shrinks sigma, which gives
# excellent reconstructions and a very low loss. Held-out clips leak in the same way, so this is not overfitting and no
# held-out set reveals it. The loss bounds nothing: a "prior" that depends on the frame that it is to generate does not
# define a normalised distribution over sequences. In generation there is no x_t to read, so the prior gets a state that
# it was never trained to predict from, z does not resemble what the decoder knows, and the output is poor.
#
# Rubric: 1: the frame leaks into the prior, which matches the encoder. 1: so information in z is free, and
# reconstruction becomes near perfect. 1: held-out data leaks equally. 1: not a bound, with a reason. 1: generation
# fails because the frame is not available.

# %% [markdown]
# ### Handwriting, and posterior collapse
#
# There is a cheap way to make the KL zero: let the encoder copy the prior, and let the decoder ignore $z$. This is
# **posterior collapse**. It is tempting early in training, when $z$ is still noise to the decoder but already costs
# nats. And it is hard to escape, since neither network gains by changing unless the other does. It can strike each
# coordinate of $z$ separately.
#
# On speech the KL stayed large, because 80 correlated samples give $z$ plenty to do. A pen's next move is two numbers
# that the past predicts well. **KL warm-up** (Bowman et al., 2016; Sønderby et al., 2016) raises `kl_weight` from 0 to
# 1 over the first part of training, so that the decoder learns to use $z$ before the bill arrives. We train the same
# model twice, without and with it, in under a minute. Both are then scored with the full KL.


# %%
def train_on_pen(
    drawings: Sequence[np.ndarray], warm_up: float, seed: int = SEED
) -> tuple[Weights, History]:
    weights = new_weights(
        layer_shapes("VRNN", real=2, signs=2, state=64, hidden=64, latent=8), seed
    )
    batches = vrnn_batches.similar_lengths(drawings, BATCH, seed)
    return weights, train(
        f"pen, warm-up {warm_up:g}", weights, batches, PEN_UPDATES, 0.005, warm_up, seed
    )


def kl_by_coordinate(weights: Weights, sequences: Sequence[np.ndarray]) -> np.ndarray:
    """The mean KL of each coordinate of z, largest first."""
    # A new last axis of size 1 leaves `gaussian_kl` nothing to sum over.
    prior_mu, prior_sigma, posterior_mu, posterior_sigma = (
        part[..., None] for part in explain(weights, sequences)[:4]
    )
    kls = np.asarray(gaussian_kl(posterior_mu, posterior_sigma, prior_mu, prior_sigma))
    unpadded = np.concatenate(
        [row[: len(frames)] for row, frames in zip(kls, sequences, strict=True)]
    )
    return np.sort(unpadded.mean(axis=0))[::-1]


PEN_RUNS = {"no warm-up": 0.0, "warm-up": 0.5}
ACTIVE_KL = 0.02  # Nats a frame. Below this, we call a coordinate collapsed.

if ready(*TRAINING):
    pen_histories, coordinate_kls = {}, {}
    for name, warm_share in PEN_RUNS.items():
        models[name], pen_histories[name] = train_on_pen(pen.train, warm_share)
        coordinate_kls[name] = kl_by_coordinate(models[name], pen.dev)
        score, in_use = evaluate(models[name], pen.dev), np.sum(coordinate_kls[name] > ACTIVE_KL)
        print(
            f"{name}: dev bound {score.bound:.2f} and KL {score.kl:.2f} nats a frame; "
            f"{in_use} of 8 coordinates in use"
        )
    vrnn_plots.curves(
        pen_histories,
        "With warm-up the KL shoots up and then comes down. Without it, the KL stays low.",
    )
    vrnn_plots.kl_bars(coordinate_kls, ACTIVE_KL)

# %% [markdown]
# Now let both models write. Each drawing stops when the model raises its own "end" sign. In the last row, it is given
# the beginning of a real character, in black, and finishes it in eight ways. Expect strokes, corners and hooks that
# could belong to some alphabet, more than letters that you know. `noise` below 1 steadies the hand.

# %%
if ready(*GENERATION) and trained(*PEN_RUNS):
    pages = {"People": some_drawings}
    for name in PEN_RUNS:
        pages[f"Model,\n{name}"] = list(dream(models[name], 70, count=8, noise=0.5)[0])
    first_moves = some_drawings[0][:10]
    endings = dream(models["warm-up"], 60, first_moves, count=8, noise=0.5)[0]
    pages["Primed"] = [np.concatenate([first_moves, ending]) for ending in endings]
    vrnn_plots.drawings(
        pages,
        "Real characters above three rows of generated ones, made of a few strokes each.",
        {"Primed": 10},
    )

# %% [markdown]
# ### Question 4: Posterior collapse
#
# **5 points** · about 10 minutes
#
# How many coordinates of $z$ does each handwriting model use, and what did warm-up do to the KL and to the dev bound?
# Why does the order of events early in training matter? Does a larger KL mean a better model? And why can the training
# losses of the two runs not be compared during the first half? Four to six sentences.

# %% [markdown] nbgrader={"grade": true, "grade_id": "posterior_collapse", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# Without warm-up one or two of the eight coordinates are in use, and the KL is 0.2 to 0.3 nats a frame; with it four
# are, the KL is about 1.9, and the dev bound rises from about 0.3 to 0.5 (other runs will differ). Early on the
# decoder cannot use z, so the only clear gradient on the encoder is the KL's, which pulls it onto the prior; a
# coordinate that carries nothing then gives the decoder no reason to read it. Warm-up makes information cheap until the
# decoder depends on it. A larger KL is not better in itself: it only says that more of the description goes through z,
# and it helps only if reconstruction improves by more, so models are judged by the bound. While the weight is below 1,
# the warm-up run's loss leaves out part of the KL, so it is lower for that reason alone and is not a bound.
#
# Rubric: 1: the student's own counts, KLs and bounds. 2: why collapse happens early and persists, and how warm-up
# changes that. 1: the bound, not the KL, measures the model. 1: a down-weighted loss is not the bound.

# %% [markdown]
# ## 9. Extra credit: how loose is the bound?
#
# ### Exercise: `importance_estimate`
#
# **10 points** · hard · about 30 minutes
#
# The bound came from moving a logarithm inside a mean. Move it back out, and we get closer to the truth (Burda, Grosse
# and Salakhutdinov, 2016). Run the model $K$ times on the same sequence with different noise. Run $k$ has the
# **importance weight** $w_k$:
#
# $$\log w_k = \sum_{\text{valid } t} \big[ \log p(x_t \mid z_t, h_{t-1}) + \log p(z_t \mid h_{t-1})
# - \log q(z_t \mid x_t, h_{t-1}) \big],$$
#
# where all three densities are evaluated at that run's own samples, `steps.z`. The mean of $w_k$ estimates $p(x)$
# without bias, and
#
# $$L_K = \log \frac1K \sum_{k=1}^K w_k.$$
#
# On average $L_1$ is the bound, and $L_K$ rises towards $\log p(x)$ as $K$ grows. Mind the arithmetic: a $\log w_k$ can
# be in the thousands, of either sign.
#
# <details><summary>Hint: I get inf or -inf</summary>
#
# `tf.exp` overflows at 89. Look for a reduction that works on logarithms directly.
#
# </details>
#
# <details><summary>Hint: Where is the KL?</summary>
#
# Not here. The closed form is an average over $z$, and a weight belongs to one particular $z$. You already have a
# function for the density of a Gaussian at a point; mind its sign.
#
# </details>
#
# <details><summary>Hint: Right for one sample, wrong for several</summary>
#
# A weight belongs to a whole sequence. Which comes first, the sum over time or the mean over runs?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "importance_estimate", "locked": false, "schema_version": 3, "solution": true}
def importance_estimate(
    frames: Float[tf.Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[tf.Tensor, " batch"],
    gaussian_nll: Callable[..., tf.Tensor],
    bernoulli_nll: Callable[..., tf.Tensor],
) -> Float[tf.Tensor, " batch"]:
    """L_K of each sequence, in nats for the whole sequence.

    Every field of `steps` is [K, batch, time, ...]. Get every density, those of z too, from the two
    functions that you are given. They broadcast over leading axes. Frames and padding are as in
    `vrnn_loss`.
    """
    # BEGIN SOLUTION
    real = steps.mu.shape[-1]
    log_x = -gaussian_nll(frames[..., :real], steps.mu, steps.sigma) - bernoulli_nll(
        frames[..., real:], steps.logits
    )
    log_prior = -gaussian_nll(steps.z, steps.prior_mu, steps.prior_sigma)
    log_posterior = -gaussian_nll(steps.z, steps.posterior_mu, steps.posterior_sigma)
    valid = tf.sequence_mask(lengths, tf.shape(frames)[1], dtype=tf.float32)
    # Concept: each run's log weight
    log_weights = tf.reduce_sum(valid * (log_x + log_prior - log_posterior), axis=-1)
    runs = tf.cast(tf.shape(log_weights)[0], tf.float32)
    return tf.reduce_logsumexp(log_weights, axis=0) - tf.math.log(runs)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_importance_estimate", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("importance_estimate")

# %% [markdown]
# Here it is on the first 20 frames of some dev clips, which are louder than average and so score lower. The curve
# should rise, and it will still be rising at the right edge: with hundreds of latent numbers in a sequence, a few
# hundred runs explore very little. So this is a better lower bound, and not yet the likelihood.

# %%
if ready(*TRAINING, "importance_estimate") and trained("VRNN"):
    excerpts = [frames[:20] for frames in dev_speech[:: len(dev_speech) // 10]]
    excerpt_frames, excerpt_lengths = map(tf.constant, vrnn_batches.pad(excerpts))
    run_counts = [1, 4, 16, 64, 256]
    estimates: dict[str, list[float]] = {}
    for name in [name for name in ("VRNN", "VRNN-I") if name in models]:
        all_runs = explain(models[name], excerpts * run_counts[-1])
        by_run = [
            tf.reshape(part, (run_counts[-1], len(excerpts), *part.shape[1:])) for part in all_runs
        ]
        estimates[name] = []
        for run_count in run_counts:
            # Averaging over several groups of runs steadies the estimates for small K.
            groups = [
                Step(*[part[at : at + run_count] for part in by_run])
                for at in range(0, 256, run_count)[:16]
            ]
            nats = [
                importance_estimate(
                    excerpt_frames, group, excerpt_lengths, gaussian_nll, bernoulli_nll
                )
                for group in groups
            ]
            estimates[name].append(
                np.mean(nats, axis=0).sum() / np.sum(excerpt_lengths) / fsdd.FRAME
            )
    vrnn_plots.lines(
        run_counts,
        estimates,
        ("runs K", "estimate (nats a sample)"),
        "The estimate of the log-likelihood rises slowly with the number of runs.",
        xscale="log",
    )

# %% [markdown]
# ## Where you stand
#
# You have built a model that explains a sequence with one network and invents one with another, joined by a bound that
# keeps them honest. The same pattern, with a learned prior over a latent state, is found in world models and video
# predictors. To go on from here, train for ten times as long with a wider model, and listen again.

# %%
summary()
