"""The mixed layer, its projections and its operators, except for the convolutions."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.weighted import embedding_size, linear
from bench.layers.sizes import CLASSES, IMAGES, MATRICES, SEQUENCES, SPARSE, VECTORS
from bench.layers.table import IfEmpty, Twin, layer


def projected(d: Draw, *arguments: Any, **options: Any) -> str:
    return f"mixed(input={d.call(*arguments, **options)})"


def windows(padded: Tensor, length: int) -> Tensor:
    """Each `length` neighbouring rows, side by side."""
    return padded.unfold(1, length, 1).transpose(2, 3).flatten(2).contiguous()


@layer(MATRICES)
def mixed(d: Draw) -> Twin:
    a, b, bias = d.floats("a"), d.floats("b"), d.weight("bias", d.width)
    weight, scale = d.weight("weight0", d.width, d.width), d.weight("weight1", d.width)
    terms = ["full_matrix_projection(a)", "dotmul_projection(b)", "dotmul_operator(a, b)"]
    text = d.call(d.width, terms, act="relu", bias_attr=True)
    return text, lambda: functional.linear(a, weight, bias).addcmul(b, scale).addcmul(a, b).relu()


@layer(MATRICES)
def full_matrix_projection(d: Draw) -> Twin:
    x, project = d.floats("x"), linear(d, d.width, d.width // 2, bias=False)
    return projected(d, "x", d.width // 2), lambda: project(x)


@layer(SPARSE, {"sparse": "float"}, names=["full_matrix_projection"], timed=0)
def sparse_projection(d: Draw, sparse: str) -> Twin:
    columns, values = d.sparse("x", binary=sparse == "binary")
    x = torch.zeros(d.batch, d.width).scatter(1, columns, values)
    project = linear(d, d.width, 3, bias=False)
    return projected(d, "x", 3), lambda: project(x)


@layer(MATRICES)
def trans_full_matrix_projection(d: Draw) -> Twin:
    x, weight = d.floats("x"), d.weight("weight", d.width, d.width // 2)
    return projected(d, "x", d.width // 2), lambda: x @ weight


@layer(CLASSES)
def table_projection(d: Draw) -> Twin:
    ids, table = d.ids("x", d.width), d.weight("weight", d.width, embedding_size(d))
    return projected(d, "x", table.shape[1]), lambda: functional.embedding(ids, table)


@layer(VECTORS)
def identity_projection(d: Draw) -> Twin:
    x, size = d.floats("x"), d.width // 2
    return projected(d, "x", offset=3, size=size), x[:, 3 : 3 + size].contiguous


@layer(IMAGES)
def slice_projection(d: Draw) -> Twin:
    x, channels = d.image(), d.image_shape[0]
    slices = [[0, channels // 4], [channels // 2, channels]]
    return projected(d, "x", slices), lambda: torch.cat([x[:, a:b] for a, b in slices], 1)


@layer(VECTORS, names=["dotmul_projection", "scaling_projection"])
def scaled(d: Draw) -> Twin:
    x, scale = d.floats("x"), d.weight("weight", d.width if "dotmul" in d.layer else 1)
    return projected(d, "x"), lambda: x * scale


@layer(VECTORS)
def dotmul_operator(d: Draw) -> Twin:
    a, b = d.floats("a"), d.floats("b")
    return projected(d, "a", "b", scale=0.5), lambda: 0.5 * a * b


@layer(
    SEQUENCES,
    {"context_len": 3, "padding_attr": False},
    {"context_len": 4},
    {"context_len": 3, "context_start": -4},
    {"context_len": 2, "context_start": 1},
    timed=2,
    if_empty=IfEmpty.EMPTY,
)
def context_projection(d: Draw, **o: Any) -> Twin:
    x, count = d.sequence("x"), o["context_len"]
    start = o.get("context_start", -(count // 2))
    before, after = max(0, -start), max(0, start + count - 1)
    shape = (before + after, d.width)
    padding = d.weight("weight", *shape) if o.get("padding_attr", True) else torch.zeros(shape)
    head, tail = padding.expand(d.batch, *shape).split([before, after], 1)

    def compute() -> Tensor:
        padded = torch.cat([head, x, tail], 1)
        return windows(padded.narrow(1, before + start, d.length + count - 1), count)

    return projected(d, "x", **o), compute


@layer(MATRICES, {"of": "projections"}, names=["concat"], timed=0)
def concat_projections(d: Draw, of: str) -> Twin:
    a, b = d.floats("a"), d.floats("b", 2)
    weight, bias = d.weight("weight1", 3, d.width), d.weight("bias", 5)
    terms = ["identity_projection(b)", "full_matrix_projection(a, 3)"]
    text = f"{of} = [{', '.join(terms)}]; {d.call(of, act='tanh', bias_attr=True)}"
    return text, lambda: torch.tanh(torch.cat([b, a @ weight.T], 1) + bias)
