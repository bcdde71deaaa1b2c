"""The PyTorch edition against the TensorFlow one, and the lab's own loops."""

import numpy as np
import pytest
from classroom import ROOT

from autograder.source.solution import Solution
from coursekit.running import wire
from coursekit.spec import EDGE

FOLDER = ROOT / "solutions" / "vrnn"


@pytest.fixture(scope="module")
def editions(solution):
    return solution("vrnn"), Solution(FOLDER, "pytorch")


def plain(tensor):
    return np.asarray(tensor.detach() if hasattr(tensor, "detach") else tensor)


def test_every_exercise_has_the_same_cases_and_results_in_both_frameworks(editions):
    for exercises in zip(*(edition.assignment.exercises for edition in editions), strict=True):
        cases, twins = (one.cases(np.random.default_rng(0)) for one in exercises)
        assert wire.dumps(cases) == wire.dumps(twins)
        for case in cases:
            inputs = {name: value for name, value in case.items() if name != EDGE}
            first, second = (
                one.call(getattr(edition, one.name), inputs.copy())
                for edition, one in zip(editions, exercises, strict=True)
            )
            assert first.values.keys() == second.values.keys()
            for ours, theirs in [(first.values, second.values), (first.gradients, second.gradients)]:
                for name, value in ours.items():
                    np.testing.assert_allclose(plain(value), plain(theirs[name]), 1e-3, 1e-4, err_msg=exercises[0].name)


def test_both_frameworks_train_and_speak_alike(editions):
    rng, found = np.random.default_rng(0), []
    sound = editions[0].module("vrnn_sound")
    words = [sound.Word(rng.standard_normal((3 + at % 4, sound.BINS), np.float32), at % 10, at % 6) for at in range(40)]
    for edition in editions:
        weights, history = edition.train_to_speak("alike", words, edition.mark_ends, 25, sizes=(5, 6, 3))
        found.append((history["loss"], np.concatenate(edition.say(weights, [1, 7], [0, 5]))))
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-2)
    assert found[0][0][-1] < found[0][0][0]


def test_the_lab_learns_what_to_say_and_when_to_stop():
    lab = Solution(FOLDER, "lab")
    loops, sound = lab.module("vrnn_lab"), lab.module("vrnn_sound")
    levels = {2: -1.0, 7: 1.0}
    fading, noise = np.array([[1.5], [1.0], [0.5]]), np.random.default_rng(0).normal(0, 0.5, (32, 3, sound.BINS))
    words = [sound.Word(np.float32(level * fading + one), digit, 0) for digit, level in levels.items() for one in noise]
    networks = loops.Networks(0, state=8, hidden=16, latent=2)

    def cell_for(digits):
        return lab.Cell(reparameterize=lab.reparameterize, **networks.parts(digits))

    costs = loops.Costs(lab.gaussian_kl, lab.gaussian_nll, lab.bernoulli_nll)
    loops.train(networks, words, 400, 0, cell_for, lab.vrnn_step, costs)
    for digit, level in levels.items():
        said = loops.utter(networks, lab.sample_step, cell_for([digit]), 0, np.random.default_rng(0))
        assert said[:3].mean() == pytest.approx(level, abs=0.2)
        assert len(said) == 3
