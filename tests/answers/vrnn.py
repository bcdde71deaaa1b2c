"""Correct answers to the variational RNN's exercises, written in other ways than the solution."""

import functools
import math

import numpy as np


def reparameterize__standardised(mu, sigma, eps):
    return sigma * (eps + mu / sigma)


def prior__through_features(h, hidden_layer, head):
    return list(head(features(h, hidden_layer)))


def vrnn_step__own_sampling(x, state, eps, cell):
    q = cell.encoder(cell.phi_x(x), state[0])
    z = q[0] + q[1] * eps
    step = Step(*cell.prior(state[0]), *q, z, *cell.decoder(cell.phi_z(z), state[0]))
    return step, cell.recurrence(cell.phi_x(x), cell.phi_z(z), state)


def vrnn_step__by_name(x, state, eps, cell):
    h, c = state
    out = {}
    out["prior_mu"], out["prior_sigma"] = cell.prior(h)
    fx = cell.phi_x(x)
    out["posterior_mu"], out["posterior_sigma"] = cell.encoder(fx, h)
    out["z"] = reparameterize(out["posterior_mu"], out["posterior_sigma"], eps)
    fz = cell.phi_z(out["z"])
    out["mu"], out["sigma"], out["logits"] = cell.decoder(fz, h)
    h, c = cell.recurrence(fx, fz, (h, c))
    return Step(**out), (h, c)


def run_model__closure(weights, frames, lengths, eps, kl_weight):
    cell = build_cell(weights)
    steps = unroll(lambda x, s, e: vrnn_step(x, s, e, cell), frames, blank_state(weights, frames), eps)[0]
    return *vrnn_loss(frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll), steps


def run_model__keywords(weights, frames, lengths, eps, kl_weight):
    def step(x, state, noise):
        return vrnn_step(x=x, state=state, eps=noise, cell=build_cell(weights))

    steps, _ = unroll(step=step, frames=frames, eps=eps, state=blank_state(weights, eps))
    _, kl, nll = vrnn_loss(frames, steps, lengths, 1.0, gaussian_kl, gaussian_nll, bernoulli_nll)
    return nll + kl_weight * kl, kl, nll, steps


def importance_estimate__loops(frames, steps, lengths, gaussian_nll, bernoulli_nll):
    estimates = []
    for b, n in enumerate(lengths.numpy()):
        logs = []
        for k in range(len(steps.z)):
            s, x = Step(*[field[k, b, :n] for field in steps]), frames[b, :n]
            real = s.mu.shape[1]
            cost = gaussian_nll(x[:, :real], s.mu, s.sigma) + bernoulli_nll(x[:, real:], s.logits)
            cost += gaussian_nll(s.z, s.prior_mu, s.prior_sigma) - gaussian_nll(s.z, s.posterior_mu, s.posterior_sigma)
            logs.append(-float(cost.numpy().sum()))
        estimates.append(np.logaddexp.reduce(logs) - np.log(len(logs)))
    return np.array(estimates)


def spoken_lengths__loop(frames):
    found = []
    for row in frames[:, :, -1].tolist():
        found.append(row.index(1) + 1 if 1 in row else len(row))
    return found


def spoken_lengths__running_product(frames):
    return 1 + np.cumprod(frames[:, :-1, -1] < 0, axis=1).sum(axis=1)


def mark_ends__draft_mended(frames, lengths):
    signs = -np.ones((*frames.shape[:2], 1))
    for row, length in enumerate(lengths):
        signs[row, length - 1 :] = 1
    return np.concatenate([frames, signs], axis=-1)


def mark_ends__padded(frames, lengths):
    marked = np.pad(frames, [(0, 0), (0, 0), (0, 1)], constant_values=-1)
    marked[np.arange(len(frames)), lengths - 1, -1] = 1
    return marked


# %% tags=["full"]
import tensorflow as tf


def dense__einsum(x, weight, bias, activation=None):
    return (activation or tf.identity)(tf.einsum("bi,io->bo", x, weight) + bias[None, :])


def dense__bias_as_a_row(x, weight, bias, activation=None):
    with_ones = tf.pad(x, [[0, 0], [0, 1]], constant_values=1.0)
    out = tf.matmul(with_ones, tf.concat([weight, [bias]], axis=0))
    if activation:
        out = activation(out)
    return out


def gaussian_head__by_hand(hidden, mu_layer, sigma_layer, floor):
    return [mu_layer(hidden, None), floor + tf.math.log(1 + tf.exp(sigma_layer(hidden)))]


def gaussian_head__as_an_activation(hidden, mu_layer, sigma_layer, floor):
    return mu_layer(hidden), sigma_layer(hidden, activation=tf.math.softplus) + floor


def reparameterize__functions(mu, sigma, eps):
    return tf.add(tf.multiply(eps, sigma), mu)


def gaussian_kl__guarded(mu_q, sigma_q, mu_p, sigma_p):
    logs = 2 * tf.math.log(sigma_p + 1e-8) - 2 * tf.math.log(sigma_q + 1e-8)
    return 0.5 * tf.reduce_sum(logs + (sigma_q**2 + (mu_p - mu_q) ** 2) / (sigma_p**2 + 1e-8) - 1, -1)


def gaussian_kl__matrices(mu_q, sigma_q, mu_p, sigma_p):
    q, p = tf.linalg.diag(sigma_q**2), tf.linalg.diag(sigma_p**2)
    gap = (mu_p - mu_q)[..., None]
    trace = tf.linalg.trace(tf.linalg.solve(p, q + tf.matmul(gap, gap, transpose_b=True)))
    return (trace - mu_q.shape[-1] + tf.linalg.logdet(p) - tf.linalg.logdet(q)) / 2


def gaussian_nll__variance(x, mu, sigma):
    variance = sigma * sigma + 1e-8
    return tf.reduce_sum(tf.math.log(2 * np.pi * variance) + tf.math.squared_difference(x, mu) / variance, -1) / 2


def gaussian_nll__channel_by_channel(x, mu, sigma):
    total = x.shape[-1] * math.log(math.tau) / 2
    for i in range(x.shape[-1]):
        total += tf.math.log(sigma[..., i]) + (x[..., i] - mu[..., i]) ** 2 / (2 * sigma[..., i] ** 2)
    return total


def bernoulli_nll__cross_entropy(signs, logits):
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels=(signs + 1) / 2, logits=logits), axis=-1)


def bernoulli_nll__two_branches(signs, logits):
    return -tf.reduce_sum(tf.where(signs > 0, tf.math.log_sigmoid(logits), tf.math.log_sigmoid(-logits)), -1)


def bernoulli_nll__by_hand(signs, logits):
    wrong = -signs * logits
    return tf.reduce_sum(tf.reduce_logsumexp(tf.stack([wrong, tf.zeros_like(wrong)]), 0), -1)


def prior__relu_outside(h, hidden_layer, head):
    return head(tf.maximum(hidden_layer(h), 0.0))


def encoder__keyword(x_features, h, hidden_layer, head):
    return head(hidden_layer(tf.concat((x_features, h), 1), activation=tf.nn.relu))


def encoder__padding(x_features, h, hidden_layer, head):
    left = tf.pad(x_features, [[0, 0], [0, h.shape[1]]])
    right = tf.pad(h, [[0, 0], [x_features.shape[1], 0]])
    return head(tf.nn.relu(hidden_layer(left + right)))


def decoder__starred(z_features, h, hidden_layer, head, sign_layer):
    k = tf.nn.relu(hidden_layer(tf.concat([z_features, h], 1)))
    return *head(k), sign_layer(k)


def decoder__twice(z_features, h, hidden_layer, head, sign_layer):
    def hidden():
        return features(tf.concat([z_features, h], -1), hidden_layer)

    return [head(hidden())[0], head(hidden())[1], sign_layer(hidden(), None)]


def recurrence__slices(x_features, z_features, state, gate_layer):
    n = state[0].shape[1]
    a = gate_layer(tf.concat([x_features, z_features, state[0]], 1))
    opened = tf.nn.sigmoid(a)
    c = opened[:, n : 2 * n] * state[1] + opened[:, :n] * tf.nn.tanh(a[:, 2 * n : 3 * n])
    return [opened[:, 3 * n :] * tf.nn.tanh(c), c]


def recurrence__reshaped(x_features, z_features, state, gate_layer):
    h, c = state
    inputs = tf.concat([x_features, z_features], -1)
    blocks = tf.unstack(tf.reshape(gate_layer(tf.concat([inputs, h], -1)), [-1, 4, h.shape[-1]]), axis=1)
    write, keep, _, show = (1 / (1 + tf.exp(-block)) for block in blocks)
    c = c * keep + write * tf.tanh(blocks[2])
    return show * tf.tanh(c), c


def batch_first(tensor):
    return tf.einsum("tbw->btw", tensor)


def unroll__scan(step, frames, state, eps):
    first = step(frames[:, 0], state, eps[:, 0])[0]
    inputs = batch_first(frames), batch_first(eps)
    steps, states = tf.scan(lambda last, now: step(now[0], last[1], now[1]), inputs, (first, state))
    return tf.nest.map_structure(batch_first, steps), (states[0][-1], states[1][-1])


def unroll__while_loop(step, frames, state, eps):
    def body(t, state, arrays):
        out, state = step(tf.gather(frames, t, axis=1), state, tf.gather(eps, t, axis=1))
        return t + 1, state, [arrays[i].write(t, out[i]) for i in range(8)]

    empty = [tf.TensorArray(tf.float32, size=0, dynamic_size=True) for _ in range(8)]
    _, state, arrays = tf.while_loop(lambda t, *_: t < tf.shape(frames)[1], body, (0, state, empty))
    return Step._make(batch_first(array.stack()) for array in arrays), state


def unroll__one_wide_array(step, frames, state, eps):
    widths = [field.shape[-1] for field in step(frames[:, 0], state, eps[:, 0])[0]]
    h, c = state
    rows = tf.TensorArray(tf.float32, size=tf.shape(eps)[1])
    for t in range(tf.shape(eps)[1]):
        out, (h, c) = step(frames[:, t, :], (h, c), eps[:, t, :])
        rows = rows.write(t, tf.concat(list(out), 1))
    return Step(*tf.split(batch_first(rows.stack()), widths, 2)), (h, c)


def vrnn_loss__valid_steps_first(frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll):
    keep = tf.range(tf.shape(frames)[1])[None, :] < lengths[:, None]
    s = Step(*[tf.boolean_mask(field, keep) for field in steps])
    x, signs = tf.split(tf.boolean_mask(frames, keep), [s.mu.shape[-1], s.logits.shape[-1]], axis=-1)
    kl = tf.reduce_mean(gaussian_kl(s.posterior_mu, s.posterior_sigma, s.prior_mu, s.prior_sigma))
    nll = tf.reduce_mean(gaussian_nll(x, s.mu, s.sigma)) + tf.reduce_mean(bernoulli_nll(signs, s.logits))
    return kl_weight * kl + nll, kl, nll


def vrnn_loss__ragged(frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll):
    def mean(values):
        return tf.reduce_mean(tf.RaggedTensor.from_tensor(values, lengths=lengths).flat_values)

    n = tf.shape(steps.mu)[2]
    kl = mean(gaussian_kl(mu_p=steps.prior_mu, sigma_p=steps.prior_sigma, mu_q=steps[2], sigma_q=steps.posterior_sigma))
    nll = mean(gaussian_nll(x=frames[:, :, :n], mu=steps.mu, sigma=steps.sigma))
    if steps.logits.shape[-1]:
        nll += mean(bernoulli_nll(signs=frames[:, :, n:], logits=steps.logits))
    return [nll + kl * kl_weight, kl, nll]


def train_step__by_hand(compute_loss, variables, optimizer, max_norm):
    with tf.GradientTape() as tape:
        result = compute_loss()
    grads = tape.gradient(result[0], variables)
    length = tf.sqrt(sum(tf.reduce_sum(g**2) for g in grads))
    factor = tf.minimum(1.0, max_norm / (length + 1e-8))
    optimizer.apply_gradients((g * factor, v) for g, v in zip(grads, variables, strict=True))
    return result[1], length


def train_step__apply(compute_loss, variables, optimizer, max_norm):
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(variables)
        loss, report = compute_loss()
    grads = tape.gradient(loss, variables)
    norm = tf.linalg.global_norm(grads)
    if norm > max_norm:
        grads = [g / norm * max_norm for g in grads]
    optimizer.apply(grads, variables)
    return report, norm


def sample_step__own_sampling(state, eps_z, eps_x, uniform, cell):
    mu_z, sigma_z = cell.prior(state[0])
    z = mu_z + sigma_z * eps_z
    mu, sigma, logits = cell.decoder(cell.phi_z(z), state[0])
    x = tf.concat([mu + sigma * eps_x, 2 * tf.cast(tf.sigmoid(logits) > uniform, tf.float32) - 1], 1)
    return x, mu, sigma, cell.recurrence(cell.phi_x(x), cell.phi_z(z), state)


def sample_step__logistic_noise(state, eps_z, eps_x, uniform, cell):
    h, c = state
    fz = cell.phi_z(reparameterize(*cell.prior(h), eps_z))
    mu, sigma, logits = cell.decoder(fz, h)
    x = reparameterize(mu, sigma, eps_x)
    if uniform.shape[-1] > 0:
        x = tf.concat([x, tf.sign(logits - tf.math.log(uniform / (1 - uniform)))], -1)
    return [x, mu, sigma, list(cell.recurrence(cell.phi_x(x), fz, (h, c)))]


def generate__reduce(observe, imagine, primer, state, num):
    state = functools.reduce(lambda s, x: observe(x, s), tf.unstack(primer, axis=1), state)
    made = []
    while len(made) < num:
        *parts, state = imagine(state)
        made.append(parts)
    return [np.stack(part, axis=1) for part in zip(*made, strict=True)]


def generate__recursion(observe, imagine, primer, state, num):
    def rest(primer, state, num):
        if primer.shape[1]:
            return rest(primer[:, 1:], observe(primer[:, 0], state), num)
        *now, state = imagine(state)
        now = [part[:, None] for part in now]
        if num == 1:
            return now
        return [tf.concat(pair, 1) for pair in zip(now, rest(primer, state, num - 1), strict=True)]

    return rest(primer, state, num)


def importance_estimate__shifted(frames, steps, lengths, gaussian_nll, bernoulli_nll):
    tiled = tf.repeat(frames[None], len(steps.z), axis=0)
    x, signs = tf.split(tiled, [steps.mu.shape[-1], -1], -1)
    joint = gaussian_nll(x, steps.mu, steps.sigma) + bernoulli_nll(signs, steps.logits)
    joint += gaussian_nll(steps.z, steps.prior_mu, steps.prior_sigma)
    each = gaussian_nll(steps.z, steps.posterior_mu, steps.posterior_sigma) - joint
    logs = tf.reduce_sum(tf.where(tf.sequence_mask(lengths, frames.shape[1]), each, 0.0), 2)
    top = tf.reduce_max(logs, 0)
    return top + tf.math.log(tf.reduce_mean(tf.exp(logs - top), 0))


def with_label__all_seven(cell, label):
    def prior(h):
        return cell.prior(tf.concat([h, label], 1))

    def encoder(x_features, h):
        return cell.encoder(tf.concat([x_features, h], 1), label)

    def decoder(z_features, h):
        return cell.decoder(tf.concat([z_features, h], 1), label)

    def recurrence(x_features, z_features, state):
        return cell.recurrence(tf.concat([x_features, z_features], 1), label, state)

    return Cell(cell.phi_x, cell.phi_z, prior, encoder, cell.reparameterize, decoder, recurrence)


def with_label__by_position(cell, label):
    def widened(part, place):
        return lambda *given: part(*[tf.concat([x, label], -1) if at == place else x for at, x in enumerate(given)])

    places = {"prior": 0, "encoder": 1, "decoder": 1, "recurrence": 1}
    return cell._replace(**{name: widened(getattr(cell, name), place) for name, place in places.items()})


# %% tags=["pytorch", "lab"]
import torch
import torch.nn.functional as F


def gaussian_head__by_hand(hidden, mu_layer, sigma_layer, floor):
    return [mu_layer(hidden, None), floor + torch.log(1 + torch.exp(sigma_layer(hidden)))]


def gaussian_head__as_an_activation(hidden, mu_layer, sigma_layer, floor):
    return mu_layer(hidden), sigma_layer(hidden, activation=F.softplus) + floor


def reparameterize__functions(mu, sigma, eps):
    return torch.add(torch.multiply(eps, sigma), mu)


def gaussian_kl__guarded(mu_q, sigma_q, mu_p, sigma_p):
    logs = 2 * torch.log(sigma_p + 1e-8) - 2 * torch.log(sigma_q + 1e-8)
    return 0.5 * torch.sum(logs + (sigma_q**2 + (mu_p - mu_q) ** 2) / (sigma_p**2 + 1e-8) - 1, -1)


def gaussian_nll__variance(x, mu, sigma):
    variance = sigma * sigma + 1e-8
    return torch.sum(torch.log(2 * np.pi * variance) + (x - mu).pow(2) / variance, -1) / 2


def gaussian_nll__channel_by_channel(x, mu, sigma):
    total = x.shape[-1] * math.log(math.tau) / 2
    for i in range(x.shape[-1]):
        total += torch.log(sigma[..., i]) + (x[..., i] - mu[..., i]) ** 2 / (2 * sigma[..., i] ** 2)
    return total


def bernoulli_nll__two_branches(signs, logits):
    return -torch.sum(torch.where(signs > 0, F.logsigmoid(logits), F.logsigmoid(-logits)), -1)


def bernoulli_nll__by_hand(signs, logits):
    wrong = -signs * logits
    return torch.sum(torch.logsumexp(torch.stack([wrong, torch.zeros_like(wrong)]), 0), -1)


def prior__relu_outside(h, hidden_layer, head):
    return head(hidden_layer(h).clamp(min=0))


def encoder__keyword(x_features, h, hidden_layer, head):
    return head(hidden_layer(torch.cat((x_features, h), 1), activation=torch.relu))


def decoder__starred(z_features, h, hidden_layer, head, sign_layer):
    k = torch.relu(hidden_layer(torch.cat([z_features, h], 1)))
    return *head(k), sign_layer(k)


def decoder__twice(z_features, h, hidden_layer, head, sign_layer):
    def hidden():
        return features(torch.cat([z_features, h], -1), hidden_layer)

    return [head(hidden())[0], head(hidden())[1], sign_layer(hidden(), None)]


def recurrence__slices(x_features, z_features, state, gate_layer):
    n = state[0].shape[1]
    a = gate_layer(torch.cat([x_features, z_features, state[0]], 1))
    opened = torch.sigmoid(a)
    c = opened[:, n : 2 * n] * state[1] + opened[:, :n] * torch.tanh(a[:, 2 * n : 3 * n])
    return [opened[:, 3 * n :] * torch.tanh(c), c]


def sample_step__logistic_noise(state, eps_z, eps_x, uniform, cell):
    h, c = state
    fz = cell.phi_z(reparameterize(*cell.prior(h), eps_z))
    mu, sigma, logits = cell.decoder(fz, h)
    x = reparameterize(mu, sigma, eps_x)
    if uniform.shape[-1] > 0:
        x = torch.cat([x, torch.sign(logits - torch.log(uniform / (1 - uniform)))], -1)
    return [x, mu, sigma, list(cell.recurrence(cell.phi_x(x), fz, (h, c)))]


def generate__recursion(observe, imagine, primer, state, num):
    def rest(primer, state, num):
        if primer.shape[1]:
            return rest(primer[:, 1:], observe(primer[:, 0], state), num)
        *now, state = imagine(state)
        now = [part[:, None] for part in now]
        if num == 1:
            return now
        return [torch.cat(pair, 1) for pair in zip(now, rest(primer, state, num - 1), strict=True)]

    return rest(primer, state, num)


def with_label__all_seven(cell, label):
    def prior(h):
        return cell.prior(torch.cat([h, label], 1))

    def encoder(x_features, h):
        return cell.encoder(torch.cat([x_features, h], 1), label)

    def decoder(z_features, h):
        return cell.decoder(torch.cat([z_features, h], 1), label)

    def recurrence(x_features, z_features, state):
        return cell.recurrence(torch.cat([x_features, z_features], 1), label, state)

    return Cell(cell.phi_x, cell.phi_z, prior, encoder, cell.reparameterize, decoder, recurrence)


def with_label__by_position(cell, label):
    def widened(part, place):
        return lambda *given: part(*[torch.cat([x, label], -1) if at == place else x for at, x in enumerate(given)])

    places = {"prior": 0, "encoder": 1, "decoder": 1, "recurrence": 1}
    return cell._replace(**{name: widened(getattr(cell, name), place) for name, place in places.items()})


def dense__linear(x, weight, bias, activation=None):
    return (activation or torch.nn.Identity())(F.linear(x, weight.T, bias))


def dense__in_place(x, weight, bias, activation=None):
    out = torch.einsum("bi,io->bo", x, weight)
    out += bias[None, :]
    return activation(out) if activation else out


def gaussian_kl__variances(mu_q, sigma_q, mu_p, sigma_p):
    ratio = (sigma_q / sigma_p).pow(2)
    return (ratio + ((mu_p - mu_q) / sigma_p).pow(2) - 1 - ratio.log()).sum(-1) / 2


def bernoulli_nll__cross_entropy(signs, logits):
    return F.binary_cross_entropy_with_logits(logits, (signs + 1) / 2, reduction="none").sum(-1)


def encoder__hstack(x_features, h, hidden_layer, head):
    return head(F.relu(hidden_layer(torch.hstack([x_features, h])), inplace=True))


def recurrence__unflattened(x_features, z_features, state, gate_layer):
    h, c = state
    write, keep, new, show = gate_layer(torch.hstack([x_features, z_features, h])).unflatten(1, (4, -1)).unbind(1)
    c = c * keep.sigmoid() + write.sigmoid() * new.tanh()
    return show.sigmoid() * c.tanh(), c


def unroll__columns(step, frames, state, eps):
    columns = {name: [] for name in Step._fields}
    for x, noise in zip(frames.unbind(1), eps.unbind(1), strict=True):
        out, state = step(x, state, noise)
        for name, value in out._asdict().items():
            columns[name].append(value)
    return Step(**{name: torch.stack(values).transpose(0, 1) for name, values in columns.items()}), state


def unroll__filled_in(step, frames, state, eps):
    batch, time, _ = frames.shape
    whole = None
    for t in range(time):
        out, state = step(frames[:, t, :], state, eps[:, t, :])
        whole = whole or [torch.zeros(batch, time, field.shape[1]) for field in out]
        for array, field in zip(whole, out, strict=True):
            array[:, t] = field
    return Step._make(whole), state


def vrnn_loss__valid_steps_first(frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll):
    keep = torch.arange(frames.size(1)).unsqueeze(0) < lengths.unsqueeze(1)
    s = Step(*[field[keep] for field in steps])
    x, signs = frames[keep].split([s.mu.size(-1), s.logits.size(-1)], dim=-1)
    kl = gaussian_kl(s.posterior_mu, s.posterior_sigma, s.prior_mu, s.prior_sigma).mean()
    nll = gaussian_nll(x, s.mu, s.sigma).mean() + bernoulli_nll(signs, s.logits).mean()
    return kl_weight * kl + nll, kl, nll


def vrnn_loss__row_by_row(frames, steps, lengths, kl_weight, gaussian_kl, gaussian_nll, bernoulli_nll):
    def mean(values):
        return sum(row[:n].sum() for row, n in zip(values, lengths.tolist(), strict=True)) / lengths.sum()

    n = steps.mu.shape[2]
    kl = mean(gaussian_kl(mu_p=steps.prior_mu, sigma_p=steps.prior_sigma, mu_q=steps[2], sigma_q=steps.posterior_sigma))
    nll = mean(gaussian_nll(x=frames[:, :, :n], mu=steps.mu, sigma=steps.sigma))
    if steps.logits.shape[-1]:
        nll += mean(bernoulli_nll(signs=frames[:, :, n:], logits=steps.logits))
    return [nll + kl * kl_weight, kl, nll]


def train_step__by_hand(compute_loss, variables, optimizer, max_norm):
    loss, report = compute_loss()
    grads = torch.autograd.grad(loss, variables)
    length = math.sqrt(sum((g**2).sum().item() for g in grads))
    for variable, g in zip(variables, grads, strict=True):
        variable.grad = g * min(1.0, max_norm / (length + 1e-8))
    optimizer.step()
    return report, length


def train_step__cleared_afterwards(compute_loss, variables, optimizer, max_norm):
    result = compute_loss()
    result[0].backward()
    norm = torch.nn.utils.clip_grad_norm_(variables, max_norm=max_norm)
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    return result[1], norm


def sample_step__own_sampling(state, eps_z, eps_x, uniform, cell):
    mu_z, sigma_z = cell.prior(state[0])
    z = mu_z + sigma_z * eps_z
    mu, sigma, logits = cell.decoder(cell.phi_z(z), state[0])
    x = torch.hstack([mu + sigma * eps_x, 2 * (logits.sigmoid() > uniform).float() - 1])
    return x, mu, sigma, cell.recurrence(cell.phi_x(x), cell.phi_z(z), state)


def generate__reduce(observe, imagine, primer, state, num):
    state = functools.reduce(lambda s, x: observe(x, s), primer.unbind(1), state)
    made = []
    while len(made) < num:
        *parts, state = imagine(state)
        made.append(parts)
    return [torch.stack(part).permute(1, 0, 2) for part in zip(*made, strict=True)]


def importance_estimate__shifted(frames, steps, lengths, gaussian_nll, bernoulli_nll):
    x, signs = frames.expand(len(steps.z), -1, -1, -1).tensor_split([steps.mu.shape[-1]], -1)
    joint = gaussian_nll(x, steps.mu, steps.sigma) + bernoulli_nll(signs, steps.logits)
    joint += gaussian_nll(steps.z, steps.prior_mu, steps.prior_sigma)
    each = gaussian_nll(steps.z, steps.posterior_mu, steps.posterior_sigma) - joint
    logs = each.masked_fill(torch.arange(frames.shape[1]) >= lengths[:, None], 0).sum(2)
    top = logs.amax(0)
    return top + (logs - top).exp().mean(0).log()
