"""Normalisations."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.sizes import IMAGES, VECTORS, VOLUMES
from bench.layers.table import Reach, Twin, layer


def batch_normalizer(
    d: Draw, channels: int, prefix: str = "", own_statistics: bool = False
) -> Callable[[Tensor], Tensor]:
    means = {"running_mean": 0, "running_var": 1.5, "weight": 0.5, "bias": 0}
    tensors = [d.weight(prefix + role, channels, mean=mean) for role, mean in means.items()]
    if own_statistics:
        tensors[:2] = [None, None]
    return lambda x: functional.batch_norm(x, *tensors, training=own_statistics)


@layer(VECTORS)
def layer_norm(d: Draw) -> Twin:
    x, scale, shift = d.floats("x"), d.weight("weight", d.width), d.weight("bias", d.width)
    return d.call("x"), lambda: functional.layer_norm(x, [d.width], scale, shift)


@layer(VECTORS, {}, {"epsilon": 0.5})
def rms_norm(d: Draw, **o: Any) -> Twin:
    x, scale, epsilon = d.floats("x"), d.weight("weight", d.width), o.get("epsilon", 1e-6)
    return d.call("x", **o), lambda: functional.rms_norm(x, [d.width], scale, epsilon)


@layer(IMAGES)
@layer(VOLUMES, {"img3D": True}, timed=0)
@layer(IMAGES, {"use_global_stats": False}, reach=Reach.BATCH)
@layer(VECTORS, {"use_global_stats": False}, timed=0, reach=Reach.BATCH)
def batch_norm(d: Draw, **o: Any) -> Twin:
    x = d.floats("x", *d.image_shape)
    normalize = batch_normalizer(d, x.shape[1], own_statistics="use_global_stats" in o)
    return d.call("x", **o), lambda: normalize(x).relu_()


@layer(VECTORS)
def sum_to_one_norm(d: Draw) -> Twin:
    x = d.floats("x", low=0)
    return d.call("x"), lambda: x / x.sum(1, keepdim=True)


@layer(VECTORS)
def row_l2_norm(d: Draw) -> Twin:
    x = d.floats("x")
    return d.call("x"), lambda: functional.normalize(x)


@layer(IMAGES, {"size": 5}, {"size": 2, "scale": 0.8, "power": 0.6}, {"size": 3, "scale": 2})
def img_cmrnorm(d: Draw, **o: Any) -> Twin:
    x = d.image()
    settings = (o["size"], o.get("scale", 0.0128), o.get("power", 0.75))
    if o["size"] % 2:
        return d.call("x", **o), lambda: functional.local_response_norm(x, *settings)
    # PyTorch's even windows lean the other way.
    return d.call("x", **o), lambda: functional.local_response_norm(x.flip(1), *settings).flip(1)


@layer(IMAGES)
def cross_channel_norm(d: Draw) -> Twin:
    x, scale = d.image(), d.weight("weight", d.image_shape[0])[:, None, None]
    return d.call("x"), lambda: x * (x.square().sum(1, keepdim=True) + 1e-6).rsqrt() * scale
