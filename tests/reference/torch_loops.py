"""The cases with a loop, in PyTorch, one sample and one step at a time."""

from collections.abc import Callable
from itertools import product

import torch
from recording import Draw, Samples
from torch import Tensor

BOS = 0
EOS = 1


def lstm(draw: Draw, name: str, inputs: Tensor) -> Tensor:
    """Paddle's LSTM: rows are candidate, input, forget, output, and the bias ends in peepholes."""
    size = inputs.shape[1] // 4
    weight = draw.weight(f"{name}.weight", 4 * size, size)
    bias, peep_i, peep_f, peep_o = draw.weight(f"{name}.bias", 7 * size).split(
        [4 * size, size, size, size]
    )
    states, c = [torch.zeros(size)], torch.zeros(size)
    for x in inputs:
        g, i, f, o = (x + weight @ states[-1] + bias).chunk(4)
        c = (i + peep_i * c).sigmoid() * g.tanh() + (f + peep_f * c).sigmoid() * c
        states.append((o + peep_o * c).sigmoid() * c.tanh())
    return torch.stack(states)[1:]


def gru_step(draw: Draw, name: str, x: Tensor, before: Tensor) -> Tensor:
    """Paddle's GRU: rows are update, reset, candidate, and the reset comes before the product."""
    size = len(before)
    w_update, w_reset, w_candidate = draw.weight(f"{name}.weight", 3 * size, size).chunk(3)
    update, reset, candidate = (x + draw.weight(f"{name}.bias", 3 * size)).chunk(3)
    kept = (reset + w_reset @ before).sigmoid() * before
    candidate = (candidate + w_candidate @ kept).tanh()
    return torch.lerp(before, candidate, (update + w_update @ before).sigmoid())


def gru(draw: Draw, name: str, inputs: Tensor) -> Tensor:
    states = [torch.zeros(inputs.shape[1] // 3)]
    for x in inputs:
        states.append(gru_step(draw, name, x, states[-1]))
    return torch.stack(states)[1:]


def nested_cells(draw: Draw) -> Samples:
    def run(cell: Callable[..., Tensor], name: str, width: int, x: Tensor) -> Tensor:
        return cell(draw, name, draw.fc(f"{name}.fc", width, x))

    for lengths in ([3, 1, 4], [2], [], [1, 0, 6]):
        x = [draw.floats(length, 5) for length in lengths]
        outputs = {
            "lstm": [run(lstm, "lstm", 4 * 7, part) for part in x],
            "lstm_back": [run(lstm, "lstm_back", 4 * 3, part.flip(0)).flip(0) for part in x],
            "gru": [run(gru, "gru", 3 * 17, part) for part in x],
            "gru_back": [run(gru, "gru_back", 3 * 3, part.flip(0)).flip(0) for part in x],
        }
        yield {"x": x}, outputs


def norm_lstm(draw: Draw) -> Samples:
    for length in (5, 0, 1, 23, 9, 9, 2):
        frames = draw.floats(length, 19)
        states, c = [torch.zeros(37)], torch.zeros(37)
        for x in frames:
            gates = draw.fc("states.gates", 4 * 37, x, states[-1])
            i, f, g, o = draw.layer_norm("states.normed", gates, 4 * 37).chunk(4)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            states.append(o.sigmoid() * draw.layer_norm("states.shown", c, 37).tanh())
        yield {"frames": frames}, {"states": states[1:]}


def position(draw: Draw) -> Samples:
    for length in (4, 9, 0, 1):
        x = draw.floats(length, 5)
        counted, h = [], torch.zeros(3)
        for index, x_t in enumerate(x):
            place = draw.weight("counted.place.weight", 9, 5)[index]
            h = draw.fc("counted.h", 3, x_t + place, h).tanh()
            counted.append(h * index)
        yield {"x": x}, {"counted": counted, "damped": x / (torch.arange(length)[:, None] + 1)}


def saturated_softmax(draw: Draw) -> Samples:
    for length in (3, 6, 1):
        x, label = draw.floats(length, 11, spread=150), draw.ids(length, 11)
        states = [torch.zeros(11)]
        for x_t in x:
            states.append(x_t + 0.5 * states[-1])
        logarithms = torch.stack(states[1:]).log_softmax(1)
        cost = -logarithms.gather(1, label[:, None])
        yield {"x": x, "label": label}, {"logarithms": logarithms, "cost": cost}


def sequence_memory(draw: Draw) -> Samples:
    for opening_length, lengths in ((2, [3, 1, 4]), (1, [2]), (3, []), (5, [1, 5, 2, 2])):
        opening, text = draw.floats(opening_length, 3), [draw.floats(n, 5) for n in lengths]
        results = [opening]
        for sentence in text:
            states = [results[-1][-1]]
            for word in sentence:
                summary = (results[-1] * states[-1]).mean(0)
                states.append(draw.fc("y.states.h", 3, word, summary, states[-1]).tanh())
            results.append(torch.stack(states[1:]))
        yield {"text": text, "opening": opening}, {"y": results[1:]}


def wide_batch(draw: Draw) -> Samples:
    for length in draw.ids(41, 30).tolist():
        word = draw.ids(length, 23)
        hidden = draw.fc("hidden", 131, draw.weight("words.weight", 23, 45)[word]).relu()
        both = [draw.fc("left", 67, hidden).tanh(), draw.fc("right", 29, hidden).sigmoid()]
        states = gru(draw, "states", draw.fc("states.fc", 3 * 33, torch.cat(both, dim=1)))
        yield {"word": word}, {"scores": draw.fc("scores", 3, states).softmax(1)}


def encode(draw: Draw, source: Tensor, embed: int, hidden: int) -> Tensor:
    def run(name: str, x: Tensor) -> Tensor:
        return gru(draw, name, draw.fc(f"{name}.projected", 3 * hidden, x, bias=False))

    letters = draw.weight("letters.weight", 11, embed)[source]
    both = [run("encoded.forward", letters), run("encoded.backward", letters.flip(0)).flip(0)]
    return torch.cat(both, dim=1)


def decode(draw: Draw, encoded: Tensor, target: Tensor, words: int, embed: int) -> Tensor:
    """The log-probabilities of the word after each one of `target`."""
    hidden = encoded.shape[1] // 2
    keys = draw.fc("keys", hidden, encoded, bias=False)
    states = [draw.fc("boot", hidden, encoded[0]).tanh()]
    for word in draw.weight("words.weight", words, embed)[target]:
        query = draw.fc("decoder.context.query", hidden, states[-1], bias=False)
        scores = draw.fc("decoder.context.weights", 1, (keys + query).tanh(), bias=False)
        context = (scores.softmax(0) * encoded).sum(0)
        gates = draw.fc("decoder.gates", 3 * hidden, context, word, bias=False)
        states.append(gru_step(draw, "decoder.state", gates, states[-1]))
    return draw.fc("decoder.scores", words, torch.stack(states[1:])).log_softmax(1)


def costs(draw: Draw, encoded: Tensor, ids: list[int], words: int, embed: int) -> Tensor:
    logarithms = decode(draw, encoded, torch.tensor([BOS, *ids[:-1]]), words, embed)
    return -logarithms.gather(1, torch.tensor(ids)[:, None])


def seq2seq_cost(draw: Draw) -> Samples:
    for source_length, target_length in ((4, 6), (1, 3), (9, 0), (6, 8), (3, 3)):
        source, ids = draw.ids(source_length, 11), draw.ids(target_length, 13).tolist()
        cost = costs(draw, encode(draw, source, 7, 19), [*ids, EOS], words=13, embed=7)
        yield {"source": source, "target": [BOS, *ids], "target_next": [*ids, EOS]}, {"cost": cost}


def seq2seq_search(draw: Draw) -> Samples:
    """Scores each of the 40 sequences that end in eos or have three words."""
    sequences = [
        list(ids)
        for length in (1, 2, 3)
        for ids in product(range(4), repeat=length)
        if EOS not in ids[:-1] and (ids[-1] == EOS or length == 3)
    ]
    for length in (4, 1, 7):
        source = draw.ids(length, 11)
        encoded = encode(draw, source, 3, 5)
        scores = [-costs(draw, encoded, ids, words=4, embed=3).sum().item() for ids in sequences]
        ranked = sorted(zip(scores, sequences, strict=True), reverse=True)
        yield {"source": source}, {"translation": [{"ids": i, "score": s} for s, i in ranked]}
