"""Known wrong answers, each a patch on its solution cell."""

from dataclasses import replace

from autograder.authoring import Mistake

SHARED = (
    Mistake(
        "dense",
        "no bias",
        {"x @ weight + bias": "x @ weight"},
        "An input of zeros always gives zeros here. One of the layer's two parameters is unused.",
    ),
    Mistake(
        "dense",
        "activation ignored",
        {"return activation(y)": "return y"},
        "The layer stays linear even when it is given an activation.",
    ),
    Mistake(
        "dense",
        "always ReLU",
        {"return activation(y)": "return tf.nn.relu(y)"},
        "The caller chooses the activation, and it is not always a ReLU.",
    ),
    Mistake(
        "dense",
        "ReLU by default",
        {"return y": "return tf.nn.relu(y)"},
        "Without an activation, this layer can never give a negative number. A mean must be able to.",
    ),
    Mistake(
        "dense",
        "bias after the activation",
        {"activation(y)": "activation(y - bias) + bias"},
        "The bias is meant to move the bend of the activation. Is it added too late?",
    ),
    Mistake(
        "dense",
        "elementwise product",
        {"x @ weight": "x * weight"},
        "Each output should mix all the inputs. Your product works entry by entry.",
    ),
    Mistake(
        "gaussian_head",
        "no floor",
        {"tf.nn.softplus(sigma_layer(hidden)) + floor": "tf.nn.softplus(sigma_layer(hidden))"},
        "Nothing stops this deviation from shrinking to zero.",
    ),
    Mistake(
        "gaussian_head",
        "floor as a maximum",
        {"tf.nn.softplus(sigma_layer(hidden)) + floor": "tf.maximum(tf.nn.softplus(sigma_layer(hidden)), floor)"},
        "Clamping leaves no gradient below the floor. The floor should lift every deviation.",
    ),
    Mistake(
        "gaussian_head",
        "floor inside the softplus",
        {"tf.nn.softplus(sigma_layer(hidden)) + floor": "tf.nn.softplus(sigma_layer(hidden) + floor)"},
        "The floor comes too early: the squashing after it can still go down to zero.",
    ),
    Mistake(
        "gaussian_head",
        "exp for softplus",
        {"tf.nn.softplus": "tf.exp"},
        "This reads the layer's output as a log deviation. Here the map to positive numbers grows only linearly.",
    ),
    Mistake(
        "gaussian_head",
        "one layer for both",
        {"sigma_layer(hidden)": "mu"},
        "The deviation follows the mean. Each has a layer of its own.",
    ),
    Mistake(
        "reparameterize",
        "variance taken for deviation",
        {"mu + sigma * eps": "mu + tf.sqrt(sigma) * eps"},
        "This treats `sigma` as a variance. It is already a standard deviation.",
    ),
    Mistake(
        "reparameterize",
        "scaled by the variance",
        {"mu + sigma * eps": "mu + tf.square(sigma) * eps"},
        "These samples are spread by the variance. Which quantity has the same units as z?",
    ),
    Mistake(
        "reparameterize",
        "log variance assumed",
        {"mu + sigma * eps": "mu + tf.exp(0.5 * sigma) * eps"},
        "Many tutorials pass a log variance. In this notebook `sigma` is the deviation itself.",
    ),
    Mistake(
        "reparameterize",
        "shifted before scaling",
        {"mu + sigma * eps": "(mu + eps) * sigma"},
        "The mean of these samples changes with `sigma`. Only the noise should be stretched.",
    ),
    Mistake(
        "gaussian_kl",
        "arguments swapped",
        {"log_ratio = ": "sigma_q, sigma_p = sigma_p, sigma_q\n    log_ratio = "},
        "This is the divergence in the other direction. Under which distribution is the expectation taken?",
    ),
    Mistake(
        "gaussian_kl",
        "variance taken for deviation",
        {"log_ratio = ": "sigma_q, sigma_p = tf.sqrt(sigma_q), tf.sqrt(sigma_p)\n    log_ratio = "},
        "This would be right if the sigmas were variances. They are standard deviations.",
    ),
    Mistake(
        "gaussian_kl",
        "standard normal prior",
        {"log_ratio = ": "mu_p, sigma_p = 0.0, 1.0\n    log_ratio = "},
        "This is the divergence from a standard normal. Here p has its own mean and deviation.",
    ),
    Mistake(
        "gaussian_kl",
        "log ratio upside down",
        {"sigma_p / sigma_q": "sigma_q / sigma_p"},
        "Your divergence can be negative, which no KL can. A very narrow q should be expensive: look at the logarithm.",
    ),
    Mistake(
        "gaussian_kl",
        "mean over coordinates",
        {"tf.reduce_sum": "tf.reduce_mean"},
        "Independent coordinates each add their own nats. Yours are averaged.",
    ),
    Mistake(
        "gaussian_kl",
        "summed over everything",
        {", axis=-1": ""},
        "Each distribution in the batch needs its own divergence. Too many axes are reduced.",
    ),
    Mistake(
        "gaussian_nll",
        "no constant",
        {" + 0.5 * math.log(2 * math.pi)": ""},
        "Every channel is off by the same amount: the density no longer integrates to 1.",
    ),
    Mistake(
        "gaussian_nll",
        "variance taken for deviation",
        {"error = ": "sigma = tf.sqrt(sigma)\n    error = "},
        "This would be right if `sigma` were a variance. It is a standard deviation.",
    ),
    Mistake(
        "gaussian_nll",
        "wide error bars are free",
        {" + tf.math.log(sigma)": ""},
        "With this loss, a huge deviation excuses any error. What should it cost?",
    ),
    Mistake(
        "gaussian_nll",
        "NumPy's logarithm",
        {"tf.math.log(sigma)": "np.log(sigma)"},
        "Part of your sum passes through NumPy, which no gradient can get through.",
    ),
    Mistake(
        "gaussian_nll",
        "log-likelihood returned",
        {"return tf.": "return -tf."},
        "This grows as the fit gets better. A loss should fall.",
    ),
    Mistake(
        "gaussian_nll",
        "mean over channels",
        {"tf.reduce_sum": "tf.reduce_mean"},
        "The channels' probabilities multiply. What does that make of their logarithms? Yours are averaged.",
    ),
    Mistake(
        "bernoulli_nll",
        "targets read as 0 and 1",
        {"tf.nn.softplus(-agreement)": "tf.nn.sigmoid_cross_entropy_with_logits(labels=signs, logits=logits)"},
        "This cross-entropy is for targets of 0 and 1, and yours are ±1.",
    ),
    Mistake(
        "bernoulli_nll",
        "overflow inside the logarithm",
        {"tf.nn.softplus(-agreement)": "-tf.math.log(tf.sigmoid(agreement))"},
        "Right on paper, but a value inside your logarithm reaches 0 or inf first. The library has a safe version.",
    ),
    Mistake(
        "bernoulli_nll",
        "guarded logarithm",
        {"tf.nn.softplus(-agreement)": "-tf.math.log(tf.sigmoid(agreement) + 1e-8)"},
        "The guard caps the loss, so a confidently wrong logit gets no gradient. Avoid forming the probability.",
    ),
    Mistake(
        "bernoulli_nll",
        "sign reversed",
        {"(-agreement)": "(agreement)"},
        "This loss is smallest when the logit disagrees with its target.",
    ),
    Mistake(
        "bernoulli_nll",
        "mean over channels",
        {"tf.reduce_sum": "tf.reduce_mean"},
        "Each channel adds its own nats. An average is too small, and is undefined when there are no channels.",
    ),
    Mistake(
        "prior",
        "no ReLU",
        {"(h, tf.nn.relu)": "(h)"},
        "The prior's hidden layer is linear here. A layer has no activation unless you give it one.",
    ),
    Mistake(
        "prior",
        "tanh for ReLU",
        {"tf.nn.relu": "tf.tanh"},
        "The hidden layer has an activation, but not the one in the equation.",
    ),
    Mistake(
        "prior",
        "hidden layer skipped",
        {"head(hidden)": "head(h)"},
        "The head reads the state directly. There is a layer between them.",
    ),
    Mistake(
        "prior",
        "deviation made positive twice",
        {"return mu, sigma": "return mu, tf.nn.softplus(sigma)"},
        "The head's deviation is already positive and needs nothing more.",
    ),
    Mistake(
        "encoder",
        "no ReLU",
        {"(joined, tf.nn.relu)": "(joined)"},
        "The encoder's hidden layer is linear here. A layer has no activation unless you give it one.",
    ),
    Mistake(
        "encoder",
        "joined in the other order",
        {"[x_features, h]": "[h, x_features]"},
        "The encoder's two inputs are joined in the other order.",
    ),
    Mistake(
        "encoder",
        "state ignored",
        {"tf.concat([x_features, h], axis=-1)": "x_features"},
        "This encoder sees each frame alone, as in a plain autoencoder. It should also know the past.",
    ),
    Mistake(
        "decoder",
        "no ReLU",
        {"(joined, tf.nn.relu)": "(joined)"},
        "The decoder's hidden layer is linear here. A layer has no activation unless you give it one.",
    ),
    Mistake(
        "decoder",
        "joined in the other order",
        {"[z_features, h]": "[h, z_features]"},
        "The decoder's two inputs are joined in the other order.",
    ),
    Mistake(
        "decoder",
        "probabilities for logits",
        {"= sign_layer(hidden)": "= tf.sigmoid(sign_layer(hidden))"},
        "These are probabilities. The loss wants logits, and would squash them a second time.",
    ),
    Mistake(
        "decoder",
        "sigma for the Bernoulli parameter",
        {"return mu, sigma, logits": "return mu, sigma, sigma"},
        "The third result is the Gaussian's deviation again. The signs have a layer of their own.",
    ),
    Mistake(
        "decoder",
        "signs skip the hidden layer",
        {"sign_layer(hidden)": "sign_layer(joined)"},
        "The logits bypass the hidden layer. Both kinds of channel share it.",
    ),
    Mistake(
        "decoder",
        "logits clipped",
        {"logits = sign_layer(hidden)": "logits = -tf.maximum(-tf.maximum(sign_layer(hidden), -15.0), -15.0)"},
        "Confident logits are cut off, and then have no gradient. Guarding against overflow is the job of the loss.",
    ),
    Mistake(
        "recurrence",
        "c and h swapped on the way in",
        {"h, c = state": "c, h = state"},
        "The memory and the output have traded places in the state that you read. Which comes first in the pair?",
    ),
    Mistake(
        "recurrence",
        "c and h swapped on the way out",
        {"return new_h, new_c": "return new_c, new_h"},
        "Both results are right, but the memory and the output are returned in each other's place.",
    ),
    Mistake(
        "recurrence",
        "c and h swapped throughout",
        {"h, c = state": "c, h = state", "return new_h, new_c": "return new_c, new_h"},
        "This LSTM keeps its memory first in the pair, as some libraries do. Here the output comes first.",
    ),
    Mistake(
        "recurrence",
        "gates in another order",
        {"i, f, g, o =": "i, g, f, o ="},
        "Libraries order the four blocks differently. Two of yours are not in this notebook's order.",
    ),
    Mistake(
        "recurrence",
        "input and forget gates swapped",
        {"i, f, g, o =": "f, i, g, o ="},
        "Two gates have traded jobs. Which block lets the candidate in, and which keeps the old memory?",
    ),
    Mistake(
        "recurrence",
        "output from the old memory",
        {"tf.tanh(new_c)": "tf.tanh(c)"},
        "The output lags a step behind: it shows the memory from before this frame.",
    ),
    Mistake(
        "recurrence",
        "sigmoid candidate",
        {"tf.tanh(g)": "tf.sigmoid(g)"},
        "This cell can only add positive numbers to its memory. The candidate is not a gate.",
    ),
    Mistake(
        "recurrence",
        "z left out",
        {"[x_features, z_features, h]": "[x_features, h]"},
        "The state never learns which z was drawn, so the next prior cannot build on it.",
    ),
    Mistake(
        "recurrence",
        "memory clipped",
        {"h, c = state": "h, c = state[0], -tf.maximum(-tf.maximum(state[1], -10.0), -10.0)"},
        "A large memory is cut off. It should change only by being scaled and added to.",
    ),
    Mistake(
        "vrnn_step",
        "the prior sees x",
        {"cell.prior(h)": "cell.prior(next_state[0])"},
        "Your prior reads a state that has already seen this frame. It must predict from the past alone.",
    ),
    Mistake(
        "vrnn_step",
        "the encoder used as the prior",
        {"cell.prior(h)": "cell.encoder(x_features, h)"},
        "Your prior is the encoder again, so it sees the frame and the KL is always zero.",
    ),
    Mistake(
        "vrnn_step",
        "the decoder sees x",
        {"cell.decoder(z_features, h)": "cell.decoder(z_features, next_state[0])"},
        "The frame reaches your decoder through the new state, free of charge. Its only way there should be z.",
    ),
    Mistake(
        "vrnn_step",
        "c read in place of h",
        {"h, _ = state": "_, h = state"},
        "The networks are reading the LSTM's private memory. They should read its output.",
    ),
    Mistake(
        "vrnn_step",
        "z from the prior",
        {"(posterior_mu, posterior_sigma, eps)": "(*cell.prior(h), eps)"},
        "This z knows nothing of the frame that it should explain. Which distribution has seen the frame?",
    ),
    Mistake(
        "vrnn_step",
        "mean in place of a sample",
        {"cell.reparameterize(posterior_mu, posterior_sigma, eps)": "posterior_mu"},
        "No noise reaches z. A noiseless z carries any amount of information, and the loss is then no bound.",
    ),
    Mistake(
        "vrnn_step",
        "state not advanced",
        {"step, next_state": "step, state"},
        "The step returns the state that it was given, so the model never remembers anything.",
    ),
    Mistake(
        "unroll",
        "state not carried",
        {"fields, state = step": "fields, _ = step"},
        "Every step starts from the first state. What happens to the state that a step returns?",
    ),
    Mistake(
        "unroll",
        "one noise for all steps",
        {"eps[:, t]": "eps[:, 0]"},
        "Every step gets the same noise. Each time has its own.",
    ),
    Mistake(
        "unroll",
        "given state ignored",
        {"    for t ": "    state = tf.zeros_like(state[0]), tf.zeros_like(state[1])\n    for t "},
        "Every sequence starts from nothing here. The caller says which state comes before the first frame.",
    ),
    Mistake(
        "vrnn_loss",
        "KL arguments swapped",
        {"steps.posterior_mu, steps.posterior_sigma, steps.prior_mu, steps.prior_sigma": "*steps[:4]"},
        "The KL runs in the other direction. The bound takes its expectation under the distribution that z came from.",
    ),
    Mistake(
        "vrnn_loss",
        "Bernoulli term dropped",
        {"nlls += bernoulli_nll(frames[..., real:], steps.logits)": ""},
        "The signs cost nothing here, so the model would never learn when to lift the pen.",
    ),
    Mistake(
        "vrnn_loss",
        "sigma for the Bernoulli parameter",
        {"steps.logits": "steps.sigma"},
        "The signs are scored against the Gaussian's deviation. The decoder has another output for them.",
    ),
    Mistake(
        "vrnn_loss",
        "target shifted by one step",
        {
            "real = steps": "frames, lengths = frames[:, 1:], lengths - 1\n"
            "    steps = Step(*[field[:, :-1] for field in steps])\n"
            "    real = steps"
        },
        "Each step is scored on the next frame, as in a language model. The bound reconstructs the current one.",
    ),
    Mistake(
        "vrnn_loss",
        "target rolled by one step",
        {"real = steps": "frames = tf.roll(frames, -1, axis=1)\n    real = steps"},
        "The targets are moved one step along. Each step should reconstruct the frame that its encoder saw.",
    ),
    Mistake(
        "vrnn_loss",
        "padding counted",
        {"tf.sequence_mask(lengths, tf.shape(frames)[1], dtype=tf.float32)": "tf.ones_like(kls)"},
        "The padding is scored as if it were data.",
    ),
    Mistake(
        "vrnn_loss",
        "divided by all steps",
        {"valid / tf.reduce_sum(valid)": "valid / tf.reduce_sum(tf.ones_like(valid))"},
        "The padding adds nothing to your sum, but it still counts in your average.",
    ),
    Mistake(
        "vrnn_loss",
        "mean of each sequence's mean",
        {"valid / tf.reduce_sum(valid)": "valid / tf.reduce_sum(valid, axis=1, keepdims=True) / len(valid)"},
        "Every sequence counts the same here, however short. It is every valid step that should.",
    ),
    Mistake(
        "vrnn_loss",
        "weighted KL returned",
        {"* kl, kl,": "* kl, kl_weight * kl,"},
        "The loss is right. The KL that you report should be the true one, whatever its weight.",
    ),
    Mistake(
        "vrnn_loss",
        "KL weight ignored",
        {"+ kl_weight * kl": "+ kl"},
        "Both terms are right, but warm-up would have no effect on this loss.",
    ),
    Mistake(
        "run_model",
        "KL weight not passed on",
        {"lengths, kl_weight, gaussian_kl": "lengths, 1.0, gaussian_kl"},
        "The KL always has its full weight here. The caller chooses it.",
    ),
    Mistake(
        "run_model",
        "no noise",
        {"state, eps)": "state, tf.zeros_like(eps))"},
        "The noise that you are given never reaches the cell.",
    ),
    Mistake(
        "run_model",
        "lengths not passed on",
        {"steps, lengths, kl_weight": "steps, tf.fill(tf.shape(lengths), tf.shape(frames)[1]), kl_weight"},
        "The loss is told that no sequence has any padding.",
    ),
    Mistake(
        "run_model",
        "terms in the other order",
        {"return loss, kl, reconstruction": "return loss, reconstruction, kl"},
        "The two terms of the loss are returned in each other's place.",
    ),
    Mistake(
        "sample_step",
        "z from the encoder",
        {"*cell.prior(h)": "*cell.encoder(cell.phi_x(tf.zeros_like(tf.concat([eps_x, uniform], -1))), h)"},
        "This z comes from the encoder, fed a made-up frame. Which distribution needs no frame?",
    ),
    Mistake(
        "sample_step",
        "z from a standard normal",
        {"cell.reparameterize(*cell.prior(h), eps_z)": "eps_z"},
        "This z is plain noise, as in an ordinary autoencoder. The VRNN has learned what to expect from the past.",
    ),
    Mistake(
        "sample_step",
        "c read in place of h",
        {"h, _ = state": "_, h = state"},
        "The prior and the decoder are reading the LSTM's memory and not its output.",
    ),
    Mistake(
        "sample_step",
        "mean in place of a sample",
        {"cell.reparameterize(mu, sigma, eps_x)": "mu"},
        "The real channels are the decoder's means. A frame is a sample.",
    ),
    Mistake(
        "sample_step",
        "logit taken for a probability",
        {"tf.sigmoid(logits)": "logits"},
        "The uniform numbers are compared with logits, which are not probabilities.",
    ),
    Mistake(
        "sample_step",
        "signs of 0 and 1",
        {"1.0, -1.0": "1.0, 0.0"},
        "These signs are 0 or 1, and the model has only ever seen ±1.",
    ),
    Mistake(
        "sample_step",
        "comparison reversed",
        {"uniform < ": "uniform > "},
        "The likelier a +1 is, the more rarely you draw it.",
    ),
    Mistake(
        "sample_step",
        "sigma for the Bernoulli parameter",
        {"tf.sigmoid(logits)": "tf.sigmoid(sigma[:, :1])"},
        "The signs are drawn from a deviation of the Gaussian. The decoder has another output for them.",
    ),
    Mistake(
        "generate",
        "state not carried through priming",
        {
            "    for t in": "    first = state\n    for t in",
            "state = observe(primer[:, t], state)": "state = observe(primer[:, t], first)",
        },
        "Only the primer's last frame has any effect. Each frame should be observed from the state that the "
        "one before left.",
    ),
    Mistake(
        "generate",
        "primed state thrown away",
        {"state = observe(primer[:, t], state)": "observe(primer[:, t], state)"},
        "The primer has no effect: generation starts from a state that never saw it.",
    ),
    Mistake(
        "generate",
        "last primer frame skipped",
        {"range(primer.shape[1])": "range(primer.shape[1] - 1)"},
        "The primer's last frame is never observed. `imagine` takes no frame, so none needs holding back.",
    ),
    Mistake(
        "generate",
        "state advanced by the encoder",
        {"state = imagine(state)": "_ = imagine(state)\n        state = observe(frame, state)"},
        "Observing an imagined frame samples z from the encoder, in place of the prior's z that made the frame.",
    ),
    Mistake(
        "generate",
        "imagined frames observed again",
        {"frames.append(frame)": "frames.append(frame)\n        state = observe(frame, state)"},
        "Each new frame enters the state twice, the second time through the encoder. `imagine` has already "
        "fed it back.",
    ),
    Mistake(
        "generate",
        "state not carried while imagining",
        {"sigma, state = imagine": "sigma, _ = imagine"},
        "Every new frame is imagined from the same state, so the sequence never moves on.",
    ),
    Mistake(
        "importance_estimate",
        "mean of the log weights",
        {"tf.reduce_logsumexp(log_weights, axis=0) - tf.math.log(runs)": "tf.reduce_mean(log_weights, axis=0)"},
        "This is the ordinary bound again, with less noise. The mean belongs inside the logarithm.",
    ),
    Mistake(
        "importance_estimate",
        "sum in place of the mean",
        {" - tf.math.log(runs)": ""},
        "This would grow without limit as runs are added. The weights should be averaged.",
    ),
    Mistake(
        "importance_estimate",
        "weights exponentiated",
        {"tf.reduce_logsumexp(log_weights, axis=0)": "tf.math.log(tf.reduce_sum(tf.exp(log_weights), axis=0))"},
        "Right on paper, but the weights themselves do not fit in a float. Stay with their logarithms.",
    ),
    Mistake(
        "importance_estimate",
        "ratio upside down",
        {"log_prior - log_posterior": "log_posterior - log_prior"},
        "Samples that the encoder favours more than the prior does should count for less, not more.",
    ),
    Mistake(
        "importance_estimate",
        "runs averaged at each step",
        {
            "tf.reduce_sum(valid * (log_x + log_prior - log_posterior), axis=-1)": "log_x + log_prior - log_posterior",
            "return ": "return tf.reduce_sum(valid * (",
            "log(runs)": "log(runs)), axis=-1)",
        },
        "The runs are averaged at every step, but each has its own history. A weight belongs to a whole sequence.",
    ),
    Mistake("importance_estimate", "padding counted", {"valid * (": "("}, "The padding takes part in the weights."),
    Mistake(
        "with_label",
        "the prior is not told",
        {"cell.prior(told(h))": "cell.prior(h)"},
        "The prior does not know which word it is in, and in generation nothing else chooses z.",
    ),
    Mistake(
        "with_label",
        "the recurrence is not told",
        {"told(phi_z)": "phi_z"},
        "Three operations get the label. The table has a fourth.",
    ),
    Mistake(
        "with_label",
        "label first",
        {"[value, label]": "[label, value]"},
        "Every operation gets the label, but ahead of what it should follow.",
    ),
    Mistake(
        "with_label",
        "label between the features",
        {"phi_x, told(phi_z)": "told(phi_x), phi_z"},
        "The recurrence gets the label, but not at the place that the table gives it.",
    ),
    Mistake(
        "with_label",
        "label joined to the state",
        {"told(phi_z), state": "phi_z, (told(state[0]), state[1])"},
        "The label rides in the LSTM's state, which puts it in another place than the table's.",
    ),
    Mistake(
        "with_label",
        "label before the state",
        {"x_features, told(h)": "told(x_features), h", "z_features, told(h)": "told(z_features), h"},
        "The encoder and the decoder get the label in the middle of their input. Compare with the table.",
    ),
    Mistake(
        "spoken_lengths",
        "index for length",
        {"(axis=1) + 1": "(axis=1)"},
        "Each word is a frame short. Does the frame that carries the sign belong to the word?",
    ),
    Mistake(
        "spoken_lengths",
        "no end found",
        {"np.where(raised.any(axis=1), to_first, frames.shape[1])": "to_first"},
        "A word that never ends is cut at once. Your search gives the same for no sign as for a sign at the start.",
    ),
    Mistake(
        "spoken_lengths",
        "last end",
        {"raised.argmax(axis=1) + 1": "frames.shape[1] - raised[:, ::-1].argmax(axis=1)"},
        "The babble after the word is kept, up to a later sign. Which of several ends counts?",
    ),
    Mistake(
        "spoken_lengths",
        "lowered signs counted",
        {"raised.argmax(axis=1) + 1": "(~raised).sum(axis=1) + 1"},
        "This counts frames after the end too: the sign does not stay raised.",
    ),
    Mistake(
        "mark_ends",
        "end in the padding",
        {"lengths[:, None] - 1": "lengths[:, None]"},
        "As in the draft, no step that the loss counts has a raised sign.",
    ),
    Mistake(
        "mark_ends",
        "end of the batch",
        {"lengths[:, None] - 1": "0 * lengths[:, None] + frames.shape[1] - 1"},
        "Only a word that fills the whole batch gets an end. Each has its own length.",
    ),
    Mistake(
        "mark_ends",
        "signs of 0 and 1",
        {"is_last, 1, -1": "is_last, 1, 0"},
        "The end is in the right place. But which two values does `bernoulli_nll` expect?",
    ),
    Mistake(
        "mark_ends",
        "sign first",
        {"[frames, ends]": "[ends, frames]"},
        "The loss would take a real channel for the sign. In which order does a frame hold its channels?",
    ),
)

# %% tags=["full"]
SPELLING: dict[str, str] = {}
OWN: tuple[Mistake, ...] = (
    Mistake(
        "unroll",
        "first state returned",
        {"    time = ": "    first = state\n    time = ", "arrays]), state": "arrays]), first"},
        "The steps are right, but the state that you return is the one from before the first frame.",
    ),
    Mistake(
        "unroll",
        "time first",
        {"tf.transpose(array.stack(), [1, 0, 2])": "array.stack()"},
        "Stacking puts time on the first axis, and the result should have the batch there.",
    ),
    Mistake(
        "unroll",
        "reshape for transpose",
        {"tf.transpose(array.stack(), [1, 0, 2])": "tf.reshape(array.stack(), [tf.shape(frames)[0], time, -1])"},
        "The shape is right, but steps of different sequences are mixed. Reshaping does not exchange axes.",
    ),
    Mistake(
        "unroll",
        "length read while tracing",
        {"tf.shape(frames)[1]": "frames.shape[1]", "tf.range(time)": "range(time)"},
        "This works eagerly, but not in a graph. Is the length read while tracing, or a list changed in place?",
    ),
    Mistake(
        "unroll",
        "result of write dropped",
        {"arrays = [array.write": "[array.write"},
        "This works eagerly, but in a graph your arrays stay empty: there, `write` returns a new array.",
    ),
    Mistake(
        "vrnn_loss",
        "length read while tracing",
        {"tf.shape(frames)[1]": "frames.shape[1] + 0"},
        "The number of steps is unknown while tracing. Ask for it when the graph runs.",
    ),
    Mistake(
        "train_step",
        "clipped gradients unused",
        {"zip(clipped": "zip(gradients"},
        "The optimizer gets the gradients at their full length. Clipping returns new tensors and leaves the "
        "old ones alone.",
    ),
    Mistake(
        "train_step",
        "each variable clipped alone",
        {"optimizer.": "clipped = [tf.clip_by_norm(g, max_norm) for g in gradients]\n    optimizer."},
        "Each variable's gradient is shortened on its own, which turns the whole. They should share one factor.",
    ),
    Mistake(
        "train_step",
        "clipped by value",
        {"optimizer.": "clipped = [tf.clip_by_value(g, -max_norm, max_norm) for g in gradients]\n    optimizer."},
        "Single entries are capped, which turns the gradient. It is the length of the whole that is limited.",
    ),
    Mistake(
        "train_step",
        "small gradients stretched",
        {"optimizer.": "clipped = [g * max_norm / norm for g in gradients]\n    optimizer."},
        "Short gradients are stretched up to the limit. Clipping should only ever shorten.",
    ),
    Mistake(
        "train_step",
        "norm read into Python",
        {"return report, norm": "return report, norm.numpy()"},
        "While tracing, the norm has no value yet. Keep it a tensor throughout.",
    ),
    Mistake(
        "train_step",
        "norm after clipping",
        {"return report, norm": "return report, tf.linalg.global_norm(clipped)"},
        "The update is right, but a length measured after clipping hides the spikes that you want to see.",
    ),
    Mistake(
        "train_step",
        "divided by a length of 0",
        {"optimizer.": "clipped = [g * tf.minimum(norm, max_norm) / norm for g in gradients]\n    optimizer."},
        "When there is no gradient at all, the factor is 0 / 0, and every weight becomes NaN.",
    ),
)

# %% tags=["pytorch", "lab"]
CLIPPING = "torch.nn.utils.clip_grad_norm_(variables, max_norm)"
LENGTH = "torch.nn.utils.get_total_norm([v.grad for v in variables])"
# The two frameworks' solutions read alike, so a shared patch only needs respelling. They apply in this order.
SPELLING = {
    "tf.sequence_mask(lengths, tf.shape(frames)[1], dtype=tf.float32)": (
        "(torch.arange(frames.shape[1]) < lengths[:, None]).float()"
    ),
    "tf.nn.sigmoid_cross_entropy_with_logits(labels=signs, logits=logits)": (
        "F.binary_cross_entropy_with_logits(logits, signs, reduction='none')"
    ),
    "tf.fill(tf.shape(lengths), tf.shape(frames)[1])": "torch.full_like(lengths, frames.shape[1])",
    "tf.roll(frames, -1, axis=1)": "frames.roll(-1, 1)",
    "tf.math.log(runs)": "math.log(runs)",
    "np.log(sigma)": "torch.tensor(np.log(sigma.detach().numpy()))",
    "tf.nn.softplus": "F.softplus",
    "tf.nn.": "torch.",
    "tf.math.": "torch.",
    "tf.maximum": "torch.clamp_min",
    "tf.concat": "torch.cat",
    "tf.": "torch.",
    "reduce_": "",
    "axis=": "dim=",
}
OWN = (
    Mistake(
        "unroll",
        "first state returned",
        {"    steps = []": "    steps, first = [], state", "]), state": "]), first"},
        "The steps are right, but the state that you return is the one from before the first frame.",
    ),
    Mistake(
        "unroll",
        "time first",
        {"dim=1": "dim=0"},
        "Stacking puts time on the first axis, and the result should have the batch there.",
    ),
    Mistake(
        "unroll",
        "reshape for transpose",
        {"torch.stack(field, dim=1)": "torch.stack(field).reshape(*frames.shape[:2], -1)"},
        "The shape is right, but steps of different sequences are mixed. Reshaping does not exchange axes.",
    ),
    Mistake(
        "unroll",
        "joined in place of stacked",
        {"torch.stack": "torch.cat"},
        "The steps are laid end to end along an axis that was already there. Time needs an axis of its own.",
    ),
    Mistake(
        "unroll",
        "state detached",
        {"steps.append(fields)": "steps.append(fields)\n        state = state[0].detach(), state[1].detach()"},
        "No gradient flows from one step back to the one before, so the LSTM cannot learn what to remember.",
    ),
    Mistake(
        "train_step",
        "gradients not cleared",
        {"    optimizer.zero_grad()\n": ""},
        "Each update also holds the gradient of the one before. What does `backward` do with a `.grad` that is there?",
    ),
    Mistake(
        "train_step",
        "gradients cleared too late",
        {"    optimizer.zero_grad()\n": "", "optimizer.step()": "optimizer.zero_grad()\n    optimizer.step()"},
        "The weights do not move: when the optimizer looks, there is no gradient.",
    ),
    Mistake(
        "train_step",
        "clipped after the update",
        {"    optimizer.step()\n": "", "loss.backward()": "loss.backward()\n    optimizer.step()"},
        "The optimizer gets the gradients at their full length. When does the clipping happen?",
    ),
    Mistake(
        "train_step",
        "each variable clipped alone",
        {CLIPPING: f"{LENGTH}\n    for v in variables:\n        torch.nn.utils.clip_grad_norm_(v, max_norm)"},
        "Each variable's gradient is shortened on its own, which turns the whole. They should share one factor.",
    ),
    Mistake(
        "train_step",
        "clipped by value",
        {CLIPPING: f"{LENGTH}\n    torch.nn.utils.clip_grad_value_(variables, max_norm)"},
        "Single entries are capped, which turns the gradient. It is the length of the whole that is limited.",
    ),
    Mistake(
        "train_step",
        "small gradients stretched",
        {CLIPPING: f"{LENGTH}\n    for v in variables:\n        v.grad *= max_norm / norm"},
        "Short gradients are stretched up to the limit. Clipping should only ever shorten.",
    ),
    Mistake(
        "train_step",
        "norm after clipping",
        {"return report, norm": f"return report, {LENGTH}"},
        "The update is right, but a length measured after clipping hides the spikes that you want to see.",
    ),
)

# %%
IN_NUMPY = ("spoken_lengths", "mark_ends")


def respelt(text: str) -> str:
    for old, new in SPELLING.items():
        text = text.replace(old, new)
    return text


MISTAKES = [
    one
    if one.exercise in IN_NUMPY
    else replace(one, patch={respelt(old): respelt(new) for old, new in one.patch.items()})
    for one in SHARED
] + list(OWN)
