"""Layers that join, cut, rearrange or reduce rows, and those that make or take ids."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.sizes import IMAGES, MATRICES, SCALARS, SEQUENCES, VECTORS
from bench.layers.table import Reach, Twin, layer

REDUCTIONS = {
    "reduce_sum": torch.sum,
    "reduce_mean": torch.mean,
    "reduce_max": torch.amax,
    "reduce_min": torch.amin,
}


@layer(VECTORS)
def concat(d: Draw) -> Twin:
    parts = [d.floats("a"), d.floats("b", d.width // 2)]
    return d.call(["a", "b"]), lambda: torch.cat(parts, 1)


@layer(VECTORS)
def split(d: Draw) -> Twin:
    x = d.floats("x")
    return f"_, b = {d.call('x', parts=2)}; b", x.chunk(2, 1)[1].contiguous


@layer(IMAGES, {"shape": [-1, 7]}, {"shape": [2, 7, -1, 2]}, {"shape": -1})
def reshape(d: Draw, shape: Any) -> Twin:
    x = d.image()
    extents = shape if isinstance(shape, list) else [shape]
    return d.call("x", shape), x.view(d.batch, *extents).clone


@layer(IMAGES, {"axes": [0, 2, 1]}, {"axes": [1, 0, 2]}, {}, {"axes": [-1, 0, 1]}, timed=3)
def transpose(d: Draw, **o: Any) -> Twin:
    x, axes = d.image(), [1 + axis % 3 for axis in o.get("axes", [2, 1, 0])]
    return d.call("x", **o), lambda: x.permute(0, *axes).contiguous()


@layer(IMAGES, {"axis": [-1]}, {"axis": [0], "keep_dims": True}, names=REDUCTIONS, timed=2)
@layer(IMAGES, {"axis": [0, 2]}, {}, names=["reduce_mean", "reduce_min"], timed=0)
def reduction(d: Draw, **o: Any) -> Twin:
    x, axes = d.image(), [1 + axis % 3 for axis in o.get("axis", range(3))]
    function, keep = REDUCTIONS[d.layer], o.get("keep_dims", False)
    if not o:
        return d.call("x"), lambda: function(x, axes)[:, None]
    return d.call("x", **o), lambda: function(x, axes, keep)


@layer(MATRICES, {"as_row_vector": True}, {"as_row_vector": False}, timed=2)
def repeat(d: Draw, as_row_vector: bool) -> Twin:
    x, text = d.floats("x"), d.call("x", 3, as_row_vector=as_row_vector)
    return text, lambda: x.repeat(1, 3) if as_row_vector else x.repeat_interleave(3, 1)


@layer(VECTORS, reach=Reach.BATCH)
def resize(d: Draw) -> Twin:
    x, size = d.floats("x"), d.width // 2
    return d.call("x", size), x.view(-1, size).clone


@layer(MATRICES, {"sized": True}, {"sized": False}, reach=Reach.BATCH)
def trans(d: Draw, sized: bool) -> Twin:
    return d.call("x", size=d.batch if sized else "none"), d.floats("x").T.contiguous


@layer(SEQUENCES, {}, {"numbered": True}, reach=Reach.BATCH)
def whole_batch(d: Draw, **o: Any) -> Twin:
    x = d.sequence("x")
    if o:
        first = d.samples_before
        numbers = torch.arange(first, first + d.batch)[:, None, None].expand(-1, d.length, 1)
        x = torch.cat([numbers, x], 2)
    return d.call("x", **o), x.flatten(0, 1).clone


@layer(VECTORS)
def max_id(d: Draw) -> Twin:
    x = d.floats("x")
    return d.call("x"), lambda: x.argmax(1)


@layer(VECTORS)
def sampling_id(d: Draw) -> Twin:
    """Each row is certain of its id."""
    x = d.given("x", functional.one_hot(d.integers(d.width, d.batch), d.width).float())
    return d.call("x"), lambda: torch.multinomial(x, 1)[:, 0]


@layer(SCALARS)
def eos(d: Draw) -> Twin:
    ids = d.ids("x", 3)
    return d.call("x", eos_id=1), lambda: ids.eq(1).int()


@layer(VECTORS)
def multiplex(d: Draw) -> Twin:
    ids, (a, b, c) = d.ids("x", 3)[:, None], map(d.floats, "abc")

    def compute() -> Tensor:
        return a.where(ids == 0, b.where(ids == 1, c))

    return d.call(["x", "a", "b", "c"]), compute
