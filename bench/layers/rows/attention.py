"""The attention networks."""

import torch
from torch import Tensor

from bench.layers.draw import Draw
from bench.layers.rows.weighted import linear
from bench.layers.sizes import SEQUENCES
from bench.layers.table import Reach, Twin, layer

HEADS = 2
KINDS = ("dot-product", "additive")


def attend(scores: Tensor, values: Tensor) -> Tensor:
    return (scores.mT.softmax(2) @ values)[:, 0]


@layer(SEQUENCES, reach=Reach.STEP)
def simple_attention(d: Draw) -> Twin:
    values, keys, state = d.sequence("v", d.width - 1), d.sequence("k"), d.floats("s")
    query = linear(d, d.width, d.width, "query.", bias=False)
    score = linear(d, d.width, 1, "weights.", bias=False)

    def compute() -> Tensor:
        return attend(score((keys + query(state)[:, None]).tanh()), values)

    return d.call("v", "k", "s"), compute


@layer(SEQUENCES, reach=Reach.STEP)
def dot_product_attention(d: Draw) -> Twin:
    keys, values, state = d.sequence("k"), d.sequence("v", d.width - 1), d.floats("s")
    scale = d.weight("weights.weight", 1, 1)
    return d.call("k", "v", "s"), lambda: attend(keys @ state[..., None] * scale, values)


@layer(SEQUENCES, *({"kind": kind} for kind in KINDS), timed=2, reach=Reach.STEP)
def multi_head_attention(d: Draw, kind: str) -> Twin:
    inputs = {"query": d.floats("q")[:, None], "key": d.sequence("k"), "value": d.sequence("v")}
    size = d.width // HEADS
    projections = [linear(d, d.width, HEADS * size, f"{name}.", bias=False) for name in inputs]
    features = size if kind == "additive" else 1
    scores = [linear(d, features, 1, f"head.{i}.weights.", bias=False) for i in range(HEADS)]

    def head(i: int, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        compared = (query + keys).tanh() if kind == "additive" else keys @ query.mT / size**0.5
        return attend(scores[i](compared), values)

    def compute() -> Tensor:
        parts = [f(x).chunk(HEADS, 2) for f, x in zip(projections, inputs.values(), strict=True)]
        return torch.cat(list(map(head, range(HEADS), *parts)), 1)

    return d.call("q", "k", "v", size, size, HEADS, f'"{kind} attention"'), compute
