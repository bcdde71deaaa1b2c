# %% [markdown]
# # Fitting a line
#
# A small assignment with one of everything, and no framework, so that tests of the machinery are quick.

# %%
import matplotlib.pyplot as plt
import numpy as np

from coursekit import check, plots, ready, save_weights, start, summary

start("line_fit")

# %% tags=["settings"]
QUICK = False

# %% [markdown]
# ## The model
#
# Predict `x @ w + b`.


# %% nbgrader={"grade": false, "grade_id": "predict", "locked": false, "schema_version": 3, "solution": true}
def predict(x: np.ndarray, w: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One prediction per row of x."""
    # BEGIN SOLUTION
    # Concept: the weighted sum of each row
    weighted = x @ w
    return weighted + b
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_predict", "locked": true, "points": 20, "schema_version": 3, "solution": false}
check("predict")


# %% nbgrader={"grade": false, "grade_id": "squared_error", "locked": false, "schema_version": 3, "solution": true}
def squared_error(guess: np.ndarray, target: np.ndarray) -> float:
    """The mean of the squared differences."""
    # BEGIN SOLUTION
    return float(np.mean((guess - target) ** 2))
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_squared_error", "locked": true, "points": 35, "schema_version": 3, "solution": false}
check("squared_error")


# %% nbgrader={"grade": false, "grade_id": "model_error", "locked": false, "schema_version": 3, "solution": true}
def model_error(x: np.ndarray, w: np.ndarray, b: np.ndarray, target: np.ndarray) -> float:
    """Your two functions, joined."""
    # BEGIN SOLUTION
    return squared_error(predict(x, w, b), target)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_model_error", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("model_error")

# %%
if ready("predict"):
    inputs = np.linspace(-1, 1, 9)[:, None]
    figure, axes = plt.subplots(figsize=(3, 2))
    axes.plot(inputs, predict(inputs, np.array([2.0]), np.array(1.0)))
    plots.show(figure, "A rising line.")
    save_weights({"w": np.array([2.1])})

# %% nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown]
# ## Extra credit


# %% nbgrader={"grade": false, "grade_id": "absolute_error", "locked": false, "schema_version": 3, "solution": true}
def absolute_error(guess: np.ndarray, target: np.ndarray) -> float:
    """The mean of the absolute differences."""
    # BEGIN SOLUTION
    return float(np.mean(np.abs(guess - target)))
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_absolute_error", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("absolute_error")

# %% [markdown]
# **Question 1.** Why does a single outlier move the fitted line so far?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_outliers", "locked": false, "points": 12, "schema_version": 3, "solution": true}
# Squaring lets one large residual outweigh many small ones.
#
# Rubric:
# - 8 points: Names the square.
#   For the student: How the loss weighs large errors.
# - 4 points: Says that one residual can outweigh the rest.
#   For the student: What follows for the fit.

# %% [markdown]
# **Question 2.** What would happen without the bias, and on which data would nobody notice?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_bias", "locked": false, "points": 8, "schema_version": 3, "solution": true}
# The line is pinned to the origin, which centred data hides.
#
# Rubric: half for the origin, half for centring.

# %%
summary()
