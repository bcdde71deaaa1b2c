"""The solution against SciPy, scikit-learn, finite differences, and the numbers that the notebook states."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy import integrate, ndimage, stats
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, roc_auc_score
from torch.nn.utils.rnn import pad_sequence

from data_scripts import ecg5000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def kl_by_quadrature(mean, deviation):
    q = stats.norm(mean, deviation)
    grid = np.linspace(mean - 10 * deviation, mean + 10 * deviation, 2001)
    return integrate.simpson(q.pdf(grid) * (q.logpdf(grid) - stats.norm.logpdf(grid)), x=grid)


def test_nll_is_scipys_over_the_real_values(ecg, rng):
    x, mu, sigma, lengths = rng.normal(size=(3, 5)), rng.normal(size=(3, 5)), rng.uniform(0.1, 2, (3, 5)), [2, 5, 1]
    logs = np.concatenate([row[:length] for row, length in zip(stats.norm.logpdf(x, mu, sigma), lengths, strict=True)])
    assert ecg.sequence_nll(*map(torch.tensor, (x, mu, sigma, lengths))).item() == pytest.approx(-logs.mean())


def test_marginal_penalty_is_twice_the_kl_of_a_fitted_gaussian(ecg, rng):
    z = rng.normal(0.5, 2, (9, 4))
    expected = np.mean([2 * kl_by_quadrature(*stats.norm.fit(column)) for column in z.T])
    assert ecg.marginal_penalty(torch.tensor(z)).item() == pytest.approx(expected)


def test_vae_kl_is_the_integral(ecg, rng):
    mu, sigma = rng.normal(size=(3, 2)), rng.uniform(0.1, 2, (3, 2))
    expected = sum(map(kl_by_quadrature, mu.flat, sigma.flat)) / 3
    assert ecg.vae_kl(torch.tensor(mu), torch.tensor(sigma)).item() == pytest.approx(expected)


def test_the_examples_in_the_text(ecg):
    one = torch.ones(1, 1)
    assert ecg.sequence_nll(one, one, one, torch.tensor([1])).item() == pytest.approx(0.9189, abs=1e-4)
    assert ecg.marginal_penalty(torch.tensor([[1.0, 3], [-1, 1]])).item() == pytest.approx(2)
    assert ecg.vae_kl(one, one).item() == pytest.approx(0.5)
    assert kl_by_quadrature(1, 2) == pytest.approx(1.307, abs=5e-4)
    cuts = [ecg.cut_beat(np.array([0, 4, 8, 2]), *where).tolist() for where in ((1, 4), (0, 2), (3, 8))]
    assert cuts == [[4, 8, 2, 0], [0, 8], [2, 1, 0, 2, 4, 6, 8, 5]]
    assert ecg.best_shift(np.array([0, 0, 5, 1]), np.array([[9, 9, 9, 0], [4, 1, 0, 0]])) == 2
    assert ecg.macro_f1(np.array([0, 0, 0, 1]), np.zeros(4, int)) == pytest.approx(0.43, abs=0.005)
    frames, steps = ecg.to_frames(torch.arange(1.0, 15).reshape(2, 7), torch.tensor([7, 2]), 3)
    assert frames.tolist() == [[[1, 2, 3], [4, 5, 6], [7, 0, 0]], [[8, 9, 0], [0, 0, 0], [0, 0, 0]]]
    assert steps.tolist() == [3, 1]
    rates = ecg.roc_points(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False]))
    assert np.array(rates).tolist() == [[0, 0, 0.5, 1], [0, 0.5, 1, 1]]


def test_the_loss_has_the_gradient_of_finite_differences(ecg, rng):
    torch.manual_seed(0)
    model, lengths = ecg.Autoencoder(3, 4, 2, 0.0).double(), torch.tensor([7, 2, 5])
    x = torch.tensor(rng.normal(size=(3, 7)), requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x: ecg.total_loss(model, x, lengths, ecg.sequence_nll, ecg.marginal_penalty, 0.3), x
    )


@pytest.mark.parametrize("extra", [0, 1, 8])
def test_padding_changes_neither_loss_nor_gradient(ecg, rng, extra):
    torch.manual_seed(0)
    model = ecg.Autoencoder(3, 4, 2, 0.0).double()
    x, lengths = ecg.pad_batch([rng.normal(size=length) for length in (7, 2, 5, 1)])
    junk = torch.tensor(rng.normal(0, 1000, (4, 7 + extra)))
    for row, length in enumerate(lengths):
        junk[row, :length] = x[row, :length]
    results = []
    for batch in (x.double(), junk):
        loss = ecg.total_loss(model, batch, lengths, ecg.sequence_nll, ecg.marginal_penalty, 0.3)
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def test_a_latent_vector_does_not_depend_on_its_batch(ecg, rng):
    model = ecg.Autoencoder(3, 4, 2, 0.5)
    series = [rng.normal(size=length) for length in (7, 2, 5, 1, 9)]
    alone = [ecg.encode_all(model.train(), *ecg.pad_batch([values]), 1)[0] for values in series]
    np.testing.assert_allclose(ecg.encode_all(model.train(), *ecg.pad_batch(series), 2), alone, atol=1e-6)


def test_blending_never_mixes_padding_into_a_series(ecg):
    torch.manual_seed(0)
    lengths = torch.tensor([3, 6] * 10)
    x = torch.where(ecg.valid_mask(lengths, 6), torch.rand(20, 6), 1000.0)
    batch, batch_lengths = ecg.draw_batch(x, lengths, 0.5)
    assert batch[ecg.valid_mask(batch_lengths, 6)].max() <= 1
    assert not torch.isin(batch[:, 0], x[:, 0]).all()


def test_the_planted_bug_shows_only_with_unequal_lengths(ecg, rng):
    x, noise = torch.tensor(rng.normal(size=(2, 3, 6)))
    equal, unequal = torch.tensor([4, 4, 4]), torch.tensor([2, 5, 3])
    torch.testing.assert_close(ecg.hasty_pairs(x, equal, noise), ecg.noisy_pairs(x, equal, noise))
    hasty, mended = ecg.hasty_pairs(x, unequal, noise), ecg.noisy_pairs(x, unequal, noise)
    assert [torch.equal(*pair) for pair in zip(hasty, mended, strict=True)] == [True, False, True]
    assert mended[2].tolist() == [5, 3, 2]
    torch.testing.assert_close(mended[1], pad_sequence([x[1, :5], x[2, :3], x[0, :2]], batch_first=True))
    torch.testing.assert_close(mended[0] - mended[1], pad_sequence([noise[1, :5], noise[2, :3], noise[0, :2]], True))


@pytest.mark.parametrize(("offset", "length"), [(0, 13), (12, 9), (5, 31)])
def test_a_cut_is_scipys_periodic_interpolation(ecg, rng, offset, length):
    beat, positions = rng.normal(size=13), np.linspace(offset, offset + 13, length, endpoint=False)
    expected = ndimage.map_coordinates(beat, [positions], order=1, mode="grid-wrap")
    np.testing.assert_allclose(ecg.cut_beat(beat, offset, length), expected)


def test_best_shift_is_the_nearest_of_all_shifts(ecg, rng):
    for series in rng.normal(size=(20, 9)):
        templates = rng.normal(size=(3, 9)) * [[1], [2], [0.5]]
        distances = cdist([np.roll(series, shift) for shift in range(9)], templates)
        assert distances[ecg.best_shift(series, templates)].min() == distances.min()


def test_the_realigning_rival_redraws_what_its_templates_span(ecg, practice_data):
    beats = ecg5000.load(ecg5000.TRAIN).values[[0, 120, 190]]
    cuts, pca = ecg.monitor_cuts(beats, 4, 0), ecg.fit_pca(beats, 2)
    assert ecg.rmse(cuts, ecg.by_pca(cuts, pca, partial(ecg.best_shift, templates=beats))[1]) < 0.1
    assert ecg.rmse(cuts, ecg.by_pca(cuts, pca)[1]) > 0.5


def test_fourier_magnitudes_ignore_the_offset(ecg, rng):
    beat = rng.normal(size=140)
    np.testing.assert_allclose(*ecg.by_fourier([beat, np.roll(beat, 17)])[0])


def test_the_baselines_that_the_text_quotes(ecg, real_data):
    beats = ecg5000.load(ecg5000.TRAIN).values
    fitted, validation = np.delete(beats, np.s_[4::5], axis=0), beats[4::5]
    assert ecg.rmse(validation, ecg.redraw(validation, ecg.fit_pca(fitted, 2))) == pytest.approx(0.40, abs=0.005)


def test_pca_is_scikit_learns(ecg, rng):
    x = rng.normal(2, [1, 5, 2, 3], (40, 4))
    np.testing.assert_allclose(np.abs(ecg.project(x, ecg.fit_pca(x, 3))), np.abs(PCA(3).fit_transform(x)), atol=1e-8)


def test_kmeans_converges_where_scikit_learn_does(ecg, rng):
    points = rng.normal(size=(60, 3))
    expected = KMeans(4, init=points[:4], n_init=1, tol=0).fit(points)
    centres = points[:4]
    for _ in range(50):
        nearest, centres = ecg.kmeans_step(points, centres)
    assert nearest.tolist() == expected.labels_.tolist()
    np.testing.assert_allclose(centres, expected.cluster_centers_)


def test_scores_are_scikit_learns(ecg, rng):
    labels, predictions = rng.integers(0, 5, 80), rng.integers(0, 4, 80)
    assert ecg.macro_f1(labels, predictions) == pytest.approx(f1_score(labels, predictions, average="macro"))
    false_rate, true_rate = ecg.roc_points(predictions.astype(float), labels > 2)
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(roc_auc_score(labels > 2, predictions))
