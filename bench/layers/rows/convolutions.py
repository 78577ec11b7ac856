"""Convolutions of sequences, images and volumes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.elementwise import activate
from bench.layers.rows.projections import projected
from bench.layers.sizes import CELLS, IMAGES, SEQUENCES, VOLUMES
from bench.layers.table import IfEmpty, Options, Twin, layer

PADDED = {"filter_size": 3, "padding": 1}
LOPSIDED = {"filter_size": 3, "filter_size_y": 2, "stride": 2, "stride_y": 1, "padding_y": 1}
DOUBLING = {"filter_size": 4, "stride": 2, "padding": 1, "trans": True}


def per_axis(o: Options, name: str, default: int, axes: int = 2) -> list[int]:
    """An option in PyTorch's order, which is the reverse of Paddle's."""
    value: Any = o.get(name, default)
    if isinstance(value, list):
        return value[::-1]
    return [o.get(f"{name}_y", value), value] if axes == 2 else [value] * axes


def convolver(
    d: Draw, channels: int, filters: int, o: Options, prefix: str = "", axes: int = 2
) -> Callable[[Tensor], Tensor]:
    groups, trans = o.get("groups", 1), o.get("trans", False)
    shape = (channels, filters // groups) if trans else (filters, channels // groups)
    weight = d.weight(f"{prefix}weight", *shape, *per_axis(o, "filter_size", 0, axes))
    has_bias = o.get("bias_attr", True) and o.get("shared_biases", True)
    bias = d.weight(f"{prefix}bias", filters) if has_bias else None
    defaults = {"stride": 1, "padding": 0, "dilation": 1}
    settings = {name: per_axis(o, name, default, axes) for name, default in defaults.items()}
    function = getattr(functional, f"conv{'_transpose' if trans else ''}{axes}d")
    return lambda x: function(x, weight, bias, groups=groups, **settings)


def filters_for(d: Draw, o: Options) -> int:
    """A transposed convolution makes its image larger, so it gets fewer."""
    groups: int = o.get("groups", 1)
    return max(d.image_shape[0] // (4 if o.get("trans") else 1), 2 * groups)


@layer(
    IMAGES,
    PADDED,
    {"filter_size": 1},
    DOUBLING,
    PADDED | {"groups": 4, "stride": 2},
    LOPSIDED | {"groups": 2, "dilation": 2, "dilation_y": 3, "act": "tanh"},
    LOPSIDED | {"trans": True, "groups": 2, "act": "linear"},
    PADDED | {"trans": True, "dilation": 2, "shared_biases": False},
    {"filter_size": 2, "stride": 3, "padding": 2, "trans": True, "bias_attr": False},
    {"filter_size": 2, "stride": 3, "padding": 3},
    names=["img_conv"],
    timed=4,
)
@layer(
    VOLUMES,
    PADDED,
    {"filter_size": 2, "stride": 2, "trans": True},
    {"filter_size": [3, 1, 2], "stride": [2, 3, 1], "padding": [1, 0, 1], "groups": 2},
    {
        "filter_size": [3, 1, 2],
        "stride": [1, 1, 2],
        "padding": [2, 1, 1],
        "groups": 2,
        "trans": True,
    },
    {"filter_size": 3, "shared_biases": False, "act": "tanh"},
    names=["img_conv3d"],
    timed=2,
)
def convolution(d: Draw, **o: Any) -> Twin:
    x, filters = d.image(), filters_for(d, o)
    convolve, act = convolver(d, x.shape[1], filters, o, axes=x.dim() - 2), o.get("act", "relu")
    text = d.call("x", num_filters=filters, **o)
    if o.get("shared_biases", True):
        return text, lambda: activate(act, convolve(x))
    example = convolve(x)[0]
    bias = d.weight("bias", example.numel()).view_as(example)
    return text, lambda: activate(act, convolve(x) + bias)


@layer(IMAGES, PADDED, LOPSIDED | {"groups": 2}, LOPSIDED | {"trans": True})
def conv_projection(d: Draw, **o: Any) -> Twin:
    x, filters = d.image(), filters_for(d, o)
    convolve = convolver(d, x.shape[1], filters, o | {"bias_attr": False})
    return projected(d, "x", num_filters=filters, **o), lambda: convolve(x)


@layer(IMAGES, {"bias_attr": True}, names=["mixed"], timed=0)
def mixed_convolutions(d: Draw, **o: Any) -> Twin:
    x, channels = d.image(), d.image_shape[0]
    weights = [d.weight(f"weight{i}", 2, channels, size, size) for i, size in enumerate([3, 1])]
    bias = d.weight("bias", 2)
    terms = ["conv_projection(x, 3, 2, padding=1)", "conv_projection(x, 1, 2)"]

    def compute() -> Tensor:
        return functional.conv2d(x, weights[0], bias, padding=1) + functional.conv2d(x, weights[1])

    return d.call(input=terms, **o), compute


@layer(IMAGES, PADDED, LOPSIDED, LOPSIDED | {"trans": True})
def conv_operator(d: Draw, **o: Any) -> Twin:
    """A convolution grouped by sample."""
    x, channels, filters = d.image(), d.image_shape[0], d.image_shape[0] // 2
    shape = [channels, filters] if "trans" in o else [filters, channels]
    shape += per_axis(o, "filter_size", 0)
    banks = d.floats("w", torch.Size(shape).numel(), low=-0.3, high=0.3).view(-1, *shape[1:])
    function = functional.conv_transpose2d if "trans" in o else functional.conv2d
    settings = {"stride": per_axis(o, "stride", 1), "padding": per_axis(o, "padding", 0)}

    def compute() -> Tensor:
        joined = function(x.flatten(0, 1), banks, groups=d.batch, **settings)
        return joined.unflatten(0, (d.batch, filters))

    return projected(d, "x", "w", num_filters=filters, **o), compute


@layer(
    CELLS.with_width(4).with_lengths(5, 1, 0, 9, 2),
    PADDED,
    {"filter_size": 3, "dilation": 2, "causal": True},
    {"filter_size": 5, "padding": 2, "groups": 4},
    {"filter_size": 3, "stride": 2, "padding": 1},
    {"filter_size": 3},
    {"filter_size": 1, "stride": 3, "bias_attr": False},
    {"filter_size": 2, "stride": 3, "padding": 3, "dilation": 2, "groups": 2, "act": "tanh"},
    {"filter_size": 4, "stride": 2, "causal": True},
    timed=4,
    if_empty=IfEmpty.EMPTY,
)
def conv1d(d: Draw, **o: Any) -> Twin:
    """The peer gets its channels first, as it likes them."""
    x, act = d.sequence("x").mT.contiguous(), o.get("act", "linear")
    convolve = convolver(d, d.width, 2 * d.width, o, axes=1)
    reach, text = (
        (o["filter_size"] - 1) * o.get("dilation", 1),
        d.call("x", num_filters=2 * d.width, **o),
    )
    if "causal" in o:
        return text, lambda: convolve(functional.pad(x, [reach, 0])).mT
    fits = d.length + 2 * o.get("padding", 0) > reach
    return text, lambda: activate(act, convolve(x)).mT if fits else [[]]


@layer(SEQUENCES, {"context_len": 4}, {"context_len": 1, "act": "relu"}, if_empty=IfEmpty.EMPTY)
def row_conv(d: Draw, **o: Any) -> Twin:
    x, taps, act = d.sequence("x").mT.contiguous(), o["context_len"], o.get("act", "linear")
    filters = d.weight("weight", taps, d.width).T[:, None].contiguous()

    def compute() -> Tensor:
        padded = functional.pad(x, [0, taps - 1])
        return activate(act, functional.conv1d(padded, filters, groups=d.width)).mT

    return d.call("x", **o), compute
