"""Products and distances of the rows of two layers."""

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.sizes import MATRICES, PAIRS, VECTORS
from bench.layers.table import Twin, layer


@layer(VECTORS)
def dot_prod(d: Draw) -> Twin:
    a, b = d.floats("a"), d.floats("b")
    return d.call("a", "b"), lambda: torch.linalg.vecdot(a, b)[:, None]


@layer(PAIRS)
def out_prod(d: Draw) -> Twin:
    a, b = d.floats("a"), d.floats("b", d.width - 2)
    return d.call("a", "b"), lambda: (a[:, :, None] * b[:, None]).flatten(1)


@layer(PAIRS, names=["linear_comb", "convex_comb"])
def linear_comb(d: Draw) -> Twin:
    weights = d.floats("weights", d.width - 2)
    vectors = d.floats("vectors", (d.width - 2) * d.width).view(d.batch, -1, d.width)
    return d.call("weights", "vectors"), lambda: torch.bmm(weights[:, None], vectors)[:, 0]


@layer(MATRICES, {"size": 1}, {"size": 4}, timed=2)
def cos_sim(d: Draw, size: int) -> Twin:
    a, b = d.floats("a")[:, None], d.floats("b", size * d.width).view(d.batch, size, -1)
    return d.call("a", "b", scale=5, size=size), lambda: 5 * functional.cosine_similarity(a, b, 2)


@layer(VECTORS)
def l2_distance(d: Draw) -> Twin:
    a, b = d.floats("a"), d.floats("b")
    return d.call("a", "b"), lambda: functional.pairwise_distance(a, b, eps=0, keepdim=True)


@layer(MATRICES, {"taps": 3}, {"taps": 7}, {"taps": 1})
def conv_shift(d: Draw, taps: int) -> Twin:
    a, b = d.floats("a"), d.floats("b", taps)

    def compute() -> Tensor:
        wrapped = functional.pad(a[None], [taps // 2] * 2, mode="circular")
        return functional.conv1d(wrapped, b[:, None], groups=d.batch)[0]

    return d.call("a", "b"), compute


@layer(PAIRS, {}, {"transpose_b": True}, timed=2)
def matmul(d: Draw, transpose_b: bool = False) -> Twin:
    a = d.floats("a", d.width - 2, d.width)
    b = d.floats("b", d.width - 1, d.width).mT if transpose_b else d.floats("b", d.width, d.width)
    return d.call("a", "b", transpose_b=transpose_b), lambda: a @ b


@layer(
    PAIRS,
    {"a": [2, 3, 5], "b": [2, 5, 4]},
    {"a": [2, 3, 5], "b": [5, 4]},
    {"a": [2, 1, 3, 5], "b": [3, 5, 2]},
    {"a": [5], "b": [5, 4]},
    {"a": [3, 5], "b": [5]},
    names=["matmul"],
    timed=0,
)
def matmul_of_shapes(d: Draw, a: list[int], b: list[int]) -> Twin:
    pairs = list(zip(d.floats("a", *a), d.floats("b", *b), strict=True))
    return d.call("a", "b"), lambda: [left @ right for left, right in pairs]


@layer(PAIRS, {"parameter": "b"}, {"parameter": "a"}, names=["matmul"], timed=2)
def matmul_with_a_weight(d: Draw, parameter: str) -> Twin:
    shapes = {"a": [d.width - 2, d.width], "b": [d.width, d.width - 1]}
    a, b = [(d.weight if name == parameter else d.floats)(name, *shapes[name]) for name in "ab"]
    return f"{parameter} = parameter({shapes[parameter]}); {d.call('a', 'b')}", lambda: a @ b
