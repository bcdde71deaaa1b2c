# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The variational RNN: <% if lab %>a voice<% else %>speech and handwriting<% endif %> from noise
#
# Say "seven" twice, and the two recordings differ in every sample. A model of speech cannot just learn the right
# answer, because there is none. It has to learn what may vary, and how.
#
# The **variational RNN** (VRNN; Chung, Kastner, Dinh, Goel, Courville and Bengio, 2015,
# [arXiv:1506.02216](https://arxiv.org/abs/1506.02216)) draws a hidden random vector at every step and lets a network
# turn it into a whole frame. It is a variational autoencoder (Kingma and Welling, 2014) inside an LSTM (Hochreiter and
# Schmidhuber, 1997). <% if lab %>You will write its heart in PyTorch, train it for half a minute, and hear it say a
# number of your choice.<% else %>You will derive its loss and build it in
# <% if full %>TensorFlow<% else %>PyTorch<% endif %> from a matrix product upwards. By the end it will write by hand,
# and read out a phone number in six voices.<% endif %>
#
# <%= contents %>
#
# You need backpropagation and the Gaussian density, and it helps to have met a ReLU, a one-hot vector and an LSTM.
# <% if lab %>Allow about 90 minutes.<% else %>Allow about eight hours. Once it is finished, the notebook runs in under
# ten minutes on a laptop's CPU. The course follows the ideas of Stanford's CS224d, *Deep Learning for Natural
# Language Processing*: write the model yourself, check every piece, and only then train.<% endif %>

# %% tags=["full", "pytorch"]
from coursekit import check, ready, save_weights, start, summary, training

start("vrnn")

# %% tags=["lab"]
from coursekit import check, ready, start, summary

start("vrnn")

# %% tags=["full"]
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import vrnn_batches
import vrnn_plots
import vrnn_sound
from jaxtyping import Float, Int
from scipy.fft import dct, idct
from scipy.special import expit
from tensorflow import Tensor
from tensorflow.nn import relu
from vrnn_tensorboard import scalar_log

from coursekit.errors import CourseError
from data_scripts import fsdd, omniglot


def tensor(values: Any) -> Tensor:
    """An array or a list of numbers, as a float32 tensor."""
    return tf.constant(np.asarray(values, np.float32))


print(
    f"TensorFlow {tf.__version__}, "
    f"on the {'GPU' if tf.config.list_physical_devices('GPU') else 'CPU'}"
)

# %% tags=["pytorch"]
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
import vrnn_batches
import vrnn_plots
import vrnn_sound
from jaxtyping import Float, Int
from scipy.fft import dct, idct
from scipy.special import expit
from torch import Tensor, relu

from coursekit.errors import CourseError
from data_scripts import fsdd, omniglot


def tensor(values: object) -> Tensor:
    """An array or a list of numbers, as a float32 tensor."""
    return torch.tensor(np.asarray(values, np.float32))


print(f"PyTorch {torch.__version__}. These models are small, so they run on the CPU.")

# %% tags=["lab"]
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
import vrnn_lab
import vrnn_plots
import vrnn_sound
from jaxtyping import Float
from torch import Tensor

from data_scripts import fsdd


def tensor(values: object) -> Tensor:
    """An array or a list of numbers, as a float32 tensor."""
    return torch.tensor(np.asarray(values, np.float32))


print(f"PyTorch {torch.__version__}. These models are small, so they run on the CPU.")

# %% [markdown] tags=["full", "pytorch"]
# These settings are yours to tune. Leave them until part <%= number("Training") %>, where you will find that they do
# not earn all the points for the trained result.

# %% tags=["settings", "full", "pytorch"]
# True shortens every run: good for finding errors, too short for marks or the stated figures.
QUICK = False
SEED = 0

# The widths of the LSTM's h and c, of the features and every hidden layer, and of z.
# At most 512, 512 and 128 are graded.
STATE = 64
HIDDEN = 160
LATENT = 24  # Given: 4

SPEECH_UPDATES = 4 if QUICK else 4000
BATCH = 32
CROP = 10  # Frames in each training excerpt of speech.
LEARNING_RATE = 0.0025  # At the start. It then falls along half a cosine.
MAX_NORM = 1.0  # Gradients are clipped to this length.
WARM_UP = 0.0  # For speech: the share of the updates over which the KL's weight rises from 0 to 1.

PEN_UPDATES = 2 if QUICK else 1200
SPEAKING_UPDATES = 2 if QUICK else 3000

MY_WAV = ""  # The path of a recording of your own, for when the model can generate.

# %% tags=["settings", "full"]
TENSORBOARD_FOLDER = ""  # Such as "logs". Then: pip install tensorboard; tensorboard --logdir logs

# %% tags=["settings", "lab"]
QUICK = False  # True shortens the training: good for finding errors, too short for words.
SEED = 0

UPDATES = 10 if QUICK else 800
SPEAKER = "jackson"  # Or george, lucas, nicolas, theo or yweweler.

# %% [markdown]
# ## <%= section("The data and the idea") %>

# %% [markdown] tags=["full", "pytorch"]
# ### Spoken digits
#
# Six people say each digit fifty times, recorded at 8,000 samples a second. The model reads the raw waveform in
# **frames** of 80 samples (10 ms), so one step of the sequence is a vector of 80 real numbers. We train on 2,400
# clips and make our choices on 300 others, the dev set. The last 300 are the test set, on which your weights are
# marked. That set is public: training on it would raise your figure and teach you nothing.
#
# Each speaker is scaled by the mean and deviation of their own *training* clips, so that no held-out clip has a say in
# how it is measured.

# %% tags=["full", "pytorch"]
speech = fsdd.load()
dev_speech = [fsdd.to_frames(clip.samples) for clip in speech.dev[: 10 if QUICK else None]]
example_clip = next(clip for clip in speech.dev if clip.digit == 7)
example_frames = fsdd.to_frames(example_clip.samples)
three_clips = example_clip, speech.dev[5], speech.dev[-1]

print(fsdd.CREDIT)
print(
    f"{len(speech.train)} training clips. "
    f"The first dev clip below has shape {example_frames.shape}: [time, channels]."
)
vrnn_plots.listen(
    {f"“{clip.digit}”, by {clip.speaker}": clip.samples for clip in three_clips},
    "Waveforms and spectrograms of three spoken digits. Vowels show as stacks of horizontal bands.",
)

# %% [markdown] tags=["full", "pytorch"]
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

# %% tags=["full", "pytorch"]
pen = omniglot.load()
some_drawings = pen.dev[:: len(pen.dev) // 8][:8]
dev_drawings = some_drawings if QUICK else pen.dev

print(omniglot.CREDIT)
print(
    f"{len(pen.train)} training drawings. "
    f"The last three frames of one:\n{some_drawings[0][-3:].round(2)}"
)
vrnn_plots.drawings(
    {"People": some_drawings}, "Eight handwritten characters, with each stroke in its own colour."
)

# %% [markdown] tags=["lab"]
# ### Spoken digits
#
# One person says each digit forty times. The model reads a recording as a **spectrogram**: a sequence of **frames**,
# one every 64 ms, each of which says how much of every frequency is present. The horizontal bands are the mark of a
# voice. A frame has two kinds of channel, always in this order:
#
# | Channels | Hold | Modelled by |
# | --- | --- | --- |
# | **Real** | 256 log magnitudes: 64 frequencies at four moments | A Gaussian |
# | **Signs**, each +1 or −1 | One: "the word ends here" | A Bernoulli (a biased coin) |
#
# Your code must work for any number of real channels, and any number of signs, including none.

# %% tags=["lab"]
all_clips = fsdd.load().train
clips = [clip for clip in all_clips if clip.speaker == SPEAKER] or all_clips
words = vrnn_sound.words(clips)

print(fsdd.CREDIT)
print(f"{len(words)} recordings, by {', '.join(vrnn_sound.speakers(clips))}.")
sevens = [clip.samples for clip in clips if clip.digit == 7]
vrnn_plots.listen(
    {"“7”": sevens[0], "“7” again": sevens[1]},
    "Waveforms and spectrograms of two spoken sevens, alike in outline and different in detail.",
)

# %% [markdown]
# ### The model
#
# The VRNN tells this story of how a sequence was made. A state $h_{t-1}$ sums up all that has happened so far. Then:
#
# 1. draw a hidden vector $z_t$ from the **prior** $p(z_t \mid h_{t-1})$;
# 2. draw the frame $x_t$ from the **decoder** $p(x_t \mid z_t, h_{t-1})$;
# 3. fold both into the state with the **recurrence** $h_t = f(x_t, z_t, h_{t-1})$.
#
# We would like to maximise $\log p(x)$, but that is an integral over every $z$ that could have made the recording, and
# nearly all of them are hopeless. So we train a helper that has seen the frame and guesses which $z_t$ made it: the
# **encoder** $q(z_t \mid x_t, h_{t-1})$, also called the approximate **posterior**. To *explain* a recording, we walk
# along it and draw each $z_t$ from the encoder. The state moves on as in the story.
#
# <% if lab %>
# Each frame then has two costs, in **nats** (bits, but with the natural logarithm). The **KL** is how far the encoder's
# guess is from what the prior expected. The **reconstruction** term is how unlikely the decoder finds the frame. Minus
# their total is a lower bound on $\log p(x)$, and training makes the total small. You will write the pieces of both.
# <% else %>
# What should such a model be trained on? You will work that out now, and code your result in part
# <%= number("Whole sequences") %>, where no formula is given. You need three facts:
#
# - An integral can be made a mean under any density $a$ that is never 0: $\int f(z)\,dz = \mathbb{E}_{z \sim a}[f(z) /
#   a(z)]$.
# - **Jensen's inequality**: $\log \mathbb{E}[w] \ge \mathbb{E}[\log w]$ for any positive random $w$.
# - The **Kullback-Leibler divergence** of two distributions is
#   $\mathrm{KL}(a \,\|\, b) = \mathbb{E}_{z \sim a}[\log a(z) - \log b(z)]$.
#
# Logarithms are natural, so their unit is the **nat**.
# <% endif %>

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("derive_the_bound", "A bound for a sequence", "about 30 minutes") %>
#
# Let $x = (x_1, \dots, x_T)$ and $z = (z_1, \dots, z_T)$, with $h_0 = 0$.
#
# (a) Write $p(x, z)$ and $q(z \mid x)$ as products over time. (b) Write $p(x)$ as an expectation under $q(z \mid x)$,
# and from that get a lower bound on $\log p(x)$. (c) Bring your bound into the form of a sum over time with two terms
# for each step, one of them a KL. Say over which of $z_1, \dots, z_T$ each term must still be averaged, and why.
#
# Show each step. LaTeX between dollar signs is welcome, and plain text such as `E_q[log p(x_t | z_t, h)]` is fine too.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "derive_the_bound", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# (a) The state $h_{t-1}$ is a fixed function of the earlier frames and latents, so it can stand for them:
# $p(x, z) = \prod_t p(z_t \mid h_{t-1})\, p(x_t \mid z_t, h_{t-1})$ and $q(z \mid x) = \prod_t q(z_t \mid x_t,
# h_{t-1})$.
#
# (b) $p(x) = \int p(x, z)\, dz = \mathbb{E}_q[p(x, z) / q(z \mid x)]$, so by Jensen's inequality
# $\log p(x) \ge \mathbb{E}_q[\log p(x, z) - \log q(z \mid x)]$.
#
# (c) The logarithm turns the products into sums, so the bound is
# $\sum_t \mathbb{E}_q[\log p(x_t \mid z_t, h_{t-1}) + \log p(z_t \mid h_{t-1}) - \log q(z_t \mid x_t, h_{t-1})]$.
# Step $t$ involves no later $z$, so those integrate to 1. With $z_1, \dots, z_{t-1}$ held fixed, $h_{t-1}$ is fixed,
# and the mean of the last two logarithms over $z_t$ is minus a KL. That leaves
#
# $$\sum_t \mathbb{E}_{z_{\le t}}\big[\log p(x_t \mid z_t, h_{t-1})\big]
# - \mathbb{E}_{z_{< t}}\big[\mathrm{KL}\big(q(z_t \mid x_t, h_{t-1}) \,\|\, p(z_t \mid h_{t-1})\big)\big].$$
#
# The KL is still averaged over the earlier latents, because the state depends on them. The other term needs $z_t$ too.
#
# Rubric:
# - 1 point: Both products are right, with every factor conditioned on the state before the step.
#   For the student: How the two distributions factorise over time.
# - 1 point: Writes p(x) as the mean of p(x, z) / q(z | x) under q, and applies Jensen in the right direction.
#   For the student: From the likelihood to a bound.
# - 2 points: Reaches, by steps that are shown, the sum of log p(x_t | z_t, h) and minus KL(encoder ‖ prior).
#   For the student: The two terms of a step, with their signs and the order of the KL's arguments.
# - 1 point: The KL is still averaged over the earlier z, since h depends on them; the other term over z_t as well.
#   For the student: What is still random in each term.

# %% [markdown] tags=["full", "pytorch"]
# Your result is called the **evidence lower bound**, here just *the bound*, and the loss will be its negative. We call
# the term that is not a KL the **reconstruction** term.
#
# ## <%= section("Layers") %>
#
# A model's weights will be a plain dictionary, and every part of it a plain function. A worked example shows all the
# <% if full %>TensorFlow<% else %>PyTorch<% endif %> that you need to begin. The annotations name each tensor's axes;
# `*batch` means any number of leading axes.

# %% [markdown] tags=["lab"]
# ## <%= section("Samples, divergences and likelihoods") %>
#
# A worked example shows all the PyTorch that you need to begin. The annotations name each tensor's axes; `*batch` means
# any number of leading axes.


# %% tags=["full"]
def squared_distance(
    a: Float[Tensor, "*batch width"], b: Float[Tensor, "*batch width"]
) -> Float[Tensor, "*batch"]:
    """A worked example: arithmetic is elementwise, and `axis=-1` is the last axis, however many
    come before it.
    """
    return tf.reduce_sum(tf.square(a - b), axis=-1)


def slopes(function: Callable[..., Tensor], **inputs: Any) -> dict[str, Tensor]:
    """A worked example: the gradient of the sum of `function`'s result, for each of its inputs."""
    variables = {name: tf.Variable(tensor(values)) for name, values in inputs.items()}
    with tf.GradientTape() as tape:  # It records what is computed from variables in this block.
        total = tf.reduce_sum(function(**variables))
    return tape.gradient(total, variables, unconnected_gradients="zero")


# %% tags=["pytorch", "lab"]
def squared_distance(
    a: Float[Tensor, "*batch width"], b: Float[Tensor, "*batch width"]
) -> Float[Tensor, "*batch"]:
    """A worked example: arithmetic is elementwise, and `dim=-1` is the last axis, however many
    come before it.
    """
    return torch.sum(torch.square(a - b), dim=-1)


def slopes(function: Callable[..., Tensor], **inputs: object) -> dict[str, Tensor]:
    """A worked example: the gradient of the sum of `function`'s result, for each of its inputs."""
    # Autograd records what is computed from tensors that require a gradient.
    leaves = {name: tensor(values).requires_grad_() for name, values in inputs.items()}
    total = torch.sum(function(**{name: leaf.clone() for name, leaf in leaves.items()}))
    if total.requires_grad:
        total.backward()  # This adds to the `.grad` of every leaf that was used.
    return {name: 0 * x.detach() if x.grad is None else x.grad for name, x in leaves.items()}


# %%
points = [[1.0, 2.0], [0.0, -1.0]]
print("distances from 0:", np.asarray(squared_distance(tensor(points), tensor([0, 0]))))
gradient = slopes(squared_distance, a=points, b=[0, 0])["a"]
print("gradient, which is twice the points:", np.asarray(gradient).tolist())

ramp = tensor(np.linspace(-6, 6, 241)[:, None])  # For plots: a batch of 241 inputs of width 1.

# %% [markdown]
# <% if full %>Use `tf` functions on tensors, never `np` ones: the tape cannot see through NumPy.<% else %>Use `torch`
# functions on tensors, never `np` ones: autograd cannot see through NumPy. `F` is `torch.nn.functional`.<% endif %>

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("dense", "easy", 5) %>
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


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "dense", "locked": false, "schema_version": 3, "solution": true}
def dense(
    x: Float[Tensor, "batch inputs"],
    weight: Float[Tensor, "inputs outputs"],
    bias: Float[Tensor, " outputs"],
    activation: Callable[[Tensor], Tensor] | None = None,
) -> Float[Tensor, "batch outputs"]:
    """An affine map, followed by `activation` if there is one."""
    # BEGIN SOLUTION
    y = x @ weight + bias
    if activation is None:
        return y
    return activation(y)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_dense", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("dense")

# %% tags=["full", "pytorch"]
if ready("dense"):
    hinges = dense(ramp, tensor([[1.0, -0.5, 0.4]]), tensor([-2.0, -0.5, 1.0]), relu)
    vrnn_plots.lines(
        ramp,
        {f"unit {unit}": hinges[:, unit] for unit in range(3)},
        ("input", "output"),
        "Three ReLU units, each flat on one side of a bend and straight on the other.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("gaussian_head", "easy", 5) %>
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
# Activations live in <% if full %>`tf.nn`<% else %>`F`<% endif %>.
#
# </details>

# %% tags=["full", "pytorch"]
Layer = Callable[..., Tensor]  # layer(x) or layer(x, activation)
Gaussian = tuple[Tensor, Tensor]  # (mu, sigma)
Head = Callable[[Tensor], Gaussian]  # head(hidden) gives (mu, sigma)

SIGMA_FLOOR = 0.01  # Not a setting: your weights are marked with this floor.


def as_layer(weight: Tensor, bias: Tensor) -> Layer:
    return lambda x, activation=None: dense(x, weight, bias, activation)


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "gaussian_head", "locked": false, "schema_version": 3, "solution": true}
def gaussian_head(
    hidden: Float[Tensor, "batch hidden"], mu_layer: Layer, sigma_layer: Layer, floor: float
) -> tuple[Float[Tensor, "batch width"], Float[Tensor, "batch width"]]:
    """The mean and the standard deviation, in that order. Both layers read `hidden`."""
    # BEGIN SOLUTION
    mu = mu_layer(hidden)
    # Concept: the standard deviation
    sigma = tf.nn.softplus(sigma_layer(hidden)) + floor
    return mu, sigma
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "gaussian_head", "locked": false, "schema_version": 3, "solution": true}
def gaussian_head(
    hidden: Float[Tensor, "batch hidden"], mu_layer: Layer, sigma_layer: Layer, floor: float
) -> tuple[Float[Tensor, "batch width"], Float[Tensor, "batch width"]]:
    """The mean and the standard deviation, in that order. Both layers read `hidden`."""
    # BEGIN SOLUTION
    mu = mu_layer(hidden)
    # Concept: the standard deviation
    sigma = F.softplus(sigma_layer(hidden)) + floor
    return mu, sigma
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_gaussian_head", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("gaussian_head")

# %% tags=["full", "pytorch"]
if ready("dense", "gaussian_head"):
    identity = as_layer(tensor([[1]]), tensor([0]))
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

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Samples, divergences and likelihoods") %>

# %% [markdown]
# ### <%= exercise("reparameterize", "easy", 5) %>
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
    mu: Float[Tensor, "*batch latent"],
    sigma: Float[Tensor, "*batch latent"],
    eps: Float[Tensor, "*batch latent"],
) -> Float[Tensor, "*batch latent"]:
    """A sample with mean `mu` and standard deviation `sigma`, made from the standard normal noise
    `eps`.
    """
    # BEGIN SOLUTION
    return mu + sigma * eps
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_reparameterize", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("reparameterize")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_reparameterize", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("reparameterize")

# %% [markdown]
# Does a gradient really flow through a sample? We know that $\mathbb{E}[z^2] = \mu^2 + \sigma^2$, so at $\mu = 1.5$ and
# $\sigma = 0.5$ its derivatives are **3** and **1**. The gradient below comes from no such formula, only from samples.

# %%
white_noise = tensor(np.random.default_rng(SEED).standard_normal((20_000, 1)))
ones = 0 * white_noise + 1

if ready("reparameterize"):
    of_squares = slopes(
        lambda mu, sigma: reparameterize(mu * ones, sigma * ones, white_noise) ** 2 / len(ones),
        mu=1.5,
        sigma=0.5,
    )
    print("d/d mu = {mu:.2f}, d/d sigma = {sigma:.2f}".format(**of_squares))
    vrnn_plots.histograms(
        {"eps": white_noise, "z": reparameterize(1.5 * ones, 0.5 * ones, white_noise)},
        "The noise is a bell around 0. The samples are a narrower bell at 1.5.",
    )

# %% [markdown]
# ### <%= exercise("gaussian_kl", "medium", 15) %>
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


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "gaussian_kl", "locked": false, "schema_version": 3, "solution": true}
def gaussian_kl(
    mu_q: Float[Tensor, "*batch latent"],
    sigma_q: Float[Tensor, "*batch latent"],
    mu_p: Float[Tensor, "*batch latent"],
    sigma_p: Float[Tensor, "*batch latent"],
) -> Float[Tensor, "*batch"]:
    """KL(q ‖ p) between two diagonal Gaussians, in nats, summed over the last axis."""
    # BEGIN SOLUTION
    log_ratio = tf.math.log(sigma_p / sigma_q)
    mismatch = (tf.square(sigma_q) + tf.square(mu_q - mu_p)) / (2 * tf.square(sigma_p))
    return tf.reduce_sum(log_ratio + mismatch - 0.5, axis=-1)
    # END SOLUTION


# %% tags=["pytorch", "lab"] nbgrader={"grade": false, "grade_id": "gaussian_kl", "locked": false, "schema_version": 3, "solution": true}
def gaussian_kl(
    mu_q: Float[Tensor, "*batch latent"],
    sigma_q: Float[Tensor, "*batch latent"],
    mu_p: Float[Tensor, "*batch latent"],
    sigma_p: Float[Tensor, "*batch latent"],
) -> Float[Tensor, "*batch"]:
    """KL(q ‖ p) between two diagonal Gaussians, in nats, summed over the last axis."""
    # BEGIN SOLUTION
    log_ratio = torch.log(sigma_p / sigma_q)
    mismatch = (torch.square(sigma_q) + torch.square(mu_q - mu_p)) / (2 * torch.square(sigma_p))
    return torch.sum(log_ratio + mismatch - 0.5, dim=-1)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_gaussian_kl", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("gaussian_kl")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_gaussian_kl", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("gaussian_kl")

# %% [markdown]
# ### <%= exercise("gaussian_nll", "easy", 10) %>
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
# <% if full %>
# <details><summary>Hint: A complaint about float64 or "double"</summary>
#
# Wrapping a NumPy number in a `tf` function makes a float64 tensor. `math.log` and `math.pi` give plain Python
# numbers, which mix with float32.
#
# </details>
# <% else %>
# <details><summary>Hint: "must be Tensor, not float"</summary>
#
# `torch.log` takes tensors alone. For a constant, `math.log` and `math.pi` give plain Python numbers.
#
# </details>
# <% endif %>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "gaussian_nll", "locked": false, "schema_version": 3, "solution": true}
def gaussian_nll(
    x: Float[Tensor, "*batch real"],
    mu: Float[Tensor, "*batch real"],
    sigma: Float[Tensor, "*batch real"],
) -> Float[Tensor, "*batch"]:
    """-log N(x; mu, sigma²) with its constant, summed over the last axis."""
    # BEGIN SOLUTION
    error = (x - mu) / sigma
    # Concept: each channel's negative log-likelihood
    nats = 0.5 * tf.square(error) + tf.math.log(sigma) + 0.5 * math.log(2 * math.pi)
    return tf.reduce_sum(nats, axis=-1)
    # END SOLUTION


# %% tags=["pytorch", "lab"] nbgrader={"grade": false, "grade_id": "gaussian_nll", "locked": false, "schema_version": 3, "solution": true}
def gaussian_nll(
    x: Float[Tensor, "*batch real"],
    mu: Float[Tensor, "*batch real"],
    sigma: Float[Tensor, "*batch real"],
) -> Float[Tensor, "*batch"]:
    """-log N(x; mu, sigma²) with its constant, summed over the last axis."""
    # BEGIN SOLUTION
    error = (x - mu) / sigma
    # Concept: each channel's negative log-likelihood
    nats = 0.5 * torch.square(error) + torch.log(sigma) + 0.5 * math.log(2 * math.pi)
    return torch.sum(nats, dim=-1)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_gaussian_nll", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("gaussian_nll")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_gaussian_nll", "locked": true, "points": 8, "schema_version": 3, "solution": false}
check("gaussian_nll")

# %% [markdown]
# Three of your functions can now test one another. The KL is defined as an average over samples, so a Monte Carlo
# estimate built from `reparameterize` and `gaussian_nll` must settle on your closed form: **0.443** for $q =
# \mathcal{N}(0, 1)$ and $p = \mathcal{N}(1, 2^2)$. The other direction gives 1.307. Notice how noisy the estimate is
# with a few samples, which is why we train with the closed form.

# %%
if ready("reparameterize", "gaussian_kl", "gaussian_nll"):
    narrow, wide = (0 * ones, ones), (ones, 2 * ones)
    from_narrow = reparameterize(*narrow, white_noise)
    log_ratios = gaussian_nll(from_narrow, *wide) - gaussian_nll(from_narrow, *narrow)
    sample_counts = np.arange(1, len(ones) + 1)
    vrnn_plots.lines(
        sample_counts,
        {
            "Monte Carlo estimate": np.cumsum(np.asarray(log_ratios)) / sample_counts,
            "KL(q ‖ p)": gaussian_kl(*narrow, *wide),
            "KL(p ‖ q)": gaussian_kl(*wide, *narrow),
        },
        ("samples", "nats"),
        "The running estimate wanders, then settles on KL(q ‖ p) at 0.44, "
        "far below KL(p ‖ q) at 1.31.",
        xscale="log",
    )

# %% [markdown]
# ### <%= exercise("bernoulli_nll", "medium", 15) %>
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
# Never form the probability. Write out the logarithm of the sigmoid: <% if lab %>`F` has the function that appears,
# under a name of its own, and that version<% else %>you have met the function that appears, and the library's version
# of it<% endif %> does not overflow.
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


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "bernoulli_nll", "locked": false, "schema_version": 3, "solution": true}
def bernoulli_nll(
    signs: Float[Tensor, "*batch signs"], logits: Float[Tensor, "*batch signs"]
) -> Float[Tensor, "*batch"]:
    """-log P(signs) for targets of ±1, summed over the last axis.

    With no channels at all, that sum is 0.
    """
    # BEGIN SOLUTION
    agreement = signs * logits
    # Concept: each sign's negative log-likelihood
    nats = tf.nn.softplus(-agreement)
    return tf.reduce_sum(nats, axis=-1)
    # END SOLUTION


# %% tags=["pytorch", "lab"] nbgrader={"grade": false, "grade_id": "bernoulli_nll", "locked": false, "schema_version": 3, "solution": true}
def bernoulli_nll(
    signs: Float[Tensor, "*batch signs"], logits: Float[Tensor, "*batch signs"]
) -> Float[Tensor, "*batch"]:
    """-log P(signs) for targets of ±1, summed over the last axis.

    With no channels at all, that sum is 0.
    """
    # BEGIN SOLUTION
    agreement = signs * logits
    # Concept: each sign's negative log-likelihood
    nats = F.softplus(-agreement)
    return torch.sum(nats, dim=-1)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_bernoulli_nll", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("bernoulli_nll")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_bernoulli_nll", "locked": true, "points": 12, "schema_version": 3, "solution": false}
check("bernoulli_nll")

# %%
if ready("bernoulli_nll"):
    vrnn_plots.lines(
        ramp,
        {f"target {sign:+}": bernoulli_nll(0 * ramp + sign, ramp) for sign in (1, -1)},
        ("logit", "loss (nats)"),
        "Two mirrored curves that cross at 0.69. "
        "Each nears zero on its correct side and rises straight on the other.",
    )

# %% [markdown]
# ## <%= section("The cell") %>
#
# One step of the VRNN is four operations on the same four things. Circles are random, and diamonds are computed.

# %%
vrnn_plots.cell_diagram()

# %% [markdown] tags=["full", "pytorch"]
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


# %% tags=["full", "pytorch"]
def features(value: Float[Tensor, "batch width"], layer: Layer) -> Float[Tensor, "batch hidden"]:
    """A worked example: phi_x and phi_z are both this. A layer is linear unless you give it an
    activation.
    """
    return layer(value, relu)


# %% tags=["full"]
print("Joined along the last axis:", tf.concat([tensor([[1, 1]]), tensor([[0]])], axis=-1).numpy())

# %% tags=["pytorch"]
print("Joined along the last axis:", torch.cat([tensor([[1, 1]]), tensor([[0]])], dim=-1))

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("prior", "easy", 5) %>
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


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "prior", "locked": false, "schema_version": 3, "solution": true}
def prior(
    h: Float[Tensor, "batch state"], hidden_layer: Layer, head: Head
) -> tuple[Float[Tensor, "batch latent"], Float[Tensor, "batch latent"]]:
    """(mu, sigma) of z before the frame is seen."""
    # BEGIN SOLUTION
    # Concept: the hidden layer's output
    hidden = hidden_layer(h, tf.nn.relu)
    mu, sigma = head(hidden)
    return mu, sigma
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "prior", "locked": false, "schema_version": 3, "solution": true}
def prior(
    h: Float[Tensor, "batch state"], hidden_layer: Layer, head: Head
) -> tuple[Float[Tensor, "batch latent"], Float[Tensor, "batch latent"]]:
    """(mu, sigma) of z before the frame is seen."""
    # BEGIN SOLUTION
    # Concept: the hidden layer's output
    hidden = hidden_layer(h, torch.relu)
    mu, sigma = head(hidden)
    return mu, sigma
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_prior", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("prior")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("encoder", "easy", 5) %>
#
# The encoder answers the same question with the frame in hand.
#
# $$\mu_q, \sigma_q = \text{head}\big(\mathrm{relu}(\mathrm{hidden\_layer}([\varphi_x(x_t), h_{t-1}]))\big).$$
#
# <details><summary>Hint: The shapes are right and the values wrong</summary>
#
# Either order of joining could be trained, but saved weights fit only one. Use the equation's.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "encoder", "locked": false, "schema_version": 3, "solution": true}
def encoder(
    x_features: Float[Tensor, "batch hidden"],
    h: Float[Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
) -> tuple[Float[Tensor, "batch latent"], Float[Tensor, "batch latent"]]:
    """(mu, sigma) of z once the frame is seen."""
    # BEGIN SOLUTION
    joined = tf.concat([x_features, h], axis=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, tf.nn.relu)
    return head(hidden)
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "encoder", "locked": false, "schema_version": 3, "solution": true}
def encoder(
    x_features: Float[Tensor, "batch hidden"],
    h: Float[Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
) -> tuple[Float[Tensor, "batch latent"], Float[Tensor, "batch latent"]]:
    """(mu, sigma) of z once the frame is seen."""
    # BEGIN SOLUTION
    joined = torch.cat([x_features, h], dim=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, torch.relu)
    return head(hidden)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_encoder", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("encoder")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("decoder", "easy", 10) %>
#
# The decoder turns $z_t$ into a distribution over frames. One hidden layer $k$ feeds both kinds of channel:
#
# $$k = \mathrm{relu}(\mathrm{hidden\_layer}([\varphi_z(z_t), h_{t-1}])), \qquad
# \mu_x, \sigma_x = \text{head}(k), \qquad \ell = \mathrm{sign\_layer}(k).$$
#
# Given $z_t$, the channels are independent. When there are no signs, `sign_layer` gives an empty `[batch, 0]` tensor,
# so you need no special case.
#
# <details><summary>Hint: The logits are wrong</summary>
#
# `bernoulli_nll` wants them raw: any number, positive or negative.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "decoder", "locked": false, "schema_version": 3, "solution": true}
def decoder(
    z_features: Float[Tensor, "batch hidden"],
    h: Float[Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
    sign_layer: Layer,
) -> tuple[Float[Tensor, "batch real"], Float[Tensor, "batch real"], Float[Tensor, "batch signs"]]:
    """(mu, sigma, logits) of the frame."""
    # BEGIN SOLUTION
    joined = tf.concat([z_features, h], axis=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, tf.nn.relu)
    mu, sigma = head(hidden)
    logits = sign_layer(hidden)
    return mu, sigma, logits
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "decoder", "locked": false, "schema_version": 3, "solution": true}
def decoder(
    z_features: Float[Tensor, "batch hidden"],
    h: Float[Tensor, "batch state"],
    hidden_layer: Layer,
    head: Head,
    sign_layer: Layer,
) -> tuple[Float[Tensor, "batch real"], Float[Tensor, "batch real"], Float[Tensor, "batch signs"]]:
    """(mu, sigma, logits) of the frame."""
    # BEGIN SOLUTION
    joined = torch.cat([z_features, h], dim=-1)
    # Concept: the hidden layer's output
    hidden = hidden_layer(joined, torch.relu)
    mu, sigma = head(hidden)
    logits = sign_layer(hidden)
    return mu, sigma, logits
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_decoder", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("decoder")

# %% [markdown] tags=["full", "pytorch"]
# Here are the three networks with small random weights, everything of width 1. As the frame changes, the prior cannot
# move. The encoder moves, and so does the decoder, which reads the encoder's mean.

# %% tags=["full", "pytorch"]
if ready("dense", "gaussian_head", "prior", "encoder", "decoder"):
    toy_rng = np.random.default_rng(3)

    def toy_layer(inputs: int, outputs: int) -> Layer:
        weight = toy_rng.normal(0, inputs**-0.5, (inputs, outputs))
        return as_layer(tensor(weight), tensor([0] * outputs))

    def toy_head() -> Head:  # `partial` fills in some of a function's arguments.
        return partial(
            gaussian_head, mu_layer=toy_layer(8, 1), sigma_layer=toy_layer(8, 1), floor=SIGMA_FLOOR
        )

    fixed_h = 0 * ramp + 1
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

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("recurrence", "medium", 15) %>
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
# <% if full %>See `tf.split`.<% else %>See `torch.chunk`.<% endif %> Its default axis is the first, which is not the
# one that you want.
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
State = tuple[Tensor, Tensor]  # (h, c), each [batch, state]


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "recurrence", "locked": false, "schema_version": 3, "solution": true}
def recurrence(
    x_features: Float[Tensor, "batch hidden"],
    z_features: Float[Tensor, "batch hidden"],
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "recurrence", "locked": false, "schema_version": 3, "solution": true}
def recurrence(
    x_features: Float[Tensor, "batch hidden"],
    z_features: Float[Tensor, "batch hidden"],
    state: State,
    gate_layer: Layer,
) -> State:
    """The next (h, c). `gate_layer` gives [batch, 4 * state]. The two features need not be equally
    wide.
    """
    # BEGIN SOLUTION
    h, c = state
    gates = gate_layer(torch.cat([x_features, z_features, h], dim=-1))
    i, f, g, o = torch.chunk(gates, 4, dim=-1)
    # Concept: the new memory
    new_c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
    # Concept: the new hidden state
    new_h = torch.sigmoid(o) * torch.tanh(new_c)
    return new_h, new_c
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_recurrence", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("recurrence")

# %% [markdown] tags=["full", "pytorch"]
# Put a 1 in the memory, feed in nothing, and the forget gate alone decides how long it lasts.

# %% tags=["full", "pytorch"]
if ready("dense", "recurrence"):
    memories, nothing = {}, tensor([[0]])
    for forget_bias in (0.0, 2.0, 4.0):
        only_forget = as_layer(tensor(np.zeros((3, 4))), tensor([0, forget_bias, 0, 0]))
        toy_states = [(nothing, tensor([[1]]))]
        for _ in range(30):
            toy_states.append(recurrence(nothing, nothing, toy_states[-1], only_forget))
        memories[f"f = {forget_bias:g}"] = [toy_state[1] for toy_state in toy_states]
    vrnn_plots.lines(
        range(31),
        memories,
        ("step", "memory c"),
        "The memory halves each step at f = 0, and fades slowly at f = 4.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### Putting weights into the parts
#
# This is provided. Read `Cell` and `Step`, which you will use, and skim the rest. `new_weights` makes the dictionary,
# and `build_cell` fills it into your functions, so that `cell.prior(h)` is your `prior` with its layers in place. The
# same code builds the rivals of part <%= number("Experiments") %> by leaving layers out.

# %% [markdown] tags=["lab"]
# The four are small networks, and they are provided, in a `Cell`. None of them reads $x_t$ or $z_t$ raw: each first
# goes through a layer of its own, which gives its **features**. The recurrence is an LSTM, whose state is a pair `(h,
# c)`. The memory `c` is private, and `h` is the part that the other networks read.


# %%
class Cell(NamedTuple):
    phi_x: Callable[[Tensor], Tensor]  # (x) gives x_features
    phi_z: Callable[[Tensor], Tensor]  # (z) gives z_features
    prior: Callable[..., tuple[Tensor, Tensor]]  # (h) gives (mu, sigma)
    encoder: Callable[..., tuple[Tensor, Tensor]]  # (x_features, h) gives (mu, sigma)
    reparameterize: Callable[..., Tensor]  # (mu, sigma, eps) gives a sample
    decoder: Callable[..., tuple[Tensor, ...]]  # (z_features, h) gives (mu, sigma, logits)
    recurrence: Callable[..., State]  # (x_features, z_features, state) gives the next state


class Step(NamedTuple):
    """All that the loss needs from one step."""

    prior_mu: Tensor  # [batch, latent]
    prior_sigma: Tensor
    posterior_mu: Tensor  # [batch, latent], from the encoder
    posterior_sigma: Tensor
    z: Tensor  # [batch, latent]
    mu: Tensor  # [batch, real], from the decoder
    sigma: Tensor
    logits: Tensor  # [batch, signs]


# %% tags=["full"]
def trainable(values: np.ndarray) -> Tensor:
    return tf.Variable(tensor(values))


def zeros_for(batch: Tensor, width: int) -> Tensor:
    return tf.zeros((tf.shape(batch)[0], width))


# %% tags=["pytorch"]
def trainable(values: np.ndarray) -> Tensor:
    """It requires a gradient only during an update, so that no other result drags a graph along."""
    return tensor(values)


def zeros_for(batch: Tensor, width: int) -> Tensor:
    return batch.new_zeros(len(batch), width)


# %% tags=["full", "pytorch"]
Weights = dict[str, Any]


def layer_shapes(
    kind: str, real: int, signs: int, state: int, hidden: int, latent: int, labels: int = 0
) -> dict[str, tuple[int, int]]:
    """(inputs, outputs) of every layer of a "VRNN", a "VRNN-I" (no learned prior) or an "RNN" (no z
    at all). Only the model that speaks has labels.
    """
    z_features, context = 0 if kind == "RNN" else hidden, state + labels
    shapes = {"phi_x": (real + signs, hidden), "gates": (hidden + z_features + context, 4 * state)}
    networks = {"decoder": (z_features + context, real)}
    if kind != "RNN":
        shapes["phi_z"] = (latent, hidden)
        networks["encoder"] = (hidden + context, latent)
    if kind == "VRNN":
        networks["prior"] = (context, latent)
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
        weights[f"{name}_weight"] = trainable(rng.normal(0, deviation, (inputs, outputs)))
        weights[f"{name}_bias"] = trainable(np.zeros(outputs))
    return weights


def latent_size(weights: Weights) -> int:
    return weights["phi_z_weight"].shape[0] if "phi_z_weight" in weights else 0


def blank_state(weights: Weights, frames: Float[Tensor, "batch time channels"]) -> State:
    """The state before the first of these frames: all zeros."""
    zeros = zeros_for(frames, weights["gates_bias"].shape[0] // 4)
    return zeros, zeros


def build_cell(weights: Weights) -> Cell:
    def layer(name: str) -> Layer:
        if f"{name}_weight" not in weights:
            # An empty slice: on some CPUs, a matrix product with no columns can crash.
            return lambda x, activation=None: x[:, :0]
        return as_layer(weights[f"{name}_weight"], weights[f"{name}_bias"])

    def standard_normal(*inputs: Tensor) -> Gaussian:
        zeros = zeros_for(inputs[0], latent_size(weights))
        return zeros, zeros + 1

    def network(function: Callable[..., Any], name: str, *more_layers: Layer) -> Callable[..., Any]:
        def head(hidden: Tensor) -> Gaussian:
            return gaussian_head(hidden, layer(f"{name}_mu"), layer(f"{name}_sigma"), SIGMA_FLOOR)

        if f"{name}_hidden_weight" not in weights:
            return standard_normal
        return lambda *inputs: function(*inputs, layer(f"{name}_hidden"), head, *more_layers)

    def next_state(x_features: Tensor, z_features: Tensor, state: State) -> State:
        h, c = recurrence(x_features, z_features, state, layer("gates"))
        return h, c

    cell = Cell(
        phi_x=lambda x: features(x, layer("phi_x")),
        phi_z=lambda z: features(z, layer("phi_z")),
        prior=network(prior, "prior"),
        encoder=network(encoder, "encoder"),
        reparameterize=reparameterize,
        decoder=network(decoder, "decoder", layer("decoder_signs")),
        recurrence=next_state,
    )
    # Weights can bring a change of wiring with them. Those of the model that speaks will.
    return weights["rewire"](cell) if "rewire" in weights else cell


# %% [markdown]
# ### <%= question("too_good_to_be_true", "A loss too good to be true", "three to five sentences") %>
#
# Before you wire up the diagram, learn from a friend who has. Their step draws $z_t$ and runs the recurrence as it
# should, but then gives the *new* `h` to the prior, and to the prior alone. Their KL is nearly zero, their
# reconstructions are excellent and their loss is far below everyone else's, on held-out clips too. Explain all three
# observations. Is their loss still a bound on the likelihood? To generate, they have to give the prior the old `h`.
# What will their speech be like, and why?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "too_good_to_be_true", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# The new h has seen x_t and z_t, so the prior can copy the encoder, and the KL falls to nearly zero however much z
# holds. With information free, the encoder passes the whole frame through z and the decoder shrinks sigma, which gives
# excellent reconstructions and a very low loss. Held-out clips leak in the same way, so this is not overfitting and no
# held-out set reveals it. The loss bounds nothing: a "prior" that depends on the frame that it is to generate does not
# define a normalised distribution over sequences. In generation there is no x_t to read, so the prior gets a state that
# it was never trained to predict from, z does not resemble what the decoder knows, and the output is poor.
#
# Rubric:
# - 1 point: The frame leaks into the prior, which copies the encoder, so z is free and carries the whole frame.
#   For the student: Why the KL vanishes while the reconstructions improve.
# - 1 point: Held-out clips leak equally, and the loss is no bound, with a reason.
#   For the student: What the held-out loss means here.
# - 1 point: Generation fails, because the frame that the prior relied on is not there.
#   For the student: What happens in generation.

# %% [markdown] tags=["lab"] nbgrader={"grade": true, "grade_id": "too_good_to_be_true", "locked": false, "points": 12, "schema_version": 3, "solution": true}
# The new h has seen x_t and z_t, so the prior can copy the encoder, and the KL falls to nearly zero however much z
# holds. With information free, the encoder passes the whole frame through z and the decoder shrinks sigma, which gives
# excellent reconstructions and a very low loss. Held-out clips leak in the same way, so this is not overfitting and no
# held-out set reveals it. The loss bounds nothing: a "prior" that depends on the frame that it is to generate does not
# define a normalised distribution over sequences. In generation there is no x_t to read, so the prior gets a state that
# it was never trained to predict from, z does not resemble what the decoder knows, and the output is poor.
#
# Rubric:
# - 4 points: The frame leaks into the prior, which copies the encoder, so z is free and carries the whole frame.
#   For the student: Why the KL vanishes while the reconstructions improve.
# - 4 points: Held-out clips leak equally, and the loss is no bound, with a reason.
#   For the student: What the held-out loss means here.
# - 4 points: Generation fails, because the frame that the prior relied on is not there.
#   For the student: What happens in generation.

# %% [markdown]
# ### <%= exercise("vrnn_step", "medium", 20) %>
#
# Now wire up the diagram, for a frame that we **have** and want to explain, as part
# <%= number("The data and the idea") %> describes. The comments in `Cell` say how to call each part; pass the arguments
# by position. Take care which distribution $z_t$ is drawn from, and which state each part may read.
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
    x: Float[Tensor, "batch channels"],
    state: State,
    eps: Float[Tensor, "batch latent"],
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


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_vrnn_step", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("vrnn_step")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_vrnn_step", "locked": true, "points": 20, "schema_version": 3, "solution": false}
check("vrnn_step")

# %% [markdown]
# Gradients reveal the wiring. A square is filled where an output depends on an input by any path, so the decoder
# depends on `x` through $z$. The prior's row must have **one** filled square, and only the next state may depend on
# `c`.

# %% tags=["full", "pytorch"]
CELL: tuple[str, ...] = (
    "dense",
    "gaussian_head",
    "reparameterize",
    "prior",
    "encoder",
    "decoder",
    "recurrence",
    "vrnn_step",
)


def small_cell() -> Cell:
    shapes = layer_shapes("VRNN", real=2, signs=1, state=3, hidden=16, latent=3)
    return build_cell(new_weights(shapes, SEED))


# %% tags=["lab"]
CELL = ("reparameterize", "vrnn_step")


def small_cell() -> Cell:
    networks = vrnn_lab.Networks(SEED, real=2, state=3, hidden=16, latent=3)
    return Cell(reparameterize=reparameterize, **networks.parts(digits=[7] * 4))


# %%
if ready(*CELL):
    causes = dict(
        zip(("x", "h", "c", "eps"), white_noise.numpy()[:48].reshape(4, 4, 3), strict=True)
    )

    def effect(place: int, x: Tensor, h: Tensor, c: Tensor, eps: Tensor) -> Tensor:
        step, state = vrnn_step(x, (h, c), eps, small_cell())
        return (*step, *state)[place]

    places = {"prior": 0, "encoder": 2, "z": 4, "decoder": 5, "next h": 8, "next c": 9}
    vrnn_plots.wiring({name: slopes(partial(effect, at), **causes) for name, at in places.items()})

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Whole sequences") %>

# %% [markdown] tags=["full"]
# A step is some fifty small operations, and Python is slow at handing them out one by one. `tf.function` runs your
# Python once on placeholders, records a **graph** (this is *tracing*), and from then on runs the graph. A Python loop
# would be copied into the graph once per step, and traced again for every new length. A loop over `tf.range` becomes a
# single loop *inside* the graph. Three things change in such a loop, and the worked example shows them all.


# %% tags=["full"]
def fading_echo(values: Float[Tensor, "batch time"]) -> Float[Tensor, "batch time"]:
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

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("unroll", "hard", 25) %>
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
# <% if full %>
# The check traces your function **once, with the batch size and the length unknown**, and runs that graph on several
# sizes. Do not add `@tf.function` yourself.
# <% else %>
# A Python loop is fine: autograd follows it, and gradients must flow back through every step.
# <% endif %>
# Padding needs no care here: it comes after the real frames, so it cannot affect them, and the loss will ignore it.
#
# <% if full %>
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
# <% else %>
# <details><summary>Hint: I have a list of Steps, and need a Step of tensors</summary>
#
# A `Step` is a tuple, so the list is a table with a row for each time, and you want its columns. `Step(*fields)` makes
# a `Step` from a list.
#
# </details>
#
# <details><summary>Hint: The shapes are wrong</summary>
#
# `torch.stack` makes a new axis, and `torch.cat` lengthens one that is there. Both use the first by default.
#
# </details>
#
# <details><summary>Hint: The values are right and the gradients wrong</summary>
#
# `detach`, `.data` and `torch.tensor(...)` all cut the graph. The last step's loss must reach the first step.
#
# </details>
# <% endif %>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "unroll", "locked": false, "schema_version": 3, "solution": true}
def unroll(
    step: Callable[[Tensor, State, Tensor], tuple[Step, State]],
    frames: Float[Tensor, "batch time channels"],
    state: State,
    eps: Float[Tensor, "batch time latent"],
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "unroll", "locked": false, "schema_version": 3, "solution": true}
def unroll(
    step: Callable[[Tensor, State, Tensor], tuple[Step, State]],
    frames: Float[Tensor, "batch time channels"],
    state: State,
    eps: Float[Tensor, "batch time latent"],
) -> tuple[Step, State]:
    """Call `step(x, state, eps)` at each time, with that time's frame and noise.

    Returns one `Step` whose fields are [batch, time, ...], and the state after the last frame.
    """
    # BEGIN SOLUTION
    steps = []
    for t in range(frames.shape[1]):
        fields, state = step(frames[:, t], state, eps[:, t])
        steps.append(fields)
    return Step(*[torch.stack(field, dim=1) for field in zip(*steps, strict=True)]), state
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_unroll", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("unroll")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("vrnn_loss", "hard", 25) %>
#
# Code the negative of the bound that you derived in written question <%= number("derive_the_bound") %>. `steps` holds
# one run of the model along each sequence, and that one draw of $z$ stands in for the expectations. Real data adds
# three things:
#
# - Sequences differ in length, so a batch is padded at the end. Only the first `lengths[b]` steps of sequence `b` are
#   **valid**.
# - Each term is given *per valid step* of the whole batch. Every valid step counts the same, so a long sequence counts
#   for more than a short one.
# - In the loss, the KL is multiplied by `kl_weight`. At 1, the loss is the negative bound per frame; part
#   <%= number("Experiments") %> finds a use for other weights.
#
# <details><summary>Hint: The reconstruction term is wrong</summary>
#
# It must account for every channel of a frame. And look at the time indices in your derivation: if you have trained a
# language model, your fingers may have done something that the bound does not.
#
# </details>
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
# <% if full %>See `tf.sequence_mask`. Tell it the length of the time axis, which can exceed the longest
# sequence.<% else %>Compare each step's number with its sequence's length, and let broadcasting make the table. The
# time axis can exceed the longest sequence.<% endif %>
#
# </details>
#
# <% if full %>
# <details><summary>Hint: It runs eagerly, but not in a graph</summary>
#
# Training traces this function. Ask for the batch size or the length as `unroll` does. Widths are always known.
#
# </details>
# <% endif %>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "vrnn_loss", "locked": false, "schema_version": 3, "solution": true}
def vrnn_loss(
    frames: Float[Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[Tensor, " batch"],
    kl_weight: float | Tensor,
    gaussian_kl: Callable[..., Tensor],
    gaussian_nll: Callable[..., Tensor],
    bernoulli_nll: Callable[..., Tensor],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""], Float[Tensor, ""]]:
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "vrnn_loss", "locked": false, "schema_version": 3, "solution": true}
def vrnn_loss(
    frames: Float[Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[Tensor, " batch"],
    kl_weight: float | Tensor,
    gaussian_kl: Callable[..., Tensor],
    gaussian_nll: Callable[..., Tensor],
    bernoulli_nll: Callable[..., Tensor],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""], Float[Tensor, ""]]:
    """(loss, kl, reconstruction), in nats per valid step. The `kl` that you return is not weighted.

    `steps` comes from `unroll`, and the last three arguments are called like your functions of the
    same names. A frame holds its real channels first, then its signs. Padding holds finite numbers
    that mean nothing. A length may be 0, but not all of them.
    """
    # BEGIN SOLUTION
    real = steps.mu.shape[-1]
    # Concept: each frame's KL
    kls = gaussian_kl(steps.posterior_mu, steps.posterior_sigma, steps.prior_mu, steps.prior_sigma)
    nlls = gaussian_nll(frames[..., :real], steps.mu, steps.sigma)
    nlls += bernoulli_nll(frames[..., real:], steps.logits)
    # Concept: which frames are real
    valid = (torch.arange(frames.shape[1]) < lengths[:, None]).float()
    share = valid / torch.sum(valid)
    kl, reconstruction = torch.sum(share * kls), torch.sum(share * nlls)
    return reconstruction + kl_weight * kl, kl, reconstruction
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_vrnn_loss", "locked": true, "points": 8, "schema_version": 3, "solution": false}
check("vrnn_loss")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("run_model", "medium", 10) %>
#
# Join **your own** parts into the whole model, from weights and frames to the loss. This is the one exercise whose
# check uses your earlier answers, so call them by name.<% if full %> Training will trace it.<% endif %>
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


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "run_model", "locked": false, "schema_version": 3, "solution": true}
def run_model(
    weights: Weights,
    frames: Float[Tensor, "batch time channels"],
    lengths: Int[Tensor, " batch"],
    eps: Float[Tensor, "batch time latent"],
    kl_weight: float | Tensor,
) -> tuple[Float[Tensor, ""], Float[Tensor, ""], Float[Tensor, ""], Step]:
    """(loss, kl, reconstruction, steps) for a batch that starts from `blank_state`."""
    # BEGIN SOLUTION
    step = partial(vrnn_step, cell=build_cell(weights))
    state = blank_state(weights, frames)
    steps, _ = unroll(step, frames, state, eps)
    loss, kl, reconstruction = vrnn_loss(
        frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll
    )
    return loss, kl, reconstruction, steps
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_run_model", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("run_model")

# %% [markdown] tags=["full", "pytorch"]
# A toy case, before any training: one sequence of 24 frames, with a sine and a cosine as its real channels and one
# sign. We can predict its loss. Small weights give $\mu \approx 0$, $\sigma \approx \mathrm{softplus}(0) \approx 0.7$
# and logits near 0. That makes about 2.1 nats for the two real channels, $\log 2 \approx 0.7$ for the sign, and hardly
# any KL: expect a loss of **about 2.9**. Padding the sequence with nonsense must not change it.


# %% tags=["full"]
def as_tensors(*arrays: Any) -> list[Tensor]:
    """Unlike `tensor`, this keeps integers as they are."""
    return [tf.constant(array) for array in arrays]


# %% tags=["pytorch"]
def as_tensors(*arrays: Any) -> list[Tensor]:
    """Unlike `tensor`, this keeps integers as they are."""
    return [torch.tensor(array) for array in arrays]


# %% tags=["full", "pytorch"]
MODEL = (*CELL, "gaussian_kl", "gaussian_nll", "bernoulli_nll", "unroll", "vrnn_loss", "run_model")

angles = 2 * np.pi * (np.arange(24) + 0.5) / 12
toy_frames = np.stack([np.sin(angles), np.cos(angles), np.sign(np.sin(angles))], axis=-1).astype(
    np.float32
)
toy_shapes = layer_shapes("VRNN", real=2, signs=1, state=16, hidden=16, latent=2)

if ready(*MODEL):
    toy_weights, toy_eps = new_weights(toy_shapes, SEED), np.asarray(white_noise[:60])
    padded_toy = np.pad(toy_frames, [(0, 6), (0, 0)], constant_values=5.0)
    for kept in (24, 30):
        toy_batch = (
            padded_toy[None, :kept],
            np.array([24], "i"),
            toy_eps.reshape(1, 30, 2)[:, :kept],
        )
        toy_x, toy_length, toy_noise = as_tensors(*toy_batch)
        *toy_terms, toy_steps = run_model(toy_weights, toy_x, toy_length, toy_noise, 1.0)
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

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Training") %>
#
# ### <%= exercise("train_step", "medium", 15) %>
#
# The Gaussian NLL divides by $\sigma^2$. When the model expects silence and hears a click, the gradient can be many
# times its usual size, and one such update can undo a minute of training. **Clipping** (Pascanu, Mikolov and Bengio,
# 2013) treats the gradients of *all* the variables as one long vector $g$, and shortens it if need be without turning
# it:
#
# $$g \leftarrow g \cdot \min\left(1, \frac{\mathrm{max\_norm}}{\lVert g \rVert}\right).$$
#
# <% if full %>
# The optimizer will be Adam (Kingma and Ba, 2015). Hand it a list of `(gradient, variable)` pairs with
# `optimizer.apply_gradients(pairs)`. The worked example of part <%= number("Layers") %> shows the tape.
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
# <% else %>
# The optimizer will be Adam (Kingma and Ba, 2015). It already knows the variables, and `optimizer.step()` moves each by
# what is in its `.grad`. The worked example of part <%= number("Layers") %> shows how that gets filled.
#
# <details><summary>Hint: The update is about twice too large</summary>
#
# The check makes two updates, and looks at the second. What did the first leave behind?
#
# </details>
#
# <details><summary>Hint: Right for small gradients, wrong for large ones</summary>
#
# `torch.nn.utils` has two functions named `clip_grad_...`, and only one keeps the direction of the whole. Read what it
# returns, and think about when it has anything to clip.
#
# </details>
# <% endif %>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
def train_step(
    compute_loss: Callable[[], tuple[Float[Tensor, ""], Any]],
    variables: list[tf.Variable],
    optimizer: Any,
    max_norm: float,
) -> tuple[Any, Float[Tensor, ""]]:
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
def train_step(
    compute_loss: Callable[[], tuple[Float[Tensor, ""], Any]],
    variables: list[Tensor],
    optimizer: Any,
    max_norm: float,
) -> tuple[Any, Float[Tensor, ""]]:
    """Make one clipped update.

    Call `compute_loss()` once: it gives (loss, report), where `report` is for the curves. Returns
    that report untouched, and the length of the gradient before clipping.
    """
    # BEGIN SOLUTION
    optimizer.zero_grad()
    loss, report = compute_loss()
    loss.backward()
    # Concept: the length of the whole gradient
    norm = torch.nn.utils.clip_grad_norm_(variables, max_norm)
    optimizer.step()
    return report, norm
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("train_step")

# %% [markdown] tags=["full", "pytorch"]
# The loop around it is provided, and you need not read it. It <% if full %>traces one graph for the whole update, and
# <% endif %>draws fresh noise each time. If you interrupt it, or restart the kernel, running the cell again goes on
# from there. A finished run is loaded.


# %% tags=["full"]
def on_arrays(function: Callable[..., Any], is_long_job: bool) -> Callable[..., dict[str, float]]:
    """From NumPy arrays to plain numbers, through one graph for every batch size and length."""
    graphs = [] if is_long_job else [function]  # Tracing takes seconds, so it must be worth it.

    def call(*arrays: Any) -> dict[str, float]:
        tensors = as_tensors(*arrays)
        if not graphs:
            shapes = [[None] * x.ndim for x in tensors]
            for shape, x in zip(shapes, tensors, strict=True):
                if x.ndim > 1:
                    shape[-1] = x.shape[-1]  # Widths never change.
            signature = list(map(tf.TensorSpec, shapes, [x.dtype for x in tensors]))
            graphs.append(tf.function(function).get_concrete_function(*signature))
        return {name: float(value) for name, value in graphs[0](*tensors).items()}

    return call


class Adam:
    """Clipped updates, at a rate that falls along half a cosine. `state` is all that they alter."""

    def __init__(self, weights: Weights, learning_rate: float, updates: int) -> None:
        self.variables = list(weights.values())
        rates = tf.keras.optimizers.schedules.CosineDecay(learning_rate, updates, alpha=0.03)
        self.optimizer = tf.keras.optimizers.Adam(rates)
        self.optimizer.build(self.variables)
        self.state = [*self.variables, *self.optimizer.variables]

    def update(self, compute_loss: Callable[[], Any]) -> tuple[Any, Tensor]:
        return train_step(compute_loss, self.variables, self.optimizer, MAX_NORM)


def training_log(label: str) -> Any:
    return scalar_log(TENSORBOARD_FOLDER, label)


mean, least = tf.reduce_mean, tf.reduce_min


# %% tags=["pytorch"]
def on_arrays(function: Callable[..., Any], is_long_job: bool) -> Callable[..., dict[str, float]]:
    """From NumPy arrays to plain numbers. On a GPU, a long job would be worth `torch.compile`."""

    def call(*arrays: Any) -> dict[str, float]:
        report = function(*as_tensors(*arrays))
        return {name: torch.as_tensor(value).item() for name, value in report.items()}

    return call


class Adam:
    """Clipped updates, at a rate that falls along half a cosine. `state` is all that they alter."""

    def __init__(self, weights: Weights, learning_rate: float, updates: int) -> None:
        self.variables = list(weights.values())
        self.optimizer = torch.optim.Adam(self.variables, learning_rate, fused=True)
        self.rates = torch.optim.lr_scheduler.CosineAnnealingLR(
            self.optimizer, updates, 0.03 * learning_rate
        )
        self.state = [*self.variables, self.optimizer, self.rates]

    def update(self, compute_loss: Callable[[], Any]) -> tuple[Any, Tensor]:
        try:
            variables = [variable.requires_grad_() for variable in self.variables]
            report, norm = train_step(compute_loss, variables, self.optimizer, MAX_NORM)
        finally:
            for variable in self.variables:
                variable.requires_grad_(False)
        self.rates.step()
        return report, norm


def training_log(label: str) -> Any:
    """The place to plug in a logger of your own: it gives `log(update, report)`."""
    return nullcontext(lambda update, report: None)


mean, least = torch.mean, torch.min

# %% tags=["full", "pytorch"]
History = dict[str, list[float]]


def draw_eps(weights: Weights, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((*frames.shape[:2], latent_size(weights)), dtype=np.float32)


def train(
    label: str,
    weights: Weights,
    batches: Iterator[tuple[np.ndarray, ...]],
    updates: int,
    learning_rate: float = LEARNING_RATE,
    warm_up: float = 0.0,
    seed: int = SEED,
    dev: Callable[[], float] | None = None,
    tell: Callable[..., Weights] = lambda weights: weights,
) -> History:
    """Change `weights` in place, and note `dev()` ten times on the way.

    The KL's weight rises from 0 to 1 over the first `warm_up` share of the updates. A batch is
    (frames, lengths), and anything after those goes to `tell`.
    """
    adam, rng, history = (
        Adam(weights, learning_rate, updates),
        np.random.default_rng(seed),
        History(),
    )

    def update(eps: Tensor, kl_weight: Tensor, *batch: Tensor) -> dict[str, Tensor]:
        def compute_loss() -> tuple[Tensor, dict[str, Tensor]]:
            loss, kl, reconstruction, steps = run_model(
                tell(weights, *batch[2:]), batch[0], batch[1], eps, kl_weight
            )
            report = {"loss": loss, "KL": kl, "reconstruction": reconstruction}
            shortest = least(batch[1])  # Up to here, nothing is padding.
            report["mean |mu|"] = mean(abs(steps.mu[:, :shortest]))
            report["mean sigma"] = mean(steps.sigma[:, :shortest])
            if steps.logits.shape[-1]:
                report["mean logit"] = mean(steps.logits)
            return loss, report

        report, norm = adam.update(compute_loss)
        return {**report, "gradient norm": norm}

    updates_left = training.steps(label, updates, [*adam.state, rng, history], (train, locals()))
    run_update = on_arrays(update, is_long_job=updates > 20)
    with training.interruptible(), training_log(label) as log:
        for since_resuming, done in enumerate(updates_left):
            # A run that goes on skips the batches that it has already seen.
            batch = next(itertools.islice(batches, 0 if since_resuming else done, None))
            kl_weight = min(1.0, done / (warm_up * updates)) if warm_up else 1.0
            report = run_update(draw_eps(weights, batch[0], rng), kl_weight, *batch)
            if not math.isfinite(report["loss"]):
                print(
                    f"\nThe loss is {report['loss']}. If all your checks pass, "
                    "lower the learning rate."
                )
                break
            if dev and (done + 1) % max(updates // 10, 2) == 0:
                report |= {"dev": dev(), "dev at": done + 1}
            log(done, report)
            for name, value in report.items():
                history.setdefault(name, []).append(value)
    return history


class Score(NamedTuple):
    """In nats per frame."""

    bound: float
    kl: float


def scorer(weights: Weights, sequences: Sequence[np.ndarray]) -> Callable[[], Score]:
    """Gives the bound on whole sequences, for the weights as they are when it is called."""

    def loss_and_kl(frames: Tensor, lengths: Tensor, eps: Tensor) -> dict[str, Tensor]:
        loss, kl = run_model(weights, frames, lengths, eps, 1.0)[:2]
        return {"loss": loss, "KL": kl}

    terms_of = on_arrays(loss_and_kl, is_long_job=len(sequences) > 20)

    def score() -> Score:
        rng, totals = np.random.default_rng(0), np.zeros(2)  # Fixed noise, so two calls agree.
        for frames, lengths in vrnn_batches.in_order_of_length(sequences):
            terms = terms_of(frames, lengths, draw_eps(weights, frames, rng))
            totals += lengths.sum() * np.array([-terms["loss"], terms["KL"]])
        return Score(*map(float, totals / sum(map(len, sequences))))

    return score


def evaluate(weights: Weights, sequences: Sequence[np.ndarray]) -> Score:
    return scorer(weights, sequences)()


def explain(weights: Weights, sequences: Sequence[np.ndarray], seed: int = SEED) -> Step:
    """Every step of the model on these sequences, for plotting."""
    frames, lengths = vrnn_batches.pad(sequences)
    eps = draw_eps(weights, frames, np.random.default_rng(seed))
    return run_model(weights, tensor(frames), as_tensors(lengths)[0], tensor(eps), 1.0)[3]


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


ACTIVE_KL = 0.02  # Nats a frame. Below this, we say that a coordinate is not in use.
models: dict[str, Weights] = {}


def trained(*names: str) -> bool:
    if missing := [name for name in names if name not in models]:
        print(f"First run the cell above that trains: {', '.join(missing)}.")
    return not missing


# %% [markdown] tags=["full", "pytorch"]
# ### A tiny run that must overfit
#
# A model that cannot memorise one sequence has a bug, and this finds it in seconds. The loss should fall from about 2.9
# to **below −4**. It can never pass −7.37, which is what the floor on $\sigma$ allows for two channels. The KL should
# end near 0: with only one sequence in the world, $z$ has nothing to tell.

# %% tags=["full", "pytorch"]
TRAINING = (*MODEL, "train_step")

if ready(*TRAINING):
    models["toy"] = new_weights(toy_shapes, SEED)
    toy_batches = itertools.repeat(vrnn_batches.pad([toy_frames] * 4))
    toy_history = train("toy", models["toy"], toy_batches, 50 if QUICK else 400, learning_rate=0.01)
    vrnn_plots.curves(
        {"toy": toy_history},
        "On the toy sequence, the loss and sigma fall steadily. The KL ends near 0.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### Real speech
#
# Each update sees a batch of short excerpts, cut from the clips at random places. This takes about a minute.
#
# We quote the bound **per audio sample**, which is the bound per frame divided by 80; higher is better. (The training
# curves show the loss per frame, where lower is better.) A model that knew only the overall loudness would get about
# −1.42. The training loss will look worse than the dev bound: an excerpt starts with no past to go on, and excerpts
# catch less of the easy silence at the ends of a clip.
#
# Read the loss as the length of a message. The KL is the cost of telling $z_t$, and the reconstruction term is the cost
# of then telling the frame.


# %% tags=["full", "pytorch"]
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
    kind: str, clips: Sequence[fsdd.Clip], seed: int = SEED, dev: Sequence[np.ndarray] = ()
) -> tuple[Weights, History]:
    weights = new_weights(speech_shapes(kind), seed)
    batches = vrnn_batches.speech_crops([clip.samples for clip in clips], BATCH, CROP, seed)
    score = scorer(weights, dev)
    watch = (lambda: score().bound / fsdd.FRAME) if dev else None
    return weights, train(
        kind, weights, batches, SPEECH_UPDATES, LEARNING_RATE, WARM_UP, seed, watch
    )


def dev_figure(arrays: dict[str, np.ndarray], passes: Callable[..., bool]) -> float | None:
    """How saved weights are judged: by your own bound, once its checks pass."""
    if not passes(*MODEL):
        return None
    weights = {name: tensor(array) for name, array in arrays.items()}
    return (
        evaluate(weights, [fsdd.to_frames(clip.samples) for clip in fsdd.load().dev]).bound
        / fsdd.FRAME
    )


histories: dict[str, History] = {}
scores: dict[str, Score] = {}
tried: dict[str, History] = {}

# %% tags=["full", "pytorch"]
if ready(*TRAINING):
    models["VRNN"], histories["VRNN"] = train_on_speech("VRNN", speech.train, SEED, dev_speech)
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
    choices = f"{SPEECH_UPDATES} updates at {LEARNING_RATE}, widths {STATE}/{HIDDEN}/{LATENT}"
    tried[f"{len(tried) + 1}: {choices}"] = histories["VRNN"]
    vrnn_plots.dev_curves(tried, kl_by_coordinate(models["VRNN"], dev_speech[::5]), ACTIVE_KL)
    save_weights(models["VRNN"])

# %% [markdown] tags=["full", "pytorch"]
# ### The trained result: your decision
#
# **<%= points("trained_result") %> points**
#
# The cell above saved your weights. They are marked on the same bound, over the 300 test clips, and the check below
# estimates your points from the dev clips. Those happen to be easier by about 0.07, so **aim for a dev bound of 0.55**.
# The given settings earn about two thirds of the points, and one or two well-chosen changes earn the rest. Read the
# figures above before you touch anything:
#
# | If this held the model back | you would see |
# | --- | --- |
# | Too few updates | A dev bound that still climbs steeply at the end |
# | Overfitting | A dev bound that falls while the training loss improves |
# | Too high a learning rate | A loss that jumps up and has to recover |
# | Too narrow a $z$ | Every coordinate of $z$ carrying a nat or more. With room to spare, some carry far less |
# | A decoder that ignores $z$ | Little KL, and most coordinates of $z$ not in use |
# | Too small a network | None of these, and a better bound once you double `STATE` or `HIDDEN` |
#
# Change a setting boldly, by a factor of two or more. Run the settings cell, and then the cell above again. Each run
# adds its dev curve to the figure, and a worse run never replaces better weights. Settle this before you go on: the
# figures in the text below are for a model that earns all the points, and part <%= number("Experiments") %> trains its
# rivals with your settings.
#
# Sizes are read from the saved file. The frame size, the scaling of the data and the floor on $\sigma$ are fixed,
# because changing them would change what a nat means.

# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Generation") %>

# %% [markdown] tags=["lab"]
# ## <%= section("Make it speak") %>
#
# Time to train. The loop is provided: it walks your `vrnn_step` along each word, and adds up the costs that your three
# functions give. The networks are also told which digit is being said. This takes about half a minute, and you can
# start on the next exercise meanwhile.
#
# The loss should fall from over 300 nats a frame to **about 25**. Notice that the KL *rises*, as the model
# learns that $z$ is worth paying for.

# %% tags=["lab"]
PIECES = (*CELL, "gaussian_kl", "gaussian_nll", "bernoulli_nll")
networks: Any = None


def cell_for(digits: list[int]) -> Cell:
    return Cell(reparameterize=reparameterize, **networks.parts(digits))


if ready(*PIECES):
    networks = vrnn_lab.Networks(SEED)
    costs = vrnn_lab.Costs(gaussian_kl, gaussian_nll, bernoulli_nll)
    history = vrnn_lab.train(networks, words, UPDATES, SEED, cell_for, vrnn_step, costs)
    vrnn_plots.curves(
        {SPEAKER: history}, "The loss and the reconstruction term fall, and the KL rises."
    )

# %% [markdown]
# ### <%= exercise("sample_step", "medium", 15) %>
#
# To make something new, follow the three-line story of part <%= number("The data and the idea") %>. There is no frame
# to look at now, and all the randomness is handed to you:
#
# | Noise | Is for |
# | --- | --- |
# | `eps_z` | $z_t$ |
# | `eps_x` | The frame's real channels |
# | `uniform` | Its signs. Each is +1 where `uniform` is **below** its probability of being +1, and −1 elsewhere |
#
# The frame is the real channels followed by the signs.
#
# <details><summary>Hint: What do I give the encoder?</summary>
#
# Does the story mention it?
#
# </details>
#
# <details><summary>Hint: The signs are wrong</summary>
#
# `uniform` lies between 0 and 1, and a logit does not. <% if full %>`tf.where`<% else %>`torch.where`<% endif %>
# chooses between two values.
#
# </details>
#
# <details><summary>Hint: The frame is right and the state is wrong</summary>
#
# The model must hear what it has really said, noise and signs included, and through the same features as in training.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "sample_step", "locked": false, "schema_version": 3, "solution": true}
def sample_step(
    state: State,
    eps_z: Float[Tensor, "batch latent"],
    eps_x: Float[Tensor, "batch real"],
    uniform: Float[Tensor, "batch signs"],
    cell: Cell,
) -> tuple[
    Float[Tensor, "batch channels"],
    Float[Tensor, "batch real"],
    Float[Tensor, "batch real"],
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


# %% tags=["pytorch", "lab"] nbgrader={"grade": false, "grade_id": "sample_step", "locked": false, "schema_version": 3, "solution": true}
def sample_step(
    state: State,
    eps_z: Float[Tensor, "batch latent"],
    eps_x: Float[Tensor, "batch real"],
    uniform: Float[Tensor, "batch signs"],
    cell: Cell,
) -> tuple[
    Float[Tensor, "batch channels"],
    Float[Tensor, "batch real"],
    Float[Tensor, "batch real"],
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
    signs = torch.where(uniform < torch.sigmoid(logits), 1.0, -1.0)
    frame = torch.cat([cell.reparameterize(mu, sigma, eps_x), signs], dim=-1)
    return frame, mu, sigma, cell.recurrence(cell.phi_x(frame), z_features, state)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_sample_step", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("sample_step")

# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_sample_step", "locked": true, "points": 20, "schema_version": 3, "solution": false}
check("sample_step")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("generate", "medium", 15) %>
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
# `observe` and `imagine` will be your `vrnn_step` and `sample_step`, with the cell and fresh noise filled
# in.<% if full %> This function is never traced, so Python's loops and lists are fine.<% endif %>
#
# <details><summary>Hint: Right without a primer, wrong with one</summary>
#
# Everything that the model knows of the primer is in the state. Follow that variable from the first line to the last.
#
# </details>
#
# <details><summary>Hint: The shapes are wrong</summary>
#
# <% if full %>`tf.stack`<% else %>`torch.stack`<% endif %> makes a new axis wherever you tell it to. The primer is not
# part of the result.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "generate", "locked": false, "schema_version": 3, "solution": true}
def generate(
    observe: Callable[[Tensor, State], State],
    imagine: Callable[[State], tuple[Tensor, Tensor, Tensor, State]],
    primer: Float[Tensor, "batch given channels"],
    state: State,
    num: int,
) -> tuple[
    Float[Tensor, "batch num channels"],
    Float[Tensor, "batch num real"],
    Float[Tensor, "batch num real"],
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "generate", "locked": false, "schema_version": 3, "solution": true}
def generate(
    observe: Callable[[Tensor, State], State],
    imagine: Callable[[State], tuple[Tensor, Tensor, Tensor, State]],
    primer: Float[Tensor, "batch given channels"],
    state: State,
    num: int,
) -> tuple[
    Float[Tensor, "batch num channels"],
    Float[Tensor, "batch num real"],
    Float[Tensor, "batch num real"],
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
    return torch.stack(frames, dim=1), torch.stack(mus, dim=1), torch.stack(sigmas, dim=1)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_generate", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("generate")

# %% [markdown] tags=["full", "pytorch"]
# First the toy model, whose right answer we know. Primed on the first 1 or 7 frames of its sine wave, it should carry
# on from that point, along the dots. It is fed its own noisy output, so it may slip a little near the end.


# %% tags=["full", "pytorch"]
def dream(
    weights: Weights,
    num: int,
    primer: np.ndarray | None = None,
    count: int = 1,
    noise: float = 1.0,
    seed: int = SEED,
    temperature: float = 1.0,
) -> list[np.ndarray]:
    """Frames, mus and sigmas of `count` continuations of a [given, channels] primer. `temperature`
    scales all the randomness, and `noise` scales eps_x once more.
    """
    cell, rng = build_cell(weights), np.random.default_rng(seed)
    channels, real = weights["phi_x_weight"].shape[0], weights["decoder_mu_bias"].shape[0]

    def normal(width: int) -> Tensor:
        return tensor(temperature * rng.standard_normal((count, width)))

    def observe(x: Tensor, state: State) -> State:
        return vrnn_step(x, state, normal(latent_size(weights)), cell)[1]

    def imagine(state: State) -> tuple[Tensor, Tensor, Tensor, State]:
        # At temperature 1 this is uniform, and at 0 it is one half.
        uniform = tensor(expit(temperature * rng.logistic(size=(count, channels - real))))
        return sample_step(state, normal(latent_size(weights)), noise * normal(real), uniform, cell)

    given = np.zeros((0, channels)) if primer is None else primer
    primers = tensor(np.repeat(given[None], count, axis=0))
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

# %% [markdown] tags=["full", "pytorch"]
# ### Listen
#
# **Turn your volume down first, and do not expect words yet**: those come in part <%= number("Make it speak") %>. A
# minute of training on raw samples gives a muffled murmur under a layer of hiss, which swells and fades at about the
# pace of syllables. The paper's models were far larger, and trained on far more speech. Its figures are for other data
# and other frames, so they cannot be compared with yours.
#
# First, reconstruction: the encoder hears each frame, and we play the decoder's means. This is the part of the sound
# that passes through $z$.

# %% tags=["full", "pytorch"]
if ready(*TRAINING) and trained("VRNN"):
    vrnn_plots.listen(
        {
            "A real “7”": example_frames,
            "Its reconstruction": explain(models["VRNN"], [example_frames]).mu.numpy(),
        },
        "A spoken seven beside its reconstruction, "
        "which keeps the outline and the low bands and loses the high ones.",
    )

# %% [markdown] tags=["full", "pytorch"]
# Now generation. Change `seed` to hear others. The *means* leave out the noise that the decoder adds to each sample.

# %% tags=["full", "pytorch"]
if ready(*GENERATION) and trained("VRNN"):
    opening = example_frames[: len(example_frames) // 2]
    babble, babble_means = dream(models["VRNN"], 100, seed=1)[:2]
    vrnn_plots.listen(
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

# %% [markdown] tags=["full", "pytorch"]
# To try your own voice, record a word as a WAV file and put its path in `MY_WAV` in the settings. (On Colab, upload it
# with the Files panel.) The model knows only six speakers, so expect a lower bound.

# %% tags=["full", "pytorch"]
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
        vrnn_plots.listen(
            {
                "You": my_frames,
                "Reconstructed": explain(models["VRNN"], [my_frames]).mu.numpy(),
                "Half of it, continued": np.concatenate(
                    [my_opening, dream(models["VRNN"], 75, my_opening)[0][0]]
                ),
            },
            "Your recording, its reconstruction, and the model's continuation of its first half.",
        )

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Experiments") %>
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
# moments. A rotation keeps volumes, so its likelihood is exact and in the same nats. Make a guess at the winner before
# you run it.
#
# Three more runs take about three minutes. With settings that earn all the points, expect about **0.63** nats a sample
# for the VRNN, **0.53** for VRNN-I and **0.04** for the RNN.


# %% tags=["full", "pytorch"]
def to_frequencies(frames: np.ndarray) -> np.ndarray:
    return dct(frames, norm="ortho")


def train_on_frequencies(
    clips: Sequence[fsdd.Clip], seed: int = SEED, kind: str = "RNN"
) -> tuple[Weights, History]:
    weights = new_weights(speech_shapes(kind), seed)
    crops = vrnn_batches.speech_crops([clip.samples for clip in clips], BATCH, CROP, seed)
    batches = ((to_frequencies(frames), lengths) for frames, lengths in crops)
    return weights, train(f"{kind}-DCT", weights, batches, SPEECH_UPDATES, LEARNING_RATE, seed=seed)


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

# %% tags=["full", "pytorch"]
if ready(*GENERATION) and trained("VRNN", "VRNN-I", "RNN", "RNN-DCT"):
    opening = example_frames[: len(example_frames) // 3]
    continued = {
        name: dream(models[name], 75, opening, seed=4)[0] for name in ("VRNN", "VRNN-I", "RNN")
    }
    continued["RNN-DCT"] = idct(
        dream(models["RNN-DCT"], 75, to_frequencies(opening), seed=4)[0], norm="ortho"
    )
    vrnn_plots.listen(
        continued,
        "Four continuations of one word. The RNN's spectrogram is even from top to bottom.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("reading_the_comparison", "Reading the comparison", "five to seven sentences") %>
#
# (a) Two of your four figures are exact and two are bounds. What, if anything, do they prove about the true likelihood
# of the VRNN against that of the RNN, of VRNN-I, and of RNN-DCT? (b) What can the plain RNN not represent? Use the
# spectrograms, and say how $z$ and the rotation each get round it. Quote your numbers.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "reading_the_comparison", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# (a) The VRNN's true log-likelihood is at least its bound, and the bound (about 0.63 nats a sample) is already above
# the RNN's exact figure (about 0.04), so the VRNN is the better model of these clips. Two lower bounds prove nothing
# about the order of the true values: VRNN-I's lower figure might come from a looser bound. Nor does a bound below an
# exact value (RNN-DCT, about 0.73) prove that the VRNN is worse, since the size of the gap is unknown. (b) Given the
# past, the RNN draws the 80 samples of a frame independently, so whatever it cannot predict becomes white noise, which
# fills its spectrogram evenly. One draw of z moves all 80 means together, and independent noise with its own deviation
# at each frequency is correlated noise in time. A fixed rotation gains as much as z does, which suggests that most of
# the VRNN's lead here is correlation within a frame.
#
# Rubric:
# - 1 point: A bound above an exact value settles the order; the other comparisons do not, judged by their own figures.
#   For the student: What a lower bound can and cannot prove.
# - 1 point: The RNN draws a frame's samples independently, which shows as a flat spectrum.
#   For the student: The plain RNN's limit, and where it shows.
# - 1 point: Says how a shared z, and how the rotation, each correlate the samples.
#   For the student: The two ways round that limit.

# %% [markdown] tags=["full", "pytorch"]
# RNN-DCT had an advantage that the VRNN lacked, so the fair match gives both the rotated frames. Over five seeds,
# **VRNN-DCT** reaches a dev bound of 1.05 nats a sample, against the exact 0.73 of RNN-DCT. Like for like, the VRNN
# wins, and with a KL of only 2 nats a frame: the rotation now does most of what $z$ was spent on. To see for yourself,
# call `train_on_frequencies(speech.train, kind="VRNN")`. Only the model of raw frames is marked.
#
# ### Where does the model spend its nats?
#
# As in the paper, we draw the KL of each frame under the waveform, along with how far the encoder's mean has moved
# since the frame before. The waveform is the three words of part <%= number("The data and the idea") %>, joined end to
# end.

# %% tags=["full", "pytorch"]
if ready(*TRAINING) and trained("VRNN", "VRNN-I"):
    three_words = np.concatenate([fsdd.to_frames(clip.samples) for clip in three_clips])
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

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("kl_along_a_waveform", "The KL along a waveform", "four to six sentences") %>
#
# Where is the VRNN's KL high, and where is it low? Does it simply follow the loudness? Explain what you see in terms of
# what the prior and the encoder each know. Then compare the two models at the joins between words, and explain any
# difference.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "kl_along_a_waveform", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# The KL is the information about this frame that the encoder sends and that the prior, knowing only the past, lacked.
# It is lowest in the hiss at the start of "seven", where the samples are nearly independent and the decoder's own noise
# describes them as well as z could. It is high in voiced sound, even the quiet hum of the "n", because there a few
# numbers pin down the whole frame, so it does not simply follow loudness. The VRNN's KL spikes at the joins: after a
# fading word its learned prior is narrow, and a new voice takes it by surprise. VRNN-I's prior is always the same, so
# it is never confident and never that surprised, but it also cannot use the past to make an expected z cheap.
#
# Rubric:
# - 1 point: The KL is what the encoder knows and the prior does not, applied to a high and a low stretch of their plot.
#   For the student: What the KL of a frame measures, and whether that is loudness.
# - 1 point: Only the learned prior depends on the past, with an account of the joins that their plot supports.
#   For the student: The two priors at the joins between words.

# %% [markdown] tags=["full", "pytorch"]
# ### Handwriting, and posterior collapse
#
# There is a cheap way to make the KL zero: let the encoder copy the prior, and let the decoder ignore $z$. This is
# **posterior collapse**, and it can strike each coordinate of $z$ separately.
#
# On speech the KL stayed large. But a pen's next move is two numbers that the past predicts well. **KL warm-up**
# (Bowman et al., 2016; Sønderby et al., 2016) raises `kl_weight` from 0 to 1 over the first part of training. We train
# the same model twice, without and with it, in about a minute. Both are then scored with the full KL.


# %% tags=["full", "pytorch"]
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


PEN_RUNS = {"no warm-up": 0.0, "warm-up": 0.5}

if ready(*TRAINING):
    pen_histories, coordinate_kls = {}, {}
    for name, warm_share in PEN_RUNS.items():
        models[name], pen_histories[name] = train_on_pen(pen.train, warm_share)
        coordinate_kls[name] = kl_by_coordinate(models[name], dev_drawings)
        score, in_use = (
            evaluate(models[name], dev_drawings),
            np.sum(coordinate_kls[name] > ACTIVE_KL),
        )
        print(
            f"{name}: dev bound {score.bound:.2f} and KL {score.kl:.2f} nats a frame; "
            f"{in_use} of 8 coordinates in use"
        )
    vrnn_plots.curves(
        pen_histories,
        "With warm-up the KL shoots up and then comes down. Without it, the KL stays low.",
    )
    vrnn_plots.kl_bars(coordinate_kls, ACTIVE_KL)

# %% [markdown] tags=["full", "pytorch"]
# Now let both models write. Each drawing stops when the model raises its own "end" sign. In the last row, it is given
# the beginning of a real character, in black, and finishes it in eight ways. Expect strokes, corners and hooks that
# could belong to some alphabet, more than letters that you know. `noise` below 1 steadies the hand.

# %% tags=["full", "pytorch"]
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

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("posterior_collapse", "Posterior collapse", "four to six sentences") %>
#
# How many coordinates of $z$ does each handwriting model use, and what did warm-up do to the KL and to the dev bound?
# Why does the order of events early in training matter? Does a larger KL mean a better model? And why can the training
# losses of the two runs not be compared during the first half?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "posterior_collapse", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# Without warm-up one or two of the eight coordinates are in use, and the KL is 0.2 to 0.3 nats a frame; with it four
# are, the KL is about 1.9, and the dev bound rises from about 0.3 to 0.5 (other runs will differ). Early on the
# decoder cannot use z, so the only clear gradient on the encoder is the KL's, which pulls it onto the prior; a
# coordinate that carries nothing then gives the decoder no reason to read it. Warm-up makes information cheap until the
# decoder depends on it. A larger KL is not better in itself: it only says that more of the description goes through z,
# and it helps only if reconstruction improves by more, so models are judged by the bound. While the weight is below 1,
# the warm-up run's loss leaves out part of the KL, so it is lower for that reason alone and is not a bound.
#
# Rubric:
# - 1 point: Says why collapse happens early and persists, and how warm-up changes that.
#   For the student: The order of events early in training.
# - 1 point: Quotes their own counts, KLs and bounds, and judges the models by the bound and not by the KL.
#   For the student: Your figures, and which of them measures a model.
# - 1 point: A loss with a down-weighted KL is not the bound.
#   For the student: The two training losses in the first half.

# %% [markdown] tags=["full", "pytorch"]
# ### An experiment of your own
#
# So far the questions were ours. Now ask one. `small_run` trains a small speech model in a few seconds, and gives its
# dev bound. Pick something in `BASELINE`, below, to change, **where you are not sure what will happen**. Some ideas:
#
# - Does warm-up help on speech, as it did on the pen?
# - For the same number of frames in an update, are a few long excerpts better than many short ones?
# - How much does the memory matter? Is a state of 2 numbers much worse than one of 32?
#
# Write your change and your prediction, with its reason, *before* you run anything. A wrong prediction costs nothing.
# Each side runs with three seeds, so that you can tell an effect from luck. The six runs take about a minute.

# %% tags=["full", "pytorch"]
BASELINE: dict[str, Any] = {
    "kind": "VRNN",  # Or "VRNN-I" or "RNN".
    "state": 32,
    "hidden": 64,
    "latent": 16,
    "batch": 32,
    "crop": 10,
    "updates": 2 if QUICK else 800,
    "learning_rate": 0.004,
    "warm_up": 0.0,
}


def small_run(change: dict[str, Any], seed: int) -> float:
    run = BASELINE | change
    sizes = run["state"], run["hidden"], run["latent"]
    weights = new_weights(layer_shapes(run["kind"], fsdd.FRAME, 0, *sizes), seed)
    waves = [clip.samples for clip in speech.train]
    batches = vrnn_batches.speech_crops(waves, run["batch"], run["crop"], seed)
    schedule = run["updates"], run["learning_rate"], run["warm_up"]
    train(f"{change or 'baseline'}, seed {seed}", weights, batches, *schedule, seed)
    return evaluate(weights, dev_speech).bound / fsdd.FRAME


# %% tags=["settings", "full", "pytorch"]
# Entries of BASELINE with other values, such as {"hidden": 32}.
MY_CHANGE = {"batch": 160, "crop": 2}  # Given: {}
MY_PREDICTION = "Worse by 0.1: two frames cannot teach the LSTM to use a long past."  # Given: ""

# %% tags=["full", "pytorch"]
if not MY_CHANGE or MY_CHANGE.keys() - BASELINE.keys():
    print(f"MY_CHANGE must set one or more of these, and nothing else: {', '.join(BASELINE)}.")
elif ready(*TRAINING):
    sides = {"baseline": {}, "my change": MY_CHANGE}
    training.experiment(MY_PREDICTION, "dev bound", small_run, sides, seeds=1 if QUICK else 3)

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("own_experiment", "Your experiment", "four to six sentences") %>
#
# What did you change, what did you predict, and why? What happened? Set the gap between the two sides against the
# spread between seeds, and say what you can conclude. Name one thing that these runs cannot tell you.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "own_experiment", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# Any honest account will do. For instance: I kept 320 frames in an update, but cut them as 160 excerpts of two frames.
# I predicted a bound that is 0.1 lower, since two frames cannot teach the LSTM to use a long past. The mean fell from
# 0.06 to -0.11. The seeds of a side lie within 0.09 of each other, and the two sides do not overlap, so the loss is
# real, though three seeds do not pin down its size. The runs cannot say why: half of all training frames now start
# from a blank state, which may do the harm by itself, and longer training might close the gap.
#
# Rubric:
# - 1 point: States a change that tests one idea, and a prediction with a reason. It need not have come true.
#   For the student: The question, and a reasoned prediction.
# - 1 point: Reports the figures of both sides, and sets their gap against the spread between seeds.
#   For the student: The evidence, and how much of it could be luck.
# - 1 point: Draws the conclusion that the figures support, with a plausible cause.
#   For the student: The conclusion.
# - 1 point: Names a real limit, such as the short runs, the small model, or that these are bounds.
#   For the student: What the runs leave open.

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Make it speak") %>
#
# Your model babbles for two reasons, and neither is in your code. Nobody told it *what* to say. And it spends its nats
# on the exact position of every ripple in the waveform, which the ear hardly notices.
#
# So we change the frames. Each is now 64 ms of a spectrogram: the log magnitudes of 64 frequencies, at four moments, so
# 256 real channels. The silence around the word is cut off. The phases are thrown away. To get a sound back, the
# provided `to_sound` searches for phases that fit (Griffin and Lim, 1984). Here is a real word after that round trip,
# which is the best that your model could sound.
#
# We also need a judge. The `recogniser` is a support vector machine that learns the digits from the real training
# clips, and never hears a generated one.

# %% tags=["full", "pytorch"]
words, voices = vrnn_sound.words(speech.train), vrnn_sound.speakers(speech.train)
recogniser = vrnn_sound.Recogniser(words)

dev_digits = recogniser.hears([clip.samples for clip in speech.dev])
share_known = np.mean(dev_digits == [clip.digit for clip in speech.dev])
print(f"The recogniser knows {share_known:.0%} of the real dev clips. Voices: {', '.join(voices)}.")
vrnn_plots.listen(
    {
        "A real “7”": example_clip.samples,
        "From its spectrogram": vrnn_sound.to_sound(
            vrnn_sound.to_spectrogram(example_clip.samples)
        ),
    },
    "A spoken seven, and the same after the round trip. The two spectrograms are nearly alike.",
)

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("with_label", "medium", 20) %>
#
# A **label** $y$ says what to say and who says it: a one-hot vector for the digit, followed by one for the speaker. All
# four operations should know it, at every step. Their first layers will be made wider, to read these:
#
# | Prior | Encoder | Decoder | Recurrence |
# | --- | --- | --- | --- |
# | $[h, y]$ | $[\varphi_x, h, y]$ | $[\varphi_z, h, y]$ | $[\varphi_x, \varphi_z, y, h]$ |
#
# You will not edit any function that you have written. Instead, make a new `Cell` whose parts are called exactly like
# the old ones, and slip the label into what they pass on. Then `vrnn_step`, `sample_step` and all that is built on them
# work unchanged, and never know that there is a label.
#
# <details><summary>Hint: How do I change a part of a <code>Cell</code>?</summary>
#
# You cannot: it is a named tuple. Make another, with `Cell(...)` or `cell._replace(...)`. A new part is a small
# function that calls the old one. `as_layer` is a function that returns a function.
#
# </details>
#
# <details><summary>Hint: The recurrence is wrong, and the rest is right</summary>
#
# The state must keep its width from step to step. Look at how your `recurrence` joins its arguments: which of them
# could carry the label to its place?
#
# </details>
#
# <details><summary>Hint: RecursionError</summary>
#
# A function looks a name up when it is *called*. If you assigned your new cell to `cell`, its parts now call
# themselves.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "with_label", "locked": false, "schema_version": 3, "solution": true}
def with_label(cell: Cell, label: Float[Tensor, "batch labels"]) -> Cell:
    """A cell that is used just like `cell`, and whose four operations also get the label."""

    # BEGIN SOLUTION
    def told(value: Tensor) -> Tensor:
        # Concept: an argument with the label joined to it
        return tf.concat([value, label], axis=-1)

    return cell._replace(
        prior=lambda h: cell.prior(told(h)),
        encoder=lambda x_features, h: cell.encoder(x_features, told(h)),
        decoder=lambda z_features, h: cell.decoder(z_features, told(h)),
        recurrence=lambda phi_x, phi_z, state: cell.recurrence(phi_x, told(phi_z), state),
    )
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "with_label", "locked": false, "schema_version": 3, "solution": true}
def with_label(cell: Cell, label: Float[Tensor, "batch labels"]) -> Cell:
    """A cell that is used just like `cell`, and whose four operations also get the label."""

    # BEGIN SOLUTION
    def told(value: Tensor) -> Tensor:
        # Concept: an argument with the label joined to it
        return torch.cat([value, label], dim=-1)

    return cell._replace(
        prior=lambda h: cell.prior(told(h)),
        encoder=lambda x_features, h: cell.encoder(x_features, told(h)),
        decoder=lambda z_features, h: cell.decoder(z_features, told(h)),
        recurrence=lambda phi_x, phi_z, state: cell.recurrence(phi_x, told(phi_z), state),
    )
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_with_label", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("with_label")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("spoken_lengths", "medium", 10) %>
#
# The model must also know when to stop. Like the pen, it gets a sign, as the last channel of every frame: +1 says "this
# is the word's last frame". We generate a whole batch for a fixed number of steps, and cut each word afterwards. A
# model goes on babbling after its word has ended, and may raise the sign again. It may also never raise it, and then we
# keep everything.
#
# This one is in NumPy.
#
# <details><summary>Hint: Wrong only where the word never ends</summary>
#
# What does your search return when there is nothing to find? Can you tell that from a find in the first frame?
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "spoken_lengths", "locked": false, "schema_version": 3, "solution": true}
def spoken_lengths(frames: Float[np.ndarray, "batch time channels"]) -> Int[np.ndarray, " batch"]:
    """How many frames of each generated sequence belong to its word, as integers."""
    # BEGIN SOLUTION
    # Concept: where the end sign is raised
    raised = frames[..., -1] > 0
    # Concept: the number of frames up to the first end
    to_first = raised.argmax(axis=1) + 1
    return np.where(raised.any(axis=1), to_first, frames.shape[1])
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_spoken_lengths", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("spoken_lengths")

# %% [markdown] tags=["full", "pytorch"]
# ### A bug to find
#
# One piece is missing: the training batches need their end signs. A colleague has written that, as `mark_ends_draft`,
# and tried it with a small model. Nothing crashes, and the loss falls nicely. Run it, which takes about ten seconds.


# %% tags=["full", "pytorch"]
def mark_ends_draft(frames: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Adds the end sign to a padded batch of spectrograms."""
    batch, time, _ = frames.shape
    signs = np.full((batch, time, 1), -1, np.float32)
    for row, length in enumerate(lengths):
        signs[row, length:] = 1
    return np.concatenate([frames, signs], axis=-1)


def tell(weights: Weights, label: Tensor) -> Weights:
    """The same weights, with a note that has `build_cell` pass its cell through `with_label`."""
    return weights | {"rewire": lambda cell: with_label(cell, label)}


def train_to_speak(
    name: str,
    words: Sequence[vrnn_sound.Word],
    mark: Callable[[np.ndarray, np.ndarray], np.ndarray],
    updates: int,
    sizes: tuple[int, int, int] = (96, 128, 16),  # State, hidden and latent.
    kind: str = "VRNN",
    seed: int = SEED,
) -> tuple[Weights, History]:
    labels = vrnn_sound.labels([word.digit for word in words], [word.speaker for word in words])
    shapes = layer_shapes(kind, vrnn_sound.BINS, 1, *sizes, labels=labels.shape[1])
    padded = vrnn_batches.similar_lengths([word.frames for word in words], 32, seed, labels)
    batches = (
        (np.asarray(mark(frames, lengths), np.float32), lengths, label)
        for frames, lengths, label in padded
    )
    weights = new_weights(shapes, seed)
    return weights, train(name, weights, batches, updates, 0.005, seed=seed, tell=tell)


def say(
    weights: Weights,
    digits: Sequence[int],
    speakers: Sequence[int],
    temperature: float = 0.7,
    seed: int = SEED,
) -> list[np.ndarray]:
    """A spectrogram for each digit: the decoder's means, cut where the model says that it ends."""
    told = tell(weights, tensor(vrnn_sound.labels(digits, speakers)))
    frames, means, _ = dream(told, vrnn_sound.LONGEST, None, len(digits), 1.0, seed, temperature)
    return [word[:length] for word, length in zip(means, spoken_lengths(frames), strict=True)]


SPEAKING = (*GENERATION, "with_label", "spoken_lengths")
every_digit = [digit for digit in range(10) for _ in range(10)]
some_voices = [at % len(voices) for at in range(len(every_digit))]
word_lengths = {"people": [len(word.frames) for word in words]}

if ready(*SPEAKING):
    models["draft"], histories["draft"] = train_to_speak(
        "draft", words, mark_ends_draft, 2 if QUICK else 300, sizes=(32, 32, 4)
    )
    word_lengths["draft"] = list(map(len, say(models["draft"], every_digit, some_voices)))
    vrnn_plots.endings(
        {"draft": histories["draft"]},
        word_lengths,
        "The loss and the logit of the end sign both fall. "
        "Histograms compare the lengths of the model's words with those of people's.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("mark_ends", "medium", 15) %>
#
# Something is wrong, though the loss does not show it. The figure shows what the model has learned. Why was that the
# best thing to learn from these batches? Once you know, write a version that is right.
#
# <details><summary>Hint: The draft looks right to me</summary>
#
# It does just what its author meant. Print what it gives for two short words, and follow that batch into the loss.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "mark_ends", "locked": false, "schema_version": 3, "solution": true}
def mark_ends(
    frames: Float[np.ndarray, "batch time bins"], lengths: Int[np.ndarray, " batch"]
) -> Float[np.ndarray, "batch time bins+1"]:
    """The frames with their end signs. Every length is at least 1.

    In the padding, any finite numbers will do.
    """
    # BEGIN SOLUTION
    # Concept: the steps at which a word ends
    is_last = np.arange(frames.shape[1]) == lengths[:, None] - 1
    # Concept: the end signs
    ends = np.where(is_last, 1, -1).astype(frames.dtype)
    return np.dstack([frames, ends])
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_mark_ends", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("mark_ends")

# %% [markdown] tags=["full", "pytorch"]
# ### Its first words
#
# Now the real run, with your own cell, loss and training step. It takes about a minute. The model then says each
# digit ten times, and the clips are saved in the folder `spoken`. Expect the recogniser to know **over 90%** of them;
# guessing would get 10%.

# %% tags=["full", "pytorch"]
if ready(*SPEAKING, "mark_ends"):
    models["speaker"], histories["speaker"] = train_to_speak(
        "speaker", words, mark_ends, SPEAKING_UPDATES
    )
    spoken = say(models["speaker"], every_digit, some_voices)
    word_lengths["mended"] = list(map(len, spoken))
    vrnn_plots.endings(
        {name: histories[name] for name in ("draft", "speaker") if name in histories},
        word_lengths,
        "With the mended signs the logit levels off, and the words are as long as people's.",
    )
    sounds = [vrnn_sound.to_sound(word) for word in spoken]
    for at, sound in enumerate(sounds):
        vrnn_sound.save(Path("spoken", f"{every_digit[at]}_{at % 10}.wav"), sound)
    share_known = np.mean(recogniser.hears(sounds) == every_digit)
    print(f"The recogniser knows {share_known:.0%} of the {len(sounds)} generated clips.")

# %% [markdown] tags=["lab"]
# ### Its first words
#
# The model now says each digit ten times: your `sample_step` runs until it raises the end sign. A spectrogram has no
# phases, so the provided `to_sound` searches for some that fit (Griffin and Lim, 1984). The clips are saved in the
# folder `spoken`.
#
# Are they words? The judge is a support vector machine that has learned the digits from real recordings alone. Expect
# it to know **over 90%** of them; guessing would get 10%.


# %% tags=["lab"]
def pronounce(digits: list[int], temperature: float = 0.7, seed: int = SEED) -> list[np.ndarray]:
    """A spectrogram for each digit. `temperature` scales all the noise."""
    rng = np.random.default_rng(seed)
    cells = [cell_for([digit]) for digit in digits]
    return [vrnn_lab.utter(networks, sample_step, cell, temperature, rng) for cell in cells]


def can_speak() -> bool:
    if not networks:
        print("First run the cell above that trains the model.")
    return bool(networks) and ready(*PIECES, "sample_step")


if can_speak():
    recogniser = vrnn_sound.Recogniser(words)
    every_digit = [digit for digit in range(10) for _ in range(10)]
    sounds = [vrnn_sound.to_sound(word) for word in pronounce(every_digit)]
    for at, sound in enumerate(sounds):
        vrnn_sound.save(Path("spoken", f"{every_digit[at]}_{at % 10}.wav"), sound)
    share_known = np.mean(recogniser.hears(sounds) == every_digit)
    print(f"The recogniser knows {share_known:.0%} of the {len(sounds)} generated clips.")

# %% [markdown]
# ### Your phone number
#
# Type a number<% if not lab %> and pick a voice<% endif %>. (It stays in the notebook that you hand in, so make one up
# if you prefer.) The **temperature** scales all the noise that goes into `sample_step`. At 1 you get the model's own
# distribution, and at 0 no noise at all. Try 0, 1 and 2, with the volume low.

# %% tags=["settings"]
MY_NUMBER = "555 0123 4689 7"
TEMPERATURE = 0.7

# %% tags=["settings", "full", "pytorch"]
MY_VOICE = "jackson"  # Or george, lucas, nicolas, theo or yweweler.

# %% tags=["full", "pytorch"]
my_digits = [int(character) for character in str(MY_NUMBER) if character.isdecimal()][:40]
my_voice = voices.index(MY_VOICE) if MY_VOICE in voices else 0

if not my_digits:
    print("MY_NUMBER holds no digit.")
elif ready(*SPEAKING) and trained("speaker"):
    print(f"Said by {voices[my_voice]}:")
    my_words = say(models["speaker"], my_digits, [my_voice] * len(my_digits), TEMPERATURE)
    vrnn_plots.read_out(my_words, my_digits, recogniser)
    print("And one digit in every voice:")
    in_turn = say(models["speaker"], my_digits[:1] * len(voices), range(len(voices)), TEMPERATURE)
    vrnn_plots.read_out(in_turn, voices, recogniser)

# %% tags=["lab"]
my_digits = [int(character) for character in str(MY_NUMBER) if character.isdecimal()][:40]

if not my_digits:
    print("MY_NUMBER holds no digit.")
elif can_speak():
    vrnn_plots.read_out(pronounce(my_digits, TEMPERATURE), my_digits, vrnn_sound.Recogniser(words))

# %% [markdown]
# ### Is it only playing back?
#
# A model that had memorised its training clips would pass the recogniser too. So here are five sevens in one voice,
# each above the training clip that is most like it. The table measures the same at several temperatures, as the root
# mean square gap between spectrograms. For scale, its last row does so for real sevens.

# %% tags=["full", "pytorch"]
if ready(*SPEAKING) and trained("speaker"):
    vrnn_plots.novelty(
        {heat: say(models["speaker"], [7] * 10, [my_voice] * 10, heat) for heat in (0, 0.7, 1, 2)},
        [word.frames for word in words if (word.digit, word.speaker) == (7, my_voice)],
        shown=0.7,
    )

# %% tags=["lab"]
if can_speak():
    vrnn_plots.novelty(
        {heat: pronounce([7] * 10, heat) for heat in (0, 0.7, 1, 2)},
        [word.frames for word in words if word.digit == 7],
        shown=0.7,
    )

# %% [markdown] tags=["lab"]
# ### <%= question("temperature", "What the noise is for", "three to five sentences") %>
#
# Use the table and your ears. Is the model playing back its training clips? What is gained and what is lost as the
# temperature falls to 0? And why does it go wrong at 2, though the same networks are at work?

# %% [markdown] tags=["lab"] nbgrader={"grade": true, "grade_id": "temperature", "locked": false, "points": 12, "schema_version": 3, "solution": true}
# A copy would have a gap near 0 to some training clip, but the samples are nearly as far from their nearest one as real
# sevens are from each other, so they are new. As the temperature falls, every step takes its likeliest z, so the word
# is clear and typical, but all sevens come out alike: the gap between samples nearly vanishes. At 2, z is often far out
# in the prior's tails, where the decoder was never trained. Each odd frame is also fed back into the state, so the
# errors build on one another.
#
# Rubric:
# - 4 points: Not playback, argued from the gap to the nearest training clip beside that of real clips.
#   For the student: The evidence on memorising.
# - 4 points: A low temperature gives clear, typical words and loses variety, with their own figures.
#   For the student: What a low temperature trades.
# - 4 points: At 2 the networks get inputs unlike any in training, or errors are fed back and grow.
#   For the student: Why a high temperature fails.

# %% [markdown] tags=["full", "pytorch"]
# **Does it take a VRNN?** We gave a plain RNN with as many weights the same turn, over five seeds. The recogniser knew
# 98% of the words of either, and a pretrained speech model (whisper-tiny) about three in four. So one typical word
# needs no $z$. The VRNN is the far better model of *all* the ways to say it: its dev loss is 59 nats a frame against
# 153, and two of its sevens differ by 0.39, where the RNN's differ by 0.22. To hear the rival, pass `kind="RNN"` to
# `train_to_speak`.
#
# ## <%= section("Extra credit: how loose is the bound?") %>
#
# ### <%= exercise("importance_estimate", "hard", 30) %>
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
# <% if full %>`tf.exp`<% else %>`torch.exp`<% endif %> overflows at 89. Look for a reduction that works on logarithms
# directly.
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


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "importance_estimate", "locked": false, "schema_version": 3, "solution": true}
def importance_estimate(
    frames: Float[Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[Tensor, " batch"],
    gaussian_nll: Callable[..., Tensor],
    bernoulli_nll: Callable[..., Tensor],
) -> Float[Tensor, " batch"]:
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


# %% tags=["pytorch"] nbgrader={"grade": false, "grade_id": "importance_estimate", "locked": false, "schema_version": 3, "solution": true}
def importance_estimate(
    frames: Float[Tensor, "batch time channels"],
    steps: Step,
    lengths: Int[Tensor, " batch"],
    gaussian_nll: Callable[..., Tensor],
    bernoulli_nll: Callable[..., Tensor],
) -> Float[Tensor, " batch"]:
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
    valid = (torch.arange(frames.shape[1]) < lengths[:, None]).float()
    # Concept: each run's log weight
    log_weights = torch.sum(valid * (log_x + log_prior - log_posterior), dim=-1)
    runs = len(log_weights)
    return torch.logsumexp(log_weights, dim=0) - math.log(runs)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_importance_estimate", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("importance_estimate")

# %% [markdown] tags=["full", "pytorch"]
# Here it is on the first 20 frames of some dev clips, which are louder than average and so score lower. The curve
# should rise, and it will still be rising at the right edge: with hundreds of latent numbers in a sequence, a few
# hundred runs explore very little. So this is a better lower bound, and not yet the likelihood.

# %% tags=["full", "pytorch"]
if ready(*TRAINING, "importance_estimate") and trained("VRNN"):
    excerpts = [frames[:20] for frames in dev_speech[:: len(dev_speech) // 10]]
    excerpt_frames, excerpt_lengths = as_tensors(*vrnn_batches.pad(excerpts))
    run_counts = [1, 4] if QUICK else [1, 4, 16, 64, 256]
    estimates: dict[str, list[float]] = {}
    for name in [name for name in ("VRNN", "VRNN-I") if name in models]:
        all_runs = explain(models[name], excerpts * run_counts[-1])
        by_run = [np.split(np.asarray(part), run_counts[-1]) for part in all_runs]
        estimates[name] = []
        for run_count in run_counts:
            # Averaging over several groups of runs steadies the estimates for small K.
            groups = [
                Step(*[tensor(part[at : at + run_count]) for part in by_run])
                for at in range(0, run_counts[-1], run_count)[:16]
            ]
            nats = [
                importance_estimate(
                    excerpt_frames, group, excerpt_lengths, gaussian_nll, bernoulli_nll
                )
                for group in groups
            ]
            per_sample = (
                np.mean(np.stack(nats), axis=0).sum() / sum(map(len, excerpts)) / fsdd.FRAME
            )
            estimates[name].append(per_sample)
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
# predictors. To go on from here, <% if lab %>try another `SPEAKER`, or more `UPDATES`<% else %>raise
# `SPEAKING_UPDATES`, or give `tell` a label that is half one speaker and half another<% endif %>, and listen again.

# %%
summary()
