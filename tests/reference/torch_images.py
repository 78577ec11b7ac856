"""The cases on images, in PyTorch."""

from typing import Any

import torch
from recording import Draw, Samples
from torch import Tensor
from torch.nn.functional import avg_pool2d, batch_norm, conv2d, max_pool2d

BATCH = 3


def convolve(draw: Draw, name: str, x: Tensor, shape: tuple[int, ...], **options: Any) -> Tensor:
    bias = draw.weight(f"{name}.bias", shape[0]) if options.pop("bias", True) else None
    return conv2d(x, draw.weight(f"{name}.weight", *shape), bias, **options)


def normalize(draw: Draw, name: str, x: Tensor, bias: bool = True, eps: float = 1e-5) -> Tensor:
    mean = draw.weight(f"{name}.running_mean", len(x))
    variance = draw.weight(f"{name}.running_var", len(x), mean=1.5)
    scale = draw.weight(f"{name}.weight", len(x), mean=0.5)
    shift = draw.weight(f"{name}.bias", len(x)) if bias else None
    return batch_norm(x[None], mean, variance, scale, shift, eps=eps)[0]


def convolution_options(draw: Draw) -> Samples:
    for image in draw.floats(BATCH, 6, 11, 9):
        grouped = convolve(draw, "grouped", image, (9, 2, 3, 3), groups=3, padding=1).tanh()
        depthwise = convolve(
            draw, "depthwise", grouped, (18, 1, 3, 3), groups=9, stride=2, padding=1, bias=False
        )
        dilated = convolve(draw, "dilated", image, (5, 6, 3, 3), dilation=3, padding=2)
        lopsided = convolve(
            draw, "lopsided", image, (7, 6, 3, 2), stride=(2, 1), padding=(2, 0), dilation=(1, 3)
        )
        unshared = convolve(draw, "unshared", image, (2, 6, 5, 5), bias=False)
        unshared += draw.weight("unshared.bias", unshared.numel()).view_as(unshared)
        outputs = {
            "normed": normalize(draw, "normed", depthwise, eps=1e-3).relu(),
            "dilated": dilated.sigmoid(),
            "lopsided": lopsided,
            "unshared_normed": normalize(draw, "unshared_normed", unshared, bias=False),
        }
        yield {"image": image}, outputs


def convolution_readers(draw: Draw) -> Samples:
    for image in draw.floats(BATCH, 3, 5, 7):
        conv = convolve(draw, "conv", image, (6, 3, 3, 3), padding=1)
        total = normalize(draw, "normed", conv).relu() + normalize(draw, "other", conv)
        late = normalize(draw, "late", conv.relu())
        joined = torch.cat([total[2:], image, total[:2]])
        mixed_up = convolve(draw, "mixed_up", joined, (4, 9, 1, 1))
        outputs = {
            "conv": conv,
            "joined": joined,
            "whole": draw.layer_norm("whole", mixed_up, 4, 5, 7),
            "flat": draw.fc("flat", 11, mixed_up.flatten(), late.flatten()).tanh(),
        }
        yield {"image": image}, outputs


def image_pooling(draw: Draw) -> Samples:
    for image in draw.floats(BATCH, 2, 8, 10):
        conv = convolve(draw, "conv", image, (19, 2, 1, 1))
        outputs = {
            "max_ceil": max_pool2d(conv, 3, 2, ceil_mode=True),
            "max_floor": max_pool2d(conv, 3, 2, 1),
            "avg_ceil": avg_pool2d(conv, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            "avg_floor": avg_pool2d(conv, (3, 4), (2, 3), (0, 2), count_include_pad=False),
            "avg_padded": avg_pool2d(conv, 3, 3, 1),
        }
        yield {"image": image}, outputs


def residual_network(draw: Draw) -> Samples:
    def conv_norm(name: str, x: Tensor, channels: int, size: int, stride: int = 1) -> Tensor:
        shape = (channels, len(x), size, size)
        x = convolve(draw, f"{name}.conv", x, shape, stride=stride, padding=size // 2, bias=False)
        return normalize(draw, f"{name}.norm", x)

    for image in draw.floats(BATCH, 3, 19, 17):
        pooled = max_pool2d(conv_norm("stem", image, 10, 5).relu(), 3, 2, 1)
        same = (conv_norm("b", conv_norm("a", pooled, 10, 3).relu(), 10, 3) + pooled).relu()
        smaller = (conv_norm("c", same, 21, 3, 2) + conv_norm("shortcut", same, 21, 1, 2)).relu()
        logits = draw.fc("logits", 7, smaller.mean((1, 2)))
        yield {"image": image}, {"smaller": smaller, "logits": logits}
