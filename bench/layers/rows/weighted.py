"""Layers that multiply by a weight matrix."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.elementwise import activate
from bench.layers.sizes import CLASSES, MATRICES, PAIRS, SPARSE
from bench.layers.table import IfEmpty, Twin, layer

EMBEDDING = 64


def embedding_size(d: Draw) -> int:
    return min(EMBEDDING, d.width // 3)


def linear(
    d: Draw, width: int, size: int, prefix: str = "", bias: bool = True
) -> Callable[[Tensor], Tensor]:
    weight = d.weight(f"{prefix}weight", size, width)
    shift = d.weight(f"{prefix}bias", size) if bias else None
    return lambda x: functional.linear(x, weight, shift)


@layer(MATRICES, {"act": "relu"}, {}, {"act": "silu", "bias_attr": False}, names=["fc"])
@layer(MATRICES, {"select": "none"}, names=["selective_fc"], timed=0)
def dense(d: Draw, **o: Any) -> Twin:
    x, project = d.floats("x"), linear(d, d.width, d.width, bias=o.get("bias_attr", True))
    return d.call("x", d.width, **o), lambda: activate(o.get("act", "tanh"), project(x))


@layer(SPARSE, {"sparse": "binary"}, {"sparse": "float"}, names=["fc"], timed=2)
def sparse_and_dense(d: Draw, sparse: str) -> Twin:
    size = embedding_size(d)
    columns, values = d.sparse("x", binary=sparse == "binary")
    table = d.weight("weight0", size, d.width).T.contiguous()
    other, weight, bias = d.floats("z", 3), d.weight("weight1", size, 3), d.weight("bias", size)
    starts = torch.arange(d.batch) * d.length
    scales = values.flatten() if sparse == "float" else None

    def compute() -> Tensor:
        bags = functional.embedding_bag(
            columns.flatten(), table, starts, mode="sum", per_sample_weights=scales
        )
        return (bags + functional.linear(other, weight, bias)).tanh()

    return d.call(["x", "z"], size), compute


@layer(SPARSE, {}, {"act": "softmax"}, if_empty=IfEmpty.EMPTY)
def selective_fc(d: Draw, **o: Any) -> Twin:
    x, (columns, _) = d.floats("x", embedding_size(d)), d.sparse("chosen")
    weight, bias = d.weight("weight", d.width, x.shape[1]), d.weight("bias", d.width)

    def compute() -> Tensor:
        rows = functional.embedding(columns, weight)
        scores = torch.baddbmm(bias[columns, None], rows, x[:, :, None])[..., 0]
        return scores.softmax(1) if o else scores.tanh()

    return d.call("x", d.width, select="chosen", **o), compute


@layer(CLASSES)
def embedding(d: Draw) -> Twin:
    ids, table = d.ids("x", d.width), d.weight("weight", d.width, embedding_size(d))
    return d.call("x", table.shape[1]), lambda: functional.embedding(ids, table)


@layer(PAIRS, {}, {"act": "tanh"})
def tensor(d: Draw, **o: Any) -> Twin:
    size = d.width // 2 + 1
    a, b = d.floats("a"), d.floats("b", d.width - 1)
    weight, bias = d.weight("weight", size, d.width, d.width - 1), d.weight("bias", size)

    def compute() -> Tensor:
        return activate(o.get("act", "linear"), functional.bilinear(a, b, weight, bias))

    return d.call("a", "b", size, **o), compute


@layer(MATRICES, {}, {"act": "tanh", "gate_bias_attr": False})
def gated_unit(d: Draw, **o: Any) -> Twin:
    x, size, act = d.floats("x"), d.width // 2, o.get("act", "linear")
    project = linear(d, d.width, size, "input_proj.")
    gate = linear(d, d.width, size, "gate.", bias=o.get("gate_bias_attr", True))
    return d.call("x", size, **o), lambda: activate(act, project(x)) * gate(x).sigmoid()


@layer(MATRICES)
def factorization_machine(d: Draw) -> Twin:
    x, factors = d.floats("x"), d.weight("weight", d.width // 2, d.width)
    squares = factors.square()

    def compute() -> Tensor:
        pairs = functional.linear(x, factors).square() - functional.linear(x.square(), squares)
        return 0.5 * pairs.sum(1, keepdim=True)

    return d.call("x", len(factors)), compute


@layer(SPARSE, {"sparse": "float"}, {"sparse": "binary"}, names=["factorization_machine"])
def sparse_factorization_machine(d: Draw, sparse: str) -> Twin:
    columns, values = d.sparse("x", binary=sparse == "binary")
    table = d.weight("weight", embedding_size(d), d.width).T.contiguous()

    def compute() -> Tensor:
        terms = functional.embedding(columns, table) * values[..., None]
        return 0.5 * (terms.sum(1).square() - terms.square().sum(1)).sum(1, keepdim=True)

    return d.call("x", table.shape[1]), compute


def class_scores(d: Draw, count: int, inputs: int) -> tuple[list[str], Callable[[Tensor], Tensor]]:
    """The inputs of a sampled cost, and the scores of some rows of its weights for each sample."""
    size = embedding_size(d)
    suffixes = [""] if inputs == 1 else list(map(str, range(inputs)))
    xs = [d.floats(f"x{suffix}", size) for suffix in suffixes]
    weights = [d.weight(f"weight{suffix}", count, size) for suffix in suffixes]
    bias = d.weight("bias", count)

    def scores(rows: Tensor) -> Tensor:
        pairs = zip(xs, weights, strict=True)
        products = [(functional.embedding(rows, w) @ x[:, :, None])[..., 0] for x, w in pairs]
        return reduce(torch.add, products, bias[rows])

    return [f"x{suffix}" for suffix in suffixes], scores


@layer(CLASSES, {}, {"inputs": 2, "noisy": 4, "num_neg_samples": 3}, {"noisy": 1, "weight": "w"})
@layer(SPARSE, {"sparse": True, "noisy": 8}, timed=0)
def nce(d: Draw, inputs: int = 1, noisy: int | None = None, sparse: bool = False, **o: Any) -> Twin:
    """The first `noisy` classes are the noise. They score alike, so any draw costs the same."""
    names, scores = class_scores(d, d.width, inputs)
    for weight in d.weights.values():
        weight[:noisy] = weight[0].clone()
    count, classes = o.get("num_neg_samples", 10), noisy or d.width
    noise = (torch.arange(d.width) < classes) / classes
    if noisy:
        o["neg_distribution"] = noise.tolist()
    labels = d.sparse("label")[0] if sparse else d.ids("label", d.width)[:, None]
    scale = d.floats("w", 1) if "weight" in o else 1

    def compute() -> Tensor:
        rows = torch.cat([labels, torch.randint(classes, (d.batch, count))], 1)
        model, prior = scores(rows).sigmoid(), count * noise[rows]
        odds = torch.cat([model[:, :-count], prior[:, -count:]], 1) / (model + prior)
        return -odds.log().sum(1, keepdim=True) * scale

    return d.call(names, "label", **o), compute


@layer(CLASSES, {}, {"inputs": 2, "pad_paths": True})
@layer(CLASSES.with_width(8), {"num_classes": 8}, timed=0)
def hsigmoid(d: Draw, inputs: int = 1, **o: Any) -> Twin:
    names, scores = class_scores(d, d.width - 1, inputs)
    label, levels = d.ids("label", d.width), torch.arange((d.width - 1).bit_length())
    past_the_root = torch.tensor(2.0 if o.get("pad_paths") else 1.0).log()

    def compute() -> Tensor:
        codes = (label + d.width)[:, None] >> levels
        nodes = (codes >> 1) - 1
        z = scores(nodes.clamp(min=0))
        costs = functional.softplus(z) - (codes & 1) * z
        return costs.where(nodes >= 0, past_the_root).sum(1, keepdim=True)

    return d.call(names, "label", **o), compute
