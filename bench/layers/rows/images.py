"""Layers that pool or move the pixels of images and volumes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.convolutions import per_axis
from bench.layers.sizes import IMAGES, VOLUMES
from bench.layers.table import Options, Twin, layer

HALVING = {"pool_size": 2, "stride": 2}
OVERLAPPING = {"pool_size": 3, "stride": 2, "padding": 1}


def pooler(o: Options, axes: int = 2) -> Callable[[Tensor], Tensor]:
    kind = o.get("pool_type", "max")
    settings = {
        "kernel_size": per_axis(o, "pool_size", 0, axes),
        "stride": per_axis(o, "stride", 1, axes),
        "padding": per_axis(o, "padding", 0, axes),
        "ceil_mode": o.get("ceil_mode", True),
    }
    if "avg" in kind:
        return partial(
            getattr(functional, f"avg_pool{axes}d"),
            count_include_pad="incl_pad" in kind,
            **settings,
        )
    return partial(getattr(functional, f"max_pool{axes}d"), **settings)


@layer(
    IMAGES,
    HALVING,
    OVERLAPPING | {"pool_type": "avg"},
    OVERLAPPING | {"pool_type": "cudnn_max", "pool_size_y": 2, "stride_y": 1, "ceil_mode": False},
    OVERLAPPING | {"pool_type": "cudnn_avg"},
    OVERLAPPING | {"pool_type": "cudnn_avg_incl_pad"},
    HALVING | {"pool_type": "max_with_mask"},
    names=["img_pool"],
    timed=2,
)
@layer(
    VOLUMES,
    HALVING,
    OVERLAPPING | {"pool_type": "avg"},
    {"pool_size": [3, 2, 1], "stride": [2, 1, 2], "padding": [1, 0, 0], "ceil_mode": False},
    names=["img_pool3d"],
    timed=2,
)
def pooling(d: Draw, **o: Any) -> Twin:
    x, pool = d.image(), pooler(o, len(d.image_shape) - 1)
    return d.call("x", **o), lambda: pool(x)


@layer(IMAGES, {"pool_type": "max"}, {"pool_type": "avg"})
def spp(d: Draw, pool_type: str) -> Twin:
    x, height = d.image(), 3 if d.image_shape[1] > 8 else 2

    def level(bins: int) -> Callable[[Tensor], Tensor]:
        extents = d.image_shape[:0:-1]
        window = [math.ceil(extent / bins) for extent in extents]
        padding = [(w * bins - extent + 1) // 2 for w, extent in zip(window, extents, strict=True)]
        shape = {"pool_size": window, "stride": window, "padding": padding}
        return pooler(shape | {"pool_type": pool_type, "ceil_mode": False})

    levels = [level(2**i) for i in range(height)]
    return d.call("x", height, pool_type), lambda: torch.cat([f(x).flatten(1) for f in levels], 1)


@layer(IMAGES, {"groups": 2}, {"groups": 4})
def maxout(d: Draw, groups: int) -> Twin:
    x = d.image()
    return d.call("x", groups), lambda: x.unflatten(1, (-1, groups)).amax(2)


@layer(IMAGES, {"by": "size"}, {"by": "scale"})
def upsample(d: Draw, by: str) -> Twin:
    x, (_, height, width) = d.image(), d.image_shape
    options = {
        "size": {"upsample_size": width, "upsample_size_y": height},
        "scale": {"scale": 2, "pad_out_x": width % 2 == 1, "pad_out_y": height % 2 == 1},
    }

    def compute() -> Tensor:
        pooled, places = functional.max_pool2d(x, 2, ceil_mode=True, return_indices=True)
        return functional.max_unpool2d(pooled.tanh(), places, 2, output_size=x.shape)

    pool = "pool = img_pool(x, 2, stride=2, pool_type=max_with_mask)"
    return f"{pool}; {d.call(['tanh(pool)', 'pool'], **options[by])}", compute


@layer(IMAGES, {"pad_h": [1, 1], "pad_w": [1, 1]}, {"pad_c": [1, 0], "pad_w": [0, 2]})
def pad(d: Draw, **o: Any) -> Twin:
    x, widths = d.image(), [n for axis in "whc" for n in o.get(f"pad_{axis}", [0, 0])]
    return d.call("x", **o), lambda: functional.pad(x, widths)


@layer(
    IMAGES, {"offset": [2, 1]}, {"offset": [1], "axis": 1, "like": True}, {"offset": [2], "axis": 3}
)
def crop(d: Draw, offset: list[int], axis: int = 2, like: bool = False) -> Twin:
    kept = d.image()
    for i in range(axis, 4):
        kept = kept.narrow(i, offset[(i - axis) % len(offset)], kept.shape[i] - 3)
    if like:
        d.floats("like", *kept.shape[1:])
        return d.call(["x", "like"], offset, axis), kept.contiguous
    return d.call("x", offset, axis, shape=list(kept.shape[1:])), kept.contiguous


@layer(IMAGES, {"scales": [2, 1.5]}, {"scales": [0.6, 0.45]}, {"scales": [0.2, 1]})
def bilinear_interp(d: Draw, scales: list[float]) -> Twin:
    x = d.image()
    height, width = [int(scale * n) for scale, n in zip(scales, x.shape[2:], strict=True)]

    def compute() -> Tensor:
        return functional.interpolate(x, (height, width), mode="bilinear", align_corners=True)

    return d.call("x", out_size_x=width, out_size_y=height), compute


@layer(
    IMAGES,
    {"block_x": 4, "block_y": 4, "stride_x": 4, "stride_y": 4},
    {"block_x": 1, "block_y": 5},
    {"block_x": 3, "block_y": 2, "stride_x": 4, "stride_y": 3, "padding_x": 1, "padding_y": 2},
    {"block_x": 9, "block_y": 3, "stride_y": 2},
)
def block_expand(d: Draw, **o: Any) -> Twin:
    x = d.image()
    block, stride = [o["block_y"], o["block_x"]], [o.get(f"stride_{a}", 1) for a in "yx"]
    widths: list[int] = []
    for axis, extent, size, step in zip("yx", x.shape[2:], block, stride, strict=True):
        before = o.get(f"padding_{axis}", 0)
        last_start = step * max(0, math.ceil((extent + 2 * before - size) / step))
        widths = [before, last_start + size - extent - before, *widths]

    def compute() -> Tensor:
        padded = functional.pad(x, widths) if any(widths) else x
        return functional.unfold(padded, block, stride=stride).mT.contiguous()

    return d.call("x", **o), compute


@layer(IMAGES)
def rotate(d: Draw) -> Twin:
    x = d.image()
    return d.call("x"), lambda: x.rot90(-1, (2, 3)).contiguous()


@layer(IMAGES, {"reshape_axis": 1}, {"reshape_axis": 2}, {"reshape_axis": 3})
def switch_order(d: Draw, reshape_axis: int) -> Twin:
    x = d.image()

    def compute() -> Tensor:
        lines = x.permute(0, 2, 3, 1).contiguous()
        return lines.flatten(1, 2) if reshape_axis == 3 else lines

    return d.call("x", reshape_axis), compute


@layer(IMAGES, has_peer=False)
def scale_sub_region(d: Draw) -> Twin:
    x = d.image()
    bounds = [d.integers(extent, d.batch, 2).sort().values for extent in d.image_shape]
    boxes = d.given("box", 1 + torch.cat(bounds, 1)).view(-1, 3, 2).tolist()

    def compute() -> Tensor:
        scaled = x.clone()
        for image, box in zip(scaled, boxes, strict=True):
            image[tuple(slice(first - 1, last) for first, last in box)] *= 2.5
        return scaled

    return d.call("x", "box", 2.5), compute
