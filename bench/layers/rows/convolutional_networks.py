"""The networks of convolutions, over text and over images."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.rows.convolutions import PADDED, convolver
from bench.layers.rows.elementwise import ACTIVATIONS
from bench.layers.rows.images import HALVING, pooler
from bench.layers.rows.norms import batch_normalizer
from bench.layers.rows.projections import windows
from bench.layers.rows.sequences import POOLINGS
from bench.layers.rows.weighted import linear
from bench.layers.sizes import CELLS, IMAGES, PHOTOS
from bench.layers.table import IfEmpty, Options, Reach, Twin, layer

Stage = Callable[[Tensor], Tensor]


def through(x: Tensor, stages: list[Stage]) -> Callable[[], Tensor]:
    return lambda: reduce(lambda value, stage: stage(value), stages, x)


def renamed(o: Options, prefix: str) -> Options:
    """A network's options for one of its layers, under the layer's own names."""
    return o | {name.removeprefix(prefix): value for name, value in o.items()}


@layer(
    CELLS,
    {"context_len": 3},
    {"context_len": 4, "context_start": -1, "pool_type": "avg", "fc_act": "relu"},
    names=["sequence_conv_pool", "text_conv_pool"],
    reach=Reach.STEP,
    if_empty=IfEmpty.ZEROS,
)
def sequence_conv_pool(d: Draw, **o: Any) -> Twin:
    x, count = d.sequence("x"), o["context_len"]
    before = -o.get("context_start", -(count // 2))
    stages = [
        lambda rows: windows(functional.pad(rows, [0, 0, before, count - 1 - before]), count),
        linear(d, count * d.width, d.width + 1, "conv."),
        ACTIVATIONS[o.get("fc_act", "tanh")],
        POOLINGS[o.get("pool_type", "max")],
    ]
    return d.call("x", hidden_size=d.width + 1, **o), through(x, stages)


@layer(
    IMAGES,
    {"filter_size": 3, "pool_size": 2, "pool_stride": 2},
    {"filter_size": 2, "groups": 2, "conv_stride": 2, "conv_padding": 1, "act": "tanh"}
    | {"pool_size": 3, "pool_padding": 1, "pool_type": "avg"},
    names=["simple_img_conv_pool", "img_conv_bn_pool"],
)
def conv_pool(d: Draw, **o: Any) -> Twin:
    x, channels = d.image(), d.image_shape[0]
    stages = [
        convolver(d, channels, channels, renamed(o, "conv_"), "conv."),
        *([batch_normalizer(d, channels, "bn.")] if "bn" in d.layer else []),
        ACTIVATIONS[o.get("act", "relu")],
        pooler(renamed(o, "pool_")),
    ]
    return d.call("x", num_filters=channels, **o), through(x, stages)


def conv_group(d: Draw, channels: list[int], prefix: str = "", **o: Any) -> list[Stage]:
    """`channels` starts with the input's."""

    def each(name: str, default: Any, i: int) -> Any:
        value = o.get(f"conv_{name}", default)
        return value[i] if isinstance(value, list) else value

    stages = []
    for i, filters in enumerate(channels[1:]):
        shape = {name: each(name, default, i) for name, default in PADDED.items()}
        stages.append(convolver(d, channels[i], filters, shape, f"{prefix}conv.{i}."))
        if each("with_batchnorm", False, i):
            stages.append(batch_normalizer(d, filters, f"{prefix}bn.{i}."))
        stages.append(ACTIVATIONS[each("act", "relu", i)])
    return [*stages, pooler(HALVING)]


@layer(
    IMAGES,
    {"conv_with_batchnorm": True},
    {"conv_with_batchnorm": [True, False], "conv_batchnorm_drop_rate": [0.3, 0]}
    | {"conv_filter_size": [2, 1], "conv_padding": [1, 0], "conv_act": ["tanh", "sigmoid"]},
)
def img_conv_group(d: Draw, **o: Any) -> Twin:
    x, channels = d.image(), d.image_shape[0]
    filters = [channels // 2, channels]
    text = d.call("x", filters, pool_size=2, pool_stride=2, **o)
    return text, through(x, conv_group(d, [channels, *filters], **o))


@layer(IMAGES, PADDED, {"filter_size": [3, 2], "stride": [2, 1], "depth_multiplier": 2})
def img_separable_conv(d: Draw, **o: Any) -> Twin:
    x, channels = d.image(), d.image_shape[0]
    middle = channels * o.get("depth_multiplier", 1)
    stages = [
        convolver(d, channels, middle, o | {"groups": channels}, "depthwise."),
        convolver(d, middle, channels // 2, {"filter_size": 1}, "pointwise."),
        torch.relu,
    ]
    return d.call("x", channels, channels // 2, **o), through(x, stages)


def vgg_blocks(d: Draw, count: int, normalized: bool) -> list[Stage]:
    blocks = [[3, 64, 64], [64, 128, 128], [128, *[256] * 3], [256, *[512] * 3], [512] * 4]
    return [
        stage
        for i, channels in enumerate(blocks[:count])
        for stage in conv_group(d, channels, f"blocks.{i}.", conv_with_batchnorm=normalized)
    ]


@layer(PHOTOS)
def small_vgg(d: Draw) -> Twin:
    stages = [*vgg_blocks(d, 4, normalized=True), pooler(HALVING), torch.nn.Flatten()]
    stages += [linear(d, 512, 512, "hidden."), batch_normalizer(d, 512, "bn."), torch.relu]
    stages += [linear(d, 512, 10), torch.nn.Softmax(1)]
    return d.call("x", 3, 10), through(d.image(), stages)


@layer(PHOTOS)
def vgg_16_network(d: Draw) -> Twin:
    stages = [*vgg_blocks(d, 5, normalized=False), torch.nn.Flatten()]
    stages += [linear(d, 512, 4096, "fc6."), torch.relu, linear(d, 4096, 4096, "fc7."), torch.relu]
    stages += [linear(d, 4096, 10), torch.nn.Softmax(1)]
    return d.call("x", 3, 10), through(d.image(), stages)
