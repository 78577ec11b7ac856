"""Costs and decoders of whole sequences."""

from dataclasses import replace
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.layers.draw import Draw, call
from bench.layers.sizes import TAGS, Size
from bench.layers.table import IfEmpty, Reach, Twin, layer

LONGEST_LABEL = 20
TIMED_TAGS = replace(TAGS, tiny=[])
BEAMS = replace(TAGS, tiny=[Size(3, length=length) for length in (3, 1, 4, 2)])


class Chain:
    """The scores of a CRF."""

    def __init__(self, d: Draw) -> None:
        self.emissions = d.sequence("x")
        weight = d.weight("weight", d.width + 2, d.width)
        self.first, self.last, self.transitions = weight[0], weight[1], weight[2:]

    def score(self, tags: Tensor) -> Tensor:
        """Of a path for each sample, or of any number of paths for a batch of one."""
        emitted = self.emissions.expand(len(tags), -1, -1).gather(2, tags[..., None]).sum((1, 2))
        moved = self.transitions[tags[:, :-1], tags[:, 1:]].sum(1)
        return self.first[tags[:, 0]] + emitted + moved + self.last[tags[:, -1]]

    def all_paths(self) -> Tensor:
        _, length, tags = self.emissions.shape
        return torch.tensor(list(product(range(tags), repeat=length)))

    def log_total(self) -> Tensor:
        totals = self.first + self.emissions[:, 0]
        for emitted in self.emissions.unbind(1)[1:]:
            totals = (totals[:, :, None] + self.transitions).logsumexp(1) + emitted
        return (totals + self.last).logsumexp(1)

    def viterbi(self) -> Tensor:
        best, pointers = self.first + self.emissions[:, 0], []
        for emitted in self.emissions.unbind(1)[1:]:
            best, pointer = (best[:, :, None] + self.transitions).max(1)
            best += emitted
            pointers.append(pointer)
        path = [(best + self.last).argmax(1, keepdim=True)]
        for pointer in reversed(pointers):
            path.append(pointer.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)


@layer(
    TAGS,
    {},
    {"weight": "w", "coeff": 0.5},
    names=["crf"],
    timed=0,
    reach=Reach.STEP,
    if_empty=IfEmpty.ZEROS,
)
def crf_by_brute_force(d: Draw, **o: Any) -> Twin:
    chain, label = Chain(d), d.ids("t", d.width, d.length)
    scale = o["coeff"] * d.floats("w", 1) if o else torch.ones(1, 1)

    def compute() -> Tensor:
        return scale * (chain.score(chain.all_paths()).logsumexp(0) - chain.score(label))

    return d.call("x", "t", **o), compute


@layer(TAGS, {}, {"label": "t"}, names=["crf_decoding"], timed=0, if_empty=IfEmpty.EMPTY)
def decoding_by_brute_force(d: Draw, **o: Any) -> Twin:
    chain, label = Chain(d), d.ids("t", d.width, d.length) if o else None

    def compute() -> Tensor:
        paths = chain.all_paths()
        best = paths[chain.score(paths).argmax()][None]
        return (best != label).double()[..., None] if o else best

    return d.call("x", **o), compute


@layer(TIMED_TAGS)
def crf(d: Draw) -> Twin:
    chain, label = Chain(d), d.ids("t", d.width, d.length)
    return d.call("x", "t"), lambda: chain.log_total() - chain.score(label)


@layer(TIMED_TAGS)
def crf_decoding(d: Draw) -> Twin:
    return d.call("x"), Chain(d).viterbi


@layer(
    TAGS.with_lengths(5, 1, 0, 9, 2),
    {},
    {"fraction": 1, "zero_infinity": True},
    names=["ctc", "warp_ctc"],
    reach=Reach.STEP,
    if_empty=IfEmpty.ZEROS,
)
@layer(
    TAGS.with_width(4),
    {"blank": 3, "norm_by_times": True},
    names=["warp_ctc"],
    timed=0,
    reach=Reach.STEP,
    if_empty=IfEmpty.ZEROS,
)
def ctc(d: Draw, fraction: float = 0.5, **o: Any) -> Twin:
    """The label's length is `fraction` of the frames'. Above a half, its repeats may not fit."""
    x, zero_infinity = d.sequence("x"), o.get("zero_infinity", False)
    blank = d.width - 1 if d.layer == "ctc" else o.get("blank", 0)
    count = min(int(fraction * d.length), LONGEST_LABEL)
    label = d.integers(d.width - 1, d.batch, count) + (blank == 0)
    d.given_ids("t", label, d.width if blank == 0 else d.width - 1)
    lengths = torch.full([d.batch], d.length), torch.full([d.batch], count)

    def compute() -> Tensor:
        frames = x.log_softmax(2).transpose(0, 1)
        return functional.ctc_loss(frames, label, *lengths, blank, "none", zero_infinity)[:, None]

    return d.call("softmax(x)" if d.layer == "ctc" else "x", "t", **o), compute


@layer(TAGS.with_lengths(7, 1, 0, 5, 3), {}, {"NDCG_num": 2}, if_empty=IfEmpty.EMPTY)
def lambda_cost(d: Draw, **o: Any) -> Twin:
    x = d.sequence("x", 1)
    relevance = d.given("t", 1 + d.integers(4, d.batch, d.length, 1), depth=1)
    count = min(o.get("NDCG_num", 5), d.length)
    discounts = 1 / (torch.arange(count)[:, None] + 2).log()

    def gain(ranked_by: Tensor) -> Tensor:
        best = relevance.gather(1, ranked_by.topk(count, 1).indices)
        return ((2**best - 1) * discounts).sum(1, keepdim=True)

    return d.call("x", "t", **o), lambda: (gain(x) / gain(relevance)).repeat(1, d.length, 1)


def cost_over_beam(expansions: list[Tensor], golds: list[int], beam: int) -> Tensor:
    """Of one sample. Each expansion has a row of scores for each path that reached it."""
    paths, gold_path = [torch.tensor(0.0)], 0
    for scores, gold in zip(expansions, golds, strict=True):
        gold_score = paths[gold_path] + scores[gold_path, gold]
        best = scores.topk(beam).indices.tolist()
        kept = [(path, choice) for path, choices in enumerate(best) for choice in choices]
        paths = [paths[path] + scores[path, choice] for path, choice in kept]
        if (gold_path, gold) not in kept:
            paths.append(gold_score)
            break
        gold_path = kept.index((gold_path, gold))
    return (torch.stack(paths).logsumexp(0) - gold_score)[None]


@layer(
    BEAMS,
    {"expansions": 3},
    {"expansions": 2},
    {"expansions": 1},
    reach=Reach.SAMPLE,
    has_peer=False,
)
def cross_entropy_over_beam(d: Draw, expansions: int) -> Twin:
    beam = min(2, d.length)
    scores = [d.sequence("x0", 1)[:, None]]
    for i in range(1, expansions):
        scores.append(d.given(f"x{i}", d.uniform(d.batch, beam**i, d.length, 1), depth=2))
    golds = torch.stack(
        [d.given_ids(f"t{i}", d.integers(d.length, d.batch), 1000) for i in range(expansions)], 1
    )
    inputs = [
        call("beam_input", f"x{i}", f"kmax_seq_score(x{i}, 2)", f"t{i}") for i in range(expansions)
    ]
    return d.call(inputs), lambda: [
        cost_over_beam([rows[n, ..., 0] for rows in scores], golds[n].tolist(), beam)
        for n in range(d.batch)
    ]
