"""Correct answers that are written unlike the solution. Each must get full marks."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence
from torch.utils.data import DataLoader, TensorDataset


def pad_batch__library(series):
    x = pad_sequence([torch.from_numpy(values) for values in series], batch_first=True)
    return x, torch.LongTensor(list(map(len, series)))


def pad_batch__lists(series):
    lengths = [len(values) for values in series]
    rows = [values.tolist() + [0.0] * (max(lengths) - len(values)) for values in series]
    return torch.tensor(rows), torch.tensor(lengths)


def to_frames__loops(x, lengths, frame):
    frames = torch.zeros(len(x), math.ceil(x.shape[1] / frame), frame)
    for row, length in enumerate(lengths.tolist()):
        for t in range(length):
            frames[row, t // frame, t % frame] = x[row, t]
    return frames, torch.ceil(lengths / frame).long()


def to_frames__unfold(x, lengths, frame):
    wide = torch.cat([x * valid_mask(lengths, x.size(1)), x.new_zeros(len(x), frame - 1)], dim=1)
    return wide.unfold(1, frame, frame), -(-lengths // frame)


class Encoder__packed(nn.Module):
    def __init__(self, frame, hidden, latent, dropout):
        super().__init__()
        self.to_latent = nn.Linear(hidden, latent)
        self.lstm = nn.LSTM(input_size=frame, hidden_size=hidden, num_layers=2, dropout=dropout)

    def forward(self, frames, steps):
        _, (h, _) = self.lstm(pack_padded_sequence(frames.transpose(0, 1), steps.cpu(), enforce_sorted=False))
        return self.to_latent(h[-1])


class Encoder__one_by_one(nn.Module):
    def __init__(self, frame, hidden, latent, dropout):
        super().__init__()
        self.lstm = nn.LSTM(frame, hidden, 2, batch_first=True, dropout=dropout)
        self.to_latent = nn.Linear(hidden, latent)

    def forward(self, frames, steps):
        return torch.stack([self.to_latent(self.lstm(row[:n])[0][-1]) for row, n in zip(frames, steps, strict=True)])


class Decoder__stepwise(nn.Module):
    def __init__(self, latent, hidden, frame):
        super().__init__()
        self.from_latent, self.lstm = nn.Linear(latent, hidden), nn.LSTM(hidden, hidden)
        self.to_mu, self.to_sigma = nn.Linear(hidden, frame), nn.Linear(hidden, frame)

    def forward(self, z, time):
        state, mu, raw = None, z.new_zeros(len(z), 0), z.new_zeros(len(z), 0)
        while mu.shape[1] < time:
            output, state = self.lstm(self.from_latent(z)[None], state)
            mu, raw = torch.cat([mu, self.to_mu(output[0])], 1), torch.cat([raw, self.to_sigma(output[0])], 1)
        return mu[:, :time], torch.log(1 + raw[:, :time].exp()) + 0.1


class Decoder__spare_step(nn.Module):
    def __init__(self, latent, hidden, frame):
        super().__init__()
        self.frame = frame
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True)
        self.to_sigma = nn.Linear(hidden, frame)
        self.to_mu = nn.Linear(hidden, frame)
        self.from_latent = nn.Linear(latent, hidden)
        self.positive = nn.Softplus()

    def forward(self, z, time):
        h = self.lstm(self.from_latent(torch.stack([z] * (time // self.frame + 1), dim=1)))[0]
        mu, raw = (head(h).reshape(len(z), -1)[:, :time] for head in (self.to_mu, self.to_sigma))
        return [mu, SIGMA_FLOOR + self.positive(raw)]


class Autoencoder__compact(nn.Module):
    def __init__(self, frame, hidden, latent, dropout):
        super().__init__()
        self.frame = frame
        self.encoder = Encoder(frame, hidden, latent, dropout)
        self.decoder = Decoder(latent, hidden, frame)

    def encode(self, x, lengths):
        return self.encoder(*to_frames(x, lengths, self.frame))

    def forward(self, x, lengths):
        z = self.encode(x, lengths)
        return (*self.decoder(z, time=x.size(-1)), z)


class Autoencoder__trimmed(nn.Module):
    def __init__(self, frame, hidden, latent, dropout):
        super().__init__()
        self.decoder = Decoder(latent, hidden, frame)
        self.encoder = Encoder(frame, hidden, latent, dropout)

    def encode(self, x, lengths):
        return self.forward(x, lengths)[2]

    def forward(self, x, lengths):
        frames, steps = to_frames(x[:, : lengths.max()], lengths, self.decoder.frame)
        z = self.encoder.forward(frames, steps)
        mu, sigma = self.decoder.forward(z, len(x[0]))
        return mu, sigma, z


def sequence_nll__distribution(x, mu, sigma, lengths):
    rows = [Normal(mu[i, :n], sigma[i, :n]).log_prob(x[i, :n]) for i, n in enumerate(lengths)]
    return -torch.cat(rows).mean()


def sequence_nll__guarded(x, mu, sigma, lengths):
    mask = (torch.arange(x.size(1)) < lengths.unsqueeze(1)).float()
    nll = F.gaussian_nll_loss(mu, x, sigma**2 + 1e-8, full=True, reduction="none")
    return (nll * mask).sum() / (mask.sum() + 1e-8)


def marginal_penalty__raw_moments(z):
    second = (z * z).mean(0)
    return torch.mean(second - torch.log(second - z.mean(0) ** 2 + 1e-6)) - 1


def marginal_penalty__divergence(z):
    std, mean = torch.std_mean(z, dim=0, unbiased=False)
    return 2 * kl_divergence(Normal(mean, std), Normal(0.0, 1.0)).mean()


def total_loss__in_place(model, x, lengths, nll, penalty, weight):
    outputs = model.forward(x, lengths)
    loss = nll(x, outputs[0], outputs[1], lengths)
    if weight:
        loss += penalty(outputs[2]) * weight
    return loss


def total_loss__keywords(model, x, lengths, nll, penalty, weight):
    mu, sigma, z = model(x=x, lengths=lengths)
    terms = torch.stack([penalty(z=z), nll(x=x, mu=mu, sigma=sigma, lengths=lengths)])
    return terms @ torch.tensor([weight, 1.0])


def train_step__own_clipping(model, optimizer, loss_fn, x, lengths, max_norm):
    loss = loss_fn(model.train(), x, lengths)
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    norm = math.sqrt(sum(float((gradient**2).sum()) for gradient in gradients))
    for weights, gradient in zip(model.parameters(), gradients, strict=True):
        weights.grad = gradient * min(1, max_norm / norm)
    optimizer.step()
    return float(loss.detach())


def train_step__clears_afterwards(model, optimizer, loss_fn, x, lengths, max_norm):
    model.train(True)
    loss = loss_fn(model, x, lengths)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_norm=max_norm)
    optimizer.step()
    model.zero_grad()
    model.eval()
    return loss.item()


def noisy_pairs__mended(x, lengths, noise):
    clean = x * valid_mask(lengths, x.shape[1])
    lengths, ranking = lengths.sort(descending=True, stable=True)
    noisy = (clean + noise).index_select(0, ranking) * valid_mask(lengths, x.shape[1])
    return noisy[:, : lengths[0]], clean[ranking, : lengths[0]], lengths


def noisy_pairs__padded_anew(x, lengths, noise):
    rows = sorted(range(len(x)), key=lambda row: -lengths[row])
    inputs, targets = (pad_sequence([part[row, : lengths[row]] for row in rows], True) for part in (x + noise, x))
    return inputs, targets, lengths[rows]


def vae_kl__library(mu, sigma):
    return kl_divergence(Normal(mu, sigma), Normal(0.0, 1.0)).sum() / len(mu)


def vae_kl__log_variance(mu, sigma):
    log_variance = 2 * torch.log(sigma + 1e-8)
    return -0.5 * torch.sum(torch.mean(1 + log_variance - mu.pow(2) - log_variance.exp(), dim=0))


def encode_all__loader(model, x, lengths, batch_size):
    was_training = model.training
    model.train(False)
    parts = [model.encode(*batch).detach().numpy() for batch in DataLoader(TensorDataset(x, lengths), batch_size)]
    model.train(was_training)
    return np.vstack(parts)


@torch.inference_mode()
def encode_all__sorted_and_restored(model, x, lengths, batch_size):
    model.eval()
    rows = {}
    for batch in lengths.argsort().split(batch_size):
        latents = model.encode(x[batch, : lengths[batch].max()], lengths[batch])
        rows.update(zip(batch.tolist(), latents.tolist(), strict=True))
    return np.array([rows[row] for row in range(len(x))])


def fit_pca__covariance(x, k):
    variances, vectors = np.linalg.eig(np.cov(x, rowvar=False))
    return x.mean(0), -vectors[:, np.argsort(-variances)[:k]].T


def fit_pca__library(x, k):
    pca = PCA(k).fit(x)
    return pca.mean_, pca.components_


def latent_walk__loop(a, b, count):
    return torch.stack([a + (b - a) * i / (count - 1) for i in range(count)])


def latent_walk__numpy(a, b, count):
    return torch.from_numpy(np.linspace(a.numpy(), b.numpy(), count))


def kmeans_step__loops(points, centres):
    nearest = np.array([min(range(len(centres)), key=lambda k: math.dist(point, centres[k])) for point in points])
    moved = [points[nearest == k].mean(0) if k in nearest else centre for k, centre in enumerate(centres)]
    return nearest, np.array(moved)


def kmeans_step__matrices(points, centres):
    nearest = np.argmax(2 * points @ centres.T - (centres**2).sum(1), axis=1)
    members = np.eye(len(centres))[nearest]
    counts = members.sum(0)[:, None]
    return nearest, np.where(counts > 0, members.T @ points / np.maximum(counts, 1), centres)


def linear_probe__pipeline(classifier, train_x, train_y, test_x):
    return make_pipeline(StandardScaler(), classifier).fit(train_x, train_y).predict(test_x)


def linear_probe__guarded(classifier, train_x, train_y, test_x):
    def scale(rows):
        return (rows - np.mean(train_x, 0, keepdims=True)) / np.sqrt(np.var(train_x, 0) + 1e-8)

    return classifier.fit(X=scale(train_x), y=train_y).predict(scale(test_x))


def macro_f1__library(labels, predictions):
    return f1_score(labels, predictions, average="macro", zero_division=0)


def macro_f1__precision_and_recall(labels, predictions):
    total = 0
    for label in set(labels):
        hits = np.sum(predictions[labels == label] == label)
        if hits:
            precision, recall = hits / np.sum(predictions == label), hits / np.sum(labels == label)
            total += 2 / (1 / precision + 1 / recall)
    return total / len(set(labels))


def cut_beat__by_hand(beat, offset, length):
    whole, rest = np.divmod(np.arange(length) * len(beat), length)
    left, right = beat[(offset + whole) % len(beat)], beat[(offset + whole + 1) % len(beat)]
    return left + (right - left) * rest / length


def cut_beat__closed_loop(beat, offset, length):
    loop = np.concatenate([beat[offset:], beat[: offset + 1]])
    return np.interp(np.linspace(0, 1, length, endpoint=False), np.linspace(0, 1, len(loop)), loop).astype(np.float32)


def best_shift__loop(series, templates):
    return min(range(len(series)), key=lambda shift: np.linalg.norm(templates - np.roll(series, shift), axis=1).min())


def best_shift__fourier(series, templates):
    overlap = np.fft.irfft(np.fft.rfft(templates) * np.fft.rfft(series).conj(), len(series))
    return np.argmax(2 * overlap - (templates**2).sum(1, keepdims=True)) % len(series)


def anomaly_scores__loop(x, mu, lengths):
    return torch.tensor([F.mse_loss(mu[i, :n], x[i, :n]).item() for i, n in enumerate(lengths)])


def anomaly_scores__running_sum(x, mu, lengths):
    return (x - mu).square().cumsum(1).gather(1, lengths[:, None] - 1)[:, 0] / lengths


def roc_points__library(scores, is_anomaly):
    return roc_curve(is_anomaly, scores, drop_intermediate=False)[:2]


def roc_points__sorted(scores, is_anomaly):
    order = np.argsort(-scores)
    ends = np.append(np.diff(scores[order]) != 0, True)
    caught, false = np.cumsum(is_anomaly[order])[ends], np.cumsum(~is_anomaly[order])[ends]
    return np.r_[0, false / false[-1]], np.r_[0, caught / caught[-1]]
