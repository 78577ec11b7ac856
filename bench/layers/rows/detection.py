"""Object detection, over two feature maps. A box is [xmin, ymin, xmax, ymax]."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torchvision import ops

from bench.layers.draw import Draw, call
from bench.layers.sizes import IMAGES, Size, Sizes
from bench.layers.table import IfEmpty, Options, Reach, Twin, layer

# The width counts classes, the length a sample's objects, and the image is the first feature map.
SCENES = Sizes(
    [Size(1, 3, length, (2, 3)) for length in (2, 0, 4)],
    Size(1, 5, image=(10, 10)),
    Size(2, 21, image=(38, 38)),
)
REGIONS = Sizes(
    [replace(IMAGES.tiny[0], batch=1, length=length) for length in (2, 0, 3)],
    replace(IMAGES.small, length=8),
    Size(1, length=32, image=(64, 38, 50)),
)
PIXELS_A_CELL = 3
VARIANCE = [0.1, 0.15, 0.2, 0.25]


def priors_of(cells: tuple[int, int], pixels: tuple[int, int], o: Options) -> Tensor:
    """Both pairs are a height and a width."""
    ratios = [1, *(r for ratio in o.get("aspect_ratio", []) for r in (ratio, 1 / ratio))]
    extents = []
    for i, least in enumerate(o["min_size"]):
        extents += [[least * math.sqrt(r), least / math.sqrt(r)] for r in ratios]
        if "max_size" in o:
            extents.append([math.sqrt(least * o["max_size"][i])] * 2)
    halves = torch.tensor(extents) / torch.tensor(pixels[::-1]) / 2
    centres = torch.cartesian_prod(*((torch.arange(n) + 0.5) / n for n in cells)).flip(1)[:, None]
    return torch.cat([centres - halves, centres + halves], 2).clamp(0, 1).flatten(0, 1)


def centred(boxes: Tensor) -> list[Tensor]:
    return list(ops.box_convert(boxes, "xyxy", "cxcywh").chunk(2, -1))


class Detector:
    """The priors and predictions of both maps, joined."""

    def __init__(self, d: Draw) -> None:
        height, width = d.image_shape
        pixels = (PIXELS_A_CELL * height, PIXELS_A_CELL * width)
        d.given("image", torch.zeros(d.batch, 1, *pixels))
        maps: list[tuple[tuple[int, int], Options]] = [
            ((height, width), {"min_size": [2.7], "max_size": [5], "aspect_ratio": [2]}),
            ((height // 2, width // 2 + 1), {"min_size": [1.6 * height]}),
        ]
        offsets: list[Tensor] = []
        scores: list[Tensor] = []
        priors, calls = [], []
        for i, (cells, o) in enumerate(maps):
            priors.append(priors_of(cells, pixels, o))
            anchors = len(priors[-1]) // math.prod(cells)
            for rows, name, size in ((offsets, "loc", 4), (scores, "conf", d.width)):
                channels = d.floats(f"{name}{i}", anchors * size, *cells)
                rows.append(channels.permute(0, 2, 3, 1).reshape(d.batch, -1, size))
            calls.append(call("priorbox", f"loc{i}", "image", variance=VARIANCE, **o))
        self.priors = torch.cat(priors)
        self.offsets, self.scores = torch.cat(offsets, 1), torch.cat(scores, 1)
        self.arguments = [["loc0", "loc1"], ["conf0", "conf1"], call("concat", calls)]

    def decoded(self, offsets: Tensor) -> Tensor:
        centre, extent = centred(self.priors)
        shift, growth = (offsets * torch.tensor(VARIANCE)).chunk(2, 1)
        boxes = torch.cat([centre + shift * extent, extent * growth.exp()], 1)
        return ops.box_convert(boxes, "cxcywh", "xyxy")

    def encoded(self, boxes: Tensor, priors: Tensor) -> Tensor:
        (centre, extent), (to_centre, to_extent) = centred(self.priors[priors]), centred(boxes)
        offsets = torch.cat([(to_centre - centre) / extent, (to_extent / extent).log()], 1)
        return offsets / torch.tensor(VARIANCE)


@layer(
    replace(SCENES, tiny=SCENES.tiny[:1]),
    {"min_size": [2.5], "max_size": [5], "aspect_ratio": [2, 3]},
    {"min_size": [2, 7], "max_size": [4, 11], "aspect_ratio": [1.5]},
    {"min_size": [3]},
    reach=Reach.BATCH,
)
def priorbox(d: Draw, **o: Any) -> Twin:
    height, width = d.image_shape
    pixels = (PIXELS_A_CELL * height + 1, PIXELS_A_CELL * width)
    d.given("x", torch.zeros(d.batch, 1, height, width))
    d.given("image", torch.zeros(d.batch, 1, *pixels))

    def compute() -> Tensor:
        boxes = priors_of((height, width), pixels, o)
        return torch.cat([boxes, torch.tensor(VARIANCE).expand_as(boxes)], 1).flatten()

    return d.call("x", "image", variance=VARIANCE, **o), compute


def detections(boxes: Tensor, probabilities: Tensor, o: Options) -> Tensor:
    found = []
    for label, scores in enumerate(probabilities.T):
        best = scores.argsort(descending=True, stable=True)[: o.get("nms_top_k", 400)]
        best = best[scores[best] > o.get("confidence_threshold", 0.01)]
        kept = best[ops.nms(boxes[best], scores[best], o.get("nms_threshold", 0.45))]
        if label != o.get("background_id", 0):
            labels = torch.full([len(kept), 1], label)
            found.append(torch.cat([labels, scores[kept, None], boxes[kept].clamp(0, 1)], 1))
    rows = torch.cat(found)
    return rows[rows[:, 1].argsort(descending=True)[: o.get("keep_top_k", 200)].sort().values]


@layer(
    SCENES,
    {"confidence_threshold": 0.01},
    {"nms_threshold": 0.2, "nms_top_k": 7, "keep_top_k": 5, "background_id": 1},
    {"confidence_threshold": 0.9},
    reach=Reach.SAMPLE,
)
def detection_output(d: Draw, **o: Any) -> Twin:
    net = Detector(d)
    return d.call(*net.arguments, d.width, **o), lambda: [
        detections(net.decoded(offsets), scores.softmax(1), o)
        for offsets, scores in zip(net.offsets, net.scores, strict=True)
    ]


def matches(overlaps: Tensor, threshold: float) -> Tensor:
    """The object of each prior, or -1: first one prior for each object, then any that are close."""
    best, closest = overlaps.max(1)
    objects = closest.where(best >= threshold, -1)
    free = overlaps.clone()
    while free.max() > 1e-6:
        prior, chosen = divmod(int(free.argmax()), free.shape[1])
        objects[prior] = chosen
        free[prior] = free[:, chosen] = 0
    return objects


def image_loss(net: Detector, n: int, truth: Tensor, o: Options) -> tuple[Tensor, int]:
    """The summed loss of one sample, and its number of matches."""
    overlaps, background = ops.box_iou(net.priors, truth[:, 1:5]), o.get("background_id", 0)
    objects = matches(overlaps, o.get("overlap_threshold", 0.5))
    positive = (objects >= 0).nonzero()[:, 0]
    free = ((objects < 0) & (overlaps.amax(1) < o.get("neg_overlap", 0.5))).nonzero()[:, 0]
    alarms = net.scores[n, free].softmax(1).index_fill(1, torch.tensor(background), 0).amax(1)
    negative = free[
        alarms.argsort(descending=True)[: int(o.get("neg_pos_ratio", 3) * len(positive))]
    ]

    matched = truth[objects[positive]]
    labels = torch.cat([matched[:, 0].long(), torch.full([len(negative)], background)])
    scores = net.scores[n, torch.cat([positive, negative])]
    wanted = net.encoded(matched[:, 1:5], positive)
    loss = functional.smooth_l1_loss(net.offsets[n, positive], wanted, reduction="sum")
    return loss + functional.cross_entropy(scores, labels, reduction="sum"), len(positive)


@layer(
    replace(SCENES, tiny=[Size(3, 3, image=(2, 3))]),
    {},
    {"overlap_threshold": 0.25, "neg_pos_ratio": 1.5, "neg_overlap": 0.15},
    {"background_id": 2, "neg_pos_ratio": 100},
    reach=Reach.BATCH,
)
def multibox_loss(d: Draw, **o: Any) -> Twin:
    """Each object is near a prior. Those inside a far larger object would tie for it."""
    net, shape = Detector(d), (d.batch, 3)
    labels = d.integers(d.width - 1, *shape, 1) + ("background_id" not in o)
    near = net.priors[d.integers(len(net.priors), *shape)]
    boxes = near + centred(near)[1].repeat(1, 1, 2) * d.uniform(*shape, 4, low=-0.2, high=0.2)
    truth = d.given("truth", torch.cat([labels, boxes, torch.zeros(*shape, 1)], 2), depth=1)

    def compute() -> Tensor:
        losses, counts = zip(
            *(image_loss(net, n, truth[n], o) for n in range(d.batch)), strict=True
        )
        return (torch.stack(losses).sum() / sum(counts)).repeat(d.batch, 1)

    return d.call(*net.arguments, "truth", d.width, **o), compute


@layer(
    REGIONS,
    {"pooled_width": 7, "pooled_height": 7, "spatial_scale": 0.25},
    {"pooled_width": 3, "pooled_height": 2, "spatial_scale": 0.5},
    reach=Reach.STEP,
    if_empty=IfEmpty.EMPTY,
)
def roi_pool(d: Draw, **o: Any) -> Twin:
    """Some regions overhang the image."""
    x, scale, bins = d.image(), o["spatial_scale"], (o["pooled_height"], o["pooled_width"])
    ends = [d.integers(int((n + 1) / scale), d.batch, d.length, 2) for n in x.shape[:1:-1]]
    corners = torch.stack(ends, 3).sort(2).values.flatten(2).type_as(x)
    boxes = list(d.given("boxes", corners, depth=1))
    return d.call("x", "boxes", **o), lambda: ops.roi_pool(x, boxes, bins, scale).unflatten(
        0, (d.batch, -1)
    )


@layer(IMAGES, {"spatial_scale": 1}, names=["roi_pool"], timed=0, reach=Reach.BATCH)
def roi_pool_across_the_batch(d: Draw, spatial_scale: float) -> Twin:
    """Each sample's region lies in another sample's image."""
    x, regions = d.image(), d.given("regions", torch.tensor([[1.0, 0, 1, 5, 3], [0, 2, 0, 6, 4]]))
    text = d.call("x", "regions", 3, 2, spatial_scale)
    return text, lambda: ops.roi_pool(x, regions, (2, 3), spatial_scale)
