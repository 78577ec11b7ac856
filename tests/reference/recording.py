"""Random weights and inputs for a case, and the files that record what PyTorch makes of them."""

import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import layer_norm, linear

Values = dict[str, Any]
"""One sample's inputs or outputs, by layer: tensors, or lists of them."""

Samples = Iterator[tuple[Values, Values]]
"""The inputs and the outputs of each sample of a case."""


class Draw:
    """Draws float64 values that float32 holds exactly. A weight is drawn at its first use."""

    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)
        self.weights: dict[str, Tensor] = {}

    def floats(self, *shape: int, spread: float = 1) -> Tensor:
        values = torch.randn(shape, generator=self.generator, dtype=torch.float64)
        return (values * spread * 64).round() / 64

    def ids(self, count: int, below: int) -> Tensor:
        return torch.randint(below, (count,), generator=self.generator)

    def weight(self, name: str, *shape: int, mean: float = 0) -> Tensor:
        """Uniform, and scaled so that a product with it keeps its input's size."""
        if name not in self.weights:
            fan_in = torch.Size(shape[1:]).numel()
            reach = (3 / fan_in) ** 0.5 if fan_in > 1 else 0.8
            values = torch.rand(shape, generator=self.generator, dtype=torch.float32)
            self.weights[name] = mean + reach * (2 * values - 1)
        return self.weights[name].double()

    def fc(self, name: str, size: int, *inputs: Tensor, bias: bool = True) -> Tensor:
        """Without its activation."""
        total = self.weight(f"{name}.bias", size) if bias else 0
        for index, x in enumerate(inputs):
            suffix = index if len(inputs) > 1 else ""
            total = total + linear(x, self.weight(f"{name}.weight{suffix}", size, x.shape[-1]))
        return total

    def layer_norm(self, name: str, x: Tensor, *shape: int, **options: Any) -> Tensor:
        bias = self.weight(f"{name}.bias", *shape) if options.pop("bias", True) else None
        return layer_norm(x, shape, self.weight(f"{name}.weight", *shape, mean=1), bias, **options)


def as_json(value: Any) -> Any:
    if isinstance(value, Tensor):
        return as_json(value.flatten().tolist() if value.dim() == 3 else value.tolist())
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return float(f"{value:.9g}") if isinstance(value, float) else value


def write_lines(file: Path, samples: tuple[Values, ...]) -> None:
    lines = (json.dumps(as_json(sample), separators=(",", ":")) for sample in samples)
    file.write_text("".join(f"{line}\n" for line in lines))


def record(case: Callable[[Draw], Samples], folder: Path) -> None:
    draw = Draw(seed=zlib.crc32(folder.name.encode()))
    inputs, outputs = zip(*case(draw), strict=True)
    write_lines(folder / "input.jsonl", inputs)
    write_lines(folder / "expected.jsonl", outputs)
    if draw.weights:
        save_file(draw.weights, folder / "weights.safetensors")
