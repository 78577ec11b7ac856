"""The cases with no image and no loop, in PyTorch."""

from collections.abc import Callable

import torch
from recording import Draw, Samples
from torch import Tensor
from torch.nn import functional


def activations(draw: Draw) -> Samples:
    for spread in (0.05, 1, 10, 100):
        x = draw.floats(37, spread=spread)
        outputs = {
            "sigmoid": x.sigmoid(),
            "tanh": x.tanh(),
            "softrelu": functional.softplus(x),
            "softsign": functional.softsign(x),
            "softmax": x.softmax(0),
            "identity": x,
            "log_softmax": x.log_softmax(0),
        }
        yield {"x": x}, outputs


def broadcasting(draw: Draw) -> Samples:
    vector, scalar = draw.weight("vector", 7), draw.weight("scalar", 1)
    channel, column = draw.weight("channel", 3, 1, 1), draw.weight("column", 5)
    for lengths in ([2, 1, 3], [], [4], [0, 2]):
        row, steps, image = draw.floats(7), draw.floats(len(lengths), 7), draw.floats(3, 2, 5)
        nested = [draw.floats(length, 1) for length in lengths]
        outputs = {
            "with_weights": (vector - row) / (2 + scalar**2) + row * vector,
            "over_steps": row / (1 + steps.abs()) - steps * vector.exp(),
            "over_nested": [(x - steps[i]) * row + scalar for i, x in enumerate(nested)],
            "over_pixels": 1 / (3 + (image * channel).sigmoid()) - column,
        }
        yield {"row": row, "steps": steps, "nested": nested, "image": image}, outputs


def functions_as_act(draw: Draw) -> Samples:
    for length in (3, 1, 5):
        x = draw.floats(length, 13)
        first = functional.silu(draw.fc("first", 35, x))
        second = functional.glu(draw.fc("second", 34, first))
        third = functional.silu(second + second**2 + draw.weight("third.bias", 17))
        yield {"x": x}, {"first": first, "second": second, "third": third}


def layer_norm(draw: Draw) -> Samples:
    for length, spread in ((2, 1), (1, 0), (3, 30)):
        x = draw.floats(length, 67, spread=spread)
        outputs = {
            "plain": draw.layer_norm("plain", x, 67),
            "loose": draw.layer_norm("loose", x, 67, eps=0.25, bias=False).tanh(),
            "off_centre": draw.layer_norm("off_centre", x + 20, 67),
        }
        yield {"x": x}, outputs


def nested_ids(draw: Draw) -> Samples:
    table = draw.weight("scores.embedding.weight", 37, 5)
    for lengths in ([2, 5], [1], [3, 0, 4]):
        word = [draw.ids(length, 37) for length in lengths]
        logits = [draw.fc("scores", 37, table[ids]) for ids in word]
        cost = [
            functional.cross_entropy(rows, ids, reduction="none")[:, None]
            for rows, ids in zip(logits, word, strict=True)
        ]
        yield {"word": word}, {"best": [rows.argmax(1) for rows in logits], "cost": cost}


def sequences_with_gaps(draw: Draw) -> Samples:
    def reduce(rows: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        return function(rows) if len(rows) else torch.zeros(19)

    for lengths in ([0, 3, 0, 1], [], [0], [2, 5]):
        x = [draw.floats(length, 19) for length in lengths]
        whole = torch.cat([torch.zeros(0, 19), *x])
        maxima = [reduce(part, lambda rows: rows.amax(0)) for part in x]
        padded = [torch.zeros(19), *maxima, torch.zeros(19)]
        outputs = {
            "inner_max": maxima,
            "inner_sqrt": [reduce(part, lambda rows: rows.sum(0) / len(rows) ** 0.5) for part in x],
            "inner_last": [reduce(part, lambda rows: rows[-1]) for part in x],
            "whole_avg": reduce(whole, lambda rows: rows.mean(0)),
            "whole_first": reduce(whole, lambda rows: rows[0]),
            "windows": [torch.cat(padded[i : i + 3]) for i in range(len(x))],
        }
        yield {"x": x}, outputs


def split(draw: Draw) -> Samples:
    for length in (2, 1, 4):
        x = draw.floats(length, 9)
        wide = draw.fc("wide", 51, x)
        a, b, c = wide.chunk(3, dim=1)
        one, many, rest = wide.split([1, 33, 17], dim=1)
        outputs = {
            "b": b,
            "product": a * c - b,
            "scaled": many * one,
            "reordered": torch.cat([rest, one, a], dim=1),
        }
        yield {"x": x}, outputs
