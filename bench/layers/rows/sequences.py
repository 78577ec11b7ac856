"""Layers that pool, repeat, join and cut sequences."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw
from bench.layers.sizes import SEQUENCES, TAGS, Size
from bench.layers.table import IfEmpty, Reach, Twin, layer

POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "max": lambda x: x.amax(-2),
    "avg": lambda x: x.mean(-2),
    "sum": lambda x: x.sum(-2),
    "square_root_n": lambda x: x.sum(-2) / x.shape[-2] ** 0.5,
}
FILLED = SEQUENCES.with_lengths(4, 1, 7, 2)
# Here the length counts sub-sequences.
NESTED = replace(SEQUENCES.with_lengths(3, 1, 4), small=Size(1, 32, 8), large=Size(8, 32, 20))


@layer(
    SEQUENCES,
    *({"pooling_type": name} for name in POOLINGS),
    timed=2,
    reach=Reach.STEP,
    if_empty=IfEmpty.ZEROS,
)
def pooling(d: Draw, pooling_type: str) -> Twin:
    x, pool = d.sequence("x"), POOLINGS[pooling_type]
    return d.call("x", pooling_type), lambda: pool(x)


@layer(FILLED, {"output_max_index": True}, names=["pooling"], reach=Reach.STEP)
def place_of_maximum(d: Draw, **o: Any) -> Twin:
    x = d.sequence("x")
    return d.call("x", **o), lambda: x.max(1).indices.type_as(x)


@layer(SEQUENCES, {"stride": 4}, names=["pooling"], reach=Reach.STEP, if_empty=IfEmpty.EMPTY)
def pooling_of_windows(d: Draw, stride: int) -> Twin:
    x = d.sequence("x")[:, None]

    def compute() -> Tensor:
        return functional.max_pool2d(x, (stride, 1), ceil_mode=True)[:, 0]

    return d.call("x", stride=stride), compute


@layer(SEQUENCES, names=["first_seq", "last_seq"], reach=Reach.STEP, if_empty=IfEmpty.ZEROS)
def sequence_end(d: Draw) -> Twin:
    x, index = d.sequence("x"), 0 if d.layer == "first_seq" else -1
    return d.call("x"), lambda: torch.clone(x[:, index])


@layer(SEQUENCES, reach=Reach.STEP)
def expand(d: Draw) -> Twin:
    x = d.floats("x")
    d.sequence("like", 1)
    return d.call("x", "like"), lambda: x[:, None].repeat(1, d.length, 1)


@layer(TAGS)
def sequence_softmax(d: Draw) -> Twin:
    x = d.sequence("x", 1)[..., 0]
    return d.call("x"), lambda: x.softmax(1)[..., None]


@layer(TAGS, {"beam_size": 4}, {"beam_size": 1})
def kmax_seq_score(d: Draw, beam_size: int) -> Twin:
    x, count = d.sequence("x", 1)[..., 0], min(beam_size, d.length)

    def compute() -> Tensor:
        return functional.pad(x.topk(count).indices.type_as(x), [0, beam_size - count], value=-1)

    return d.call("x", beam_size), compute


@layer(SEQUENCES, {}, {"act": "tanh", "bias_attr": True})
def seq_concat(d: Draw, **o: Any) -> Twin:
    a = d.sequence("a")
    b = d.given("b", d.uniform(d.batch, abs(d.length - 3), d.width), depth=1)
    if not o:
        return d.call("a", "b"), lambda: torch.cat([a, b], 1)
    bias = d.weight("bias", d.width)
    return d.call("a", "b", **o), lambda: torch.tanh(torch.cat([a, b], 1) + bias)


@layer(SEQUENCES.with_width(6).with_lengths(4, 0, 2), {"size": 4}, {"size": 12}, {"size": 1})
def seq_reshape(d: Draw, size: int) -> Twin:
    x, rows = d.sequence("x"), d.length * d.width // size
    return d.call("x", size), x.view(d.batch, rows, size).clone


def cut(x: Tensor, starts: Tensor, count: int) -> Tensor:
    """`count` rows of each sequence, from each of its `starts`."""
    samples = torch.arange(len(x)).view(-1, *[1] * starts.dim())
    return x[samples, starts[..., None] + torch.arange(count)]


@layer(FILLED, reach=Reach.STEP)
def sub_seq(d: Draw) -> Twin:
    x, count, longest = d.sequence("x"), d.length // 2, 10000
    starts = d.given_ids("starts", d.integers(d.length - count + 1, d.batch), longest)
    d.given_ids("counts", torch.full([d.batch], count), longest)
    return d.call("x", "starts", "counts"), lambda: cut(x, starts, count)


@layer(FILLED)
def seq_slice(d: Draw) -> Twin:
    x, count = d.sequence("x"), (d.length + 1) // 2
    starts = d.given("starts", d.integers(d.length - count + 1, d.batch, 1))
    d.given("ends", starts + count - 1)
    return d.call("x", "starts", "ends"), lambda: cut(x, starts[:, 0], count)


def positions(d: Draw, name: str, width: int) -> list[list[int]]:
    """For each sample, at least one position in its sequence. -1 fills up the row."""
    counts = 1 + d.integers(width, d.batch, 1)
    rows = d.integers(d.length, d.batch, width).where(torch.arange(width) < counts, -1)
    return [row[row >= 0].tolist() for row in d.given(name, rows)]


@layer(FILLED, {"by": "starts"}, {"by": "ends"}, names=["seq_slice"], timed=0, reach=Reach.SAMPLE)
def several_slices(d: Draw, by: str) -> Twin:
    samples = list(zip(d.sequence("x"), positions(d, by, 3), strict=True))
    return d.call("x", **{by: by}), lambda: [
        [x[at:] if by == "starts" else x[: at + 1] for at in chosen] for x, chosen in samples
    ]


@layer(NESTED, reach=Reach.SAMPLE, has_peer=False)
def sub_nested_seq(d: Draw) -> Twin:
    samples = list(zip(d.nested("x", d.width), positions(d, "chosen", 4), strict=True))
    return d.call("x", "chosen"), lambda: [[x[at] for at in chosen] for x, chosen in samples]


@layer(NESTED, {}, {"like": "x"}, reach=Reach.SAMPLE, has_peer=False)
def regroup(d: Draw, **o: Any) -> Twin:
    batch = d.nested("x", d.width)
    if not o:
        return d.call("x"), lambda: [torch.cat(parts) for parts in batch]
    return d.call("sequence_softmax(reduce_sum(regroup(x)))", **o), lambda: [
        list(torch.cat(parts).sum(1, keepdim=True).softmax(0).split(list(map(len, parts))))
        for parts in batch
    ]
