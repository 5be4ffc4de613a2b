"""Online back-propagation with momentum, at a cost that follows the inputs in which a row is unusual.

A row is x = b + s, where b holds each input's usual value (and 1 for the bias) and s is sparse. A step adds
delta * x to the first layer W, which is therefore kept as V + outer(b, u), with V taking delta * s and u taking
delta. With c = b V, the layer's sum is x W = s V + c + (b . x) u. So c and u act as two more sparse inputs, which
are read and written with different factors.

Momentum moves an input's weights on at every step, also while the input is idle. That is a geometric series, so
it is settled when the input is next used.
"""

from collections.abc import Iterable

import numpy as np

from openmeta.learners._kernel import allocating_kernel, kernel
from openmeta.learners._vectors import LANES, aligned_zeros, any_beyond, lane_sum, load, padded, sigmoid, splat, store

_NEGLIGIBLE_ERROR = 1e-3
_CHECK_EVERY = 8
_NEGLIGIBLE_MOMENTUM = 1e-10
_WORK_PER_CALL = 2**27  # Python handles Ctrl-C only between calls.


class SparseRows:
    """Training rows as their departures from `usual`. Row r has the entries `starts[r] : starts[r + 1]`.

    The blocks are overwritten.
    """

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        starts, parts = [np.zeros(1, dtype=np.intp)], []
        for position, block in enumerate(blocks):
            if position == 0:  # A value that most rows share is the median.
                sample = np.sort(block[:255], axis=0)
                self.usual = sample[len(sample) // 2]
            departures = np.subtract(block, self.usual, out=block)
            overlap, ends = departures @ self.usual, np.empty(len(block), np.intp)
            room = len(block) * (len(self.usual) + 2)
            entries = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.float32)
            _list_entries(departures, overlap, overlap + self.usual @ self.usual + 1, ends, *entries)
            starts.append(starts[-1][-1] + ends)
            parts.append([line[: ends[-1]].copy() for line in entries])
        self.starts = np.concatenate(starts)
        self.inputs, self.reads, self.writes = map(np.concatenate, zip(*parts, strict=True))


@kernel
def _list_entries(
    departures: np.ndarray,
    overlap: np.ndarray,
    shared: np.ndarray,
    ends: np.ndarray,
    inputs: np.ndarray,
    reads: np.ndarray,
    writes: np.ndarray,
) -> None:
    """Each row's departures that are not zero, and then its entries for c and u."""
    width, count = departures.shape[1], 0
    for row in range(len(departures)):
        for place in range(width):
            value, at = np.float32(departures[row, place]), np.uint64(count)
            inputs[at], reads[at], writes[at] = place, value, value
            count += value != 0
        inputs[count], reads[count], writes[count] = width, 1.0, overlap[row]
        inputs[count + 1], reads[count + 1], writes[count + 1] = width + 1, shared[row], 1.0
        count += 2
        ends[row] = count


def train(
    rows: SparseRows,
    y: np.ndarray,
    weights: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray],
    rates: np.ndarray,
    momentum: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The two layers after an epoch at each rate. A layer is `[source, unit]`, with the bias as the last source."""
    initial, hidden, classes = layers[0], layers[0].shape[1], layers[1].shape[1]
    inputs, width = len(rows.usual), padded(hidden + 1)  # One lane holds 1, for the outputs' bias.
    # Along the middle axis: the weights, and their last step.
    first, second = aligned_zeros(inputs + 2, 2, width), aligned_zeros(classes, 2, width)
    first[:inputs, 0, :hidden], first[inputs, 0, :hidden] = initial[:-1], initial[-1] + rows.usual @ initial[:-1]
    second[:, 0, : hidden + 1] = layers[1].T

    units = aligned_zeros(4, width)
    units[0, :hidden], units[1, hidden] = 1, 1
    outputs = aligned_zeros(2, padded(classes))
    outputs[0, :classes] = 1
    # A vector loaded from `marks` at `len(marks) // 2 - n` is one in lane n alone, if there is such a lane.
    marks = aligned_zeros(2 * padded(classes))
    marks[len(marks) // 2] = 1
    fading = float(momentum) ** np.arange(1, len(y) + 2)
    idle = np.column_stack([fading.cumsum() - fading, np.where(fading < _NEGLIGIBLE_MOMENTUM, 0, fading)])

    streaks = np.zeros(len(y), dtype=np.int32)
    step = max(_WORK_PER_CALL // ((len(rows.inputs) + len(y) * classes) * width), 1)
    with np.errstate(all="ignore"):
        data = (rows.starts, rows.inputs, rows.reads, rows.writes, y, weights.astype(np.float32), streaks)
        state = (idle.astype(np.float32), first.ravel(), second.ravel(), units.ravel(), outputs.ravel(), marks)
        for start in range(0, len(rates), step):
            _run_epochs(*data, rates[start : start + step].astype(np.float32), *state)
        layer = first[:, 0, :hidden].astype(np.float64)
        sparse, summed, shared = layer[:inputs], layer[inputs], layer[inputs + 1]
        biases = summed + shared - rows.usual @ sparse
        trained = np.vstack([sparse + np.outer(rows.usual, shared), biases])
    return trained, second[:, 0, : hidden + 1].T.astype(np.float64)


@allocating_kernel
def _run_epochs(
    starts: np.ndarray,
    inputs: np.ndarray,
    reads: np.ndarray,
    writes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    streaks: np.ndarray,
    rates: np.ndarray,
    idle: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    units: np.ndarray,
    outputs: np.ndarray,
    marks: np.ndarray,
) -> None:
    """`idle[n]`: how many times its last step a weight has drifted in n idle steps, and what is left for the next.

    `streaks[row]`: for how many epochs the row has needed no step. After a while it is checked only now and then.
    """
    width, middle = len(units) // 4, len(marks) // 2
    classes, sources = len(second) // (2 * width), len(first) // (2 * width)
    is_unit, is_bias, activations, deltas = 0, width, 2 * width, 3 * width  # Places in `units`.
    zero, one, momentum = splat(0.0), splat(1.0), splat(idle[0, 1])
    used_at = np.zeros(sources, dtype=np.uint64)
    for rate in rates:
        now = np.uint64(0)
        for row in range(len(y)):
            streak = streaks[row]
            streaks[row] += 1
            if streak > _CHECK_EVERY and streak % _CHECK_EVERY:
                continue
            begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])

            # Four vectors at a time, so that an addition need not wait for the one before.
            lane = 0
            while lane + 4 * LANES <= width:
                sum0 = sum1 = sum2 = sum3 = zero
                for entry in range(begin, end):
                    at = inputs[entry] * 2 * width + lane
                    value, drift = splat(reads[entry]), splat(idle[now - used_at[inputs[entry]], 0])
                    sum0 = sum0 + value * (load(first, at) + drift * load(first, at + width))
                    sum1 = sum1 + value * (load(first, at + LANES) + drift * load(first, at + width + LANES))
                    sum2 = sum2 + value * (load(first, at + 2 * LANES) + drift * load(first, at + width + 2 * LANES))
                    sum3 = sum3 + value * (load(first, at + 3 * LANES) + drift * load(first, at + width + 3 * LANES))
                store(units, activations + lane, sum0)
                store(units, activations + lane + LANES, sum1)
                store(units, activations + lane + 2 * LANES, sum2)
                store(units, activations + lane + 3 * LANES, sum3)
                lane += 4 * LANES
            while lane < width:
                sum0 = zero
                for entry in range(begin, end):
                    at = inputs[entry] * 2 * width + lane
                    value, drift = splat(reads[entry]), splat(idle[now - used_at[inputs[entry]], 0])
                    sum0 = sum0 + value * (load(first, at) + drift * load(first, at + width))
                store(units, activations + lane, sum0)
                lane += LANES
            for lane in range(0, width, LANES):
                active = sigmoid(load(units, activations + lane))
                store(units, activations + lane, active * load(units, is_unit + lane) + load(units, is_bias + lane))

            fits = True
            for group in range(0, classes, LANES):
                sums = zero
                for label in range(group, min(group + LANES, classes)):
                    products = zero
                    for lane in range(0, width, LANES):
                        products = products + load(second, label * 2 * width + lane) * load(units, activations + lane)
                    sums = sums + lane_sum(products) * load(marks, middle - label + group)
                output = sigmoid(sums)
                error = (load(marks, middle - y[row] + group) - output) * load(outputs, group)
                fits &= not any_beyond(error, splat(_NEGLIGIBLE_ERROR))
                store(outputs, middle + group, error * (output * (one - output)))
            if fits:
                continue
            streaks[row] = 0

            gain = splat(rate * weights[row])
            for lane in range(0, width, LANES):
                active, blame = load(units, activations + lane), zero
                push = gain * active
                for label in range(classes):
                    at, delta = label * 2 * width + lane, splat(outputs[np.uint64(middle + label)])
                    weight, step = load(second, at), delta * push + momentum * load(second, at + width)
                    blame = blame + delta * weight
                    store(second, at, weight + step)
                    store(second, at + width, step)
                store(units, deltas + lane, blame * (push * (one - active)))

            for entry in range(begin, end):
                source = inputs[entry]
                waited = now - used_at[source]
                used_at[source] = now + np.uint64(1)
                value, drift, fade = splat(writes[entry]), splat(idle[waited, 0]), splat(idle[waited, 1])
                for lane in range(0, width, LANES):
                    at = source * 2 * width + lane
                    last = load(first, at + width)
                    step = value * load(units, deltas + lane) + fade * last
                    store(first, at, load(first, at) + drift * last + step)
                    store(first, at + width, step)
            now += np.uint64(1)

        for each in range(sources):
            waited = now - used_at[each]
            used_at[each] = 0
            if waited:
                drift, fade = splat(idle[waited, 0]), splat(idle[waited - np.uint64(1), 1])
                for at in range(each * 2 * width, each * 2 * width + width, LANES):
                    last = load(first, at + width)
                    store(first, at, load(first, at) + drift * last)
                    store(first, at + width, fade * last)
