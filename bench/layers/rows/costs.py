"""Costs with one value for each row."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.sizes import SCALARS, SPARSE, VECTORS
from bench.layers.table import Twin, layer

WEIGHTED = {"weight": "w", "coeff": 0.5}


def cost(d: Draw, inputs: list[str], value: Callable[[], Tensor], **o: Any) -> Twin:
    """`value` has one float for each sample, which the options may scale."""
    scale = o.get("coeff", 1) * (d.floats("w", 1) if "weight" in o else 1)
    if o.keys() & WEIGHTED.keys():
        return d.call(*inputs, **o), lambda: value().view(-1, 1) * scale
    return d.call(*inputs, **o), lambda: value().view(-1, 1)


@layer(VECTORS, {}, WEIGHTED, names=["square_error_cost", "regression_cost"])
def square_error(d: Draw, **o: Any) -> Twin:
    x, t = d.floats("x"), d.floats("t")
    return cost(d, ["x", "t"], lambda: functional.mse_loss(x, t, reduction="none").sum(1), **o)


@layer(VECTORS, {}, WEIGHTED, names=["classification_cost", "cross_entropy_cost"])
def cross_entropy(d: Draw, **o: Any) -> Twin:
    x, t = d.floats("x"), d.ids("t", d.width)
    inputs = ["softmax(x)", "t"]
    return cost(d, inputs, lambda: functional.cross_entropy(x, t, reduction="none"), **o)


@layer(VECTORS, {}, {"softmax_selfnorm_alpha": 0.7, "coeff": 2})
def cross_entropy_with_selfnorm_cost(d: Draw, **o: Any) -> Twin:
    x, t = d.floats("x", low=0.05), d.ids("t", d.width)
    alpha = o.get("softmax_selfnorm_alpha", 0.1)

    def value() -> Tensor:
        total = x.sum(1, keepdim=True).log()
        return total + alpha * total.square() - x.gather(1, t[:, None]).log()

    return cost(d, ["x", "t"], value, **o)


@layer(VECTORS, {"label": "dense"}, {"label": "id"})
@layer(SPARSE, {"label": "sparse"}, timed=0)
def multi_binary_label_cross_entropy_cost(d: Draw, label: str) -> Twin:
    x = d.floats("x", low=0.02, high=0.98)
    if label == "dense":
        wanted = d.given("t", d.integers(2, d.batch, d.width)).type_as(x)
    else:
        columns = d.ids("t", d.width)[:, None] if label == "id" else d.sparse("t")[0]
        wanted = torch.zeros_like(x).scatter(1, columns, 1)
    return cost(
        d, ["x", "t"], lambda: functional.binary_cross_entropy(x, wanted, reduction="none").sum(1)
    )


@layer(VECTORS, {}, {"delta": 0.4, "coeff": 3}, names=["huber_regression_cost"])
@layer(VECTORS, names=["smooth_l1_cost"])
def huber(d: Draw, **o: Any) -> Twin:
    x, t, delta = d.floats("x"), d.floats("t"), o.get("delta", 1.0)
    return cost(d, ["x", "t"], lambda: functional.huber_loss(x, t, "none", delta).sum(1), **o)


@layer(SCALARS)
def huber_classification_cost(d: Draw) -> Twin:
    x, t = d.floats("x", low=-3, high=3)[:, 0], d.ids("t", 2)

    def value() -> Tensor:
        margin = x * (2 * t - 1)
        return torch.where(margin < -1, -4 * margin, (1 - margin).relu().square())

    return cost(d, ["x", "t"], value)


@layer(SCALARS, {}, WEIGHTED)
def rank_cost(d: Draw, **o: Any) -> Twin:
    a, b, t = d.floats("a", low=-15, high=15), d.floats("b"), d.floats("t", low=0, high=1)
    loss = functional.binary_cross_entropy_with_logits
    return cost(d, ["a", "b", "t"], lambda: loss(a - b, t, reduction="none"), **o)


@layer(VECTORS)
def sum_cost(d: Draw) -> Twin:
    x = d.floats("x")
    return cost(d, ["x"], lambda: x.sum(1))
