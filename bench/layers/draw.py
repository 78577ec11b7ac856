"""Random inputs and weights for one row of the table, and the .net text that declares them."""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bench.layers.sizes import Size

LEVELS = ("", "_sequence", "_sub_sequence")
RESULT = "y"


@dataclass(frozen=True)
class Input:
    """A data layer and a batch for it: a tensor, or else what JSON Lines would hold."""

    kind: str
    dim: int
    depth: int
    batch: Any
    shape: tuple[int, ...] = ()

    def declaration(self, deeper: int) -> str:
        axes = ("width", "height", "depth") if len(self.shape) > 2 else ()
        extents = [f"{axis}={n}" for axis, n in zip(axes, self.shape[:0:-1], strict=False)]
        data_type = f"{self.kind}{LEVELS[self.depth + deeper]}({self.dim})"
        return f"data({', '.join([f'type={data_type}', *extents])})"

    def argument(self, name: str) -> str:
        """A data layer cannot declare a matrix."""
        return f"reshape({name}, {list(self.shape)})" if len(self.shape) == 2 else name


def spelled(value: Any) -> str:
    """A Python value in .net text, where a string stands for itself."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def call(function: str, *arguments: Any, **options: Any) -> str:
    named = [f"{name}={spelled(value)}" for name, value in options.items()]
    return f"{function}({', '.join([*map(spelled, arguments), *named])})"


def as_json(value: Any) -> Any:
    if isinstance(value, Tensor):
        return as_json(value.tolist())
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return float(f"{value:.7g}") if isinstance(value, float) else value


class Draw:
    """A weight is drawn at its first use, so that the batches of a recording share it."""

    def __init__(self, layer: str, decimals: int | None = None) -> None:
        self.layer = layer
        self.decimals = decimals
        self.generator = torch.Generator().manual_seed(zlib.crc32(layer.encode()))
        self.weights: dict[str, Tensor] = {}
        self.batch = 0
        self.samples_before = 0

    def start(self, size: Size) -> None:
        self.samples_before += self.batch
        self.batch = size.batch
        self.width = size.width
        self.length = size.length
        self.image_shape = size.image
        self.inputs: dict[str, Input] = {}

    def uniform(self, *shape: int, low: float = -2, high: float = 2) -> Tensor:
        """Values that float32 holds exactly, in PyTorch's default type."""
        values = torch.empty(shape, dtype=torch.float32)
        values.uniform_(low, high, generator=self.generator)
        if self.decimals is not None:
            values = values.double().round(decimals=self.decimals).float()
        return values.to(torch.get_default_dtype())

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self.generator)

    def weight(self, role: str, *shape: int, mean: float = 0) -> Tensor:
        """Scaled so that a product with it keeps its input's size."""
        name = f"{RESULT}.{role}"
        if name not in self.weights:
            reach = min(0.8, math.sqrt(3 / math.prod(shape[1:])))
            self.weights[name] = self.uniform(*shape, low=mean - reach, high=mean + reach)
        return self.weights[name]

    def given(self, name: str, batch: Tensor, depth: int = 0) -> Tensor:
        shape = tuple(batch.shape[1 + depth :])
        rows = batch.flatten(1 + depth).to(torch.get_default_dtype())
        self.inputs[name] = Input("dense_vector", math.prod(shape), depth, rows, shape)
        return batch

    def given_ids(self, name: str, batch: Tensor, below: int) -> Tensor:
        self.inputs[name] = Input("integer_value", below, batch.dim() - 1, batch)
        return batch

    def floats(self, name: str, *shape: int, **bounds: float) -> Tensor:
        return self.given(name, self.uniform(self.batch, *(shape or [self.width]), **bounds))

    def image(self, name: str = "x") -> Tensor:
        return self.floats(name, *self.image_shape)

    def sequence(self, name: str, width: int | None = None, **bounds: float) -> Tensor:
        rows = self.uniform(self.batch, self.length, width or self.width, **bounds)
        return self.given(name, rows, depth=1)

    def nested(self, name: str, width: int) -> list[list[Tensor]]:
        """Each sample has `length` sub-sequences, of one to four rows."""
        lengths = (1 + self.integers(4, self.batch, self.length)).tolist()
        batch = [[self.uniform(rows, width) for rows in sample] for sample in lengths]
        self.inputs[name] = Input("dense_vector", width, 2, batch)
        return batch

    def ids(self, name: str, below: int, *length: int) -> Tensor:
        return self.given_ids(name, self.integers(below, self.batch, *length), below)

    def sparse(self, name: str, binary: bool = True) -> tuple[Tensor, Tensor]:
        """The columns and values of rows with `length` entries out of `width`."""
        gap = self.width // max(self.length, 1)
        columns = torch.arange(self.length) * gap + self.integers(gap, self.batch, self.length)
        if binary:
            self.inputs[name] = Input("sparse_binary_vector", self.width, 0, columns.tolist())
            return columns, torch.ones(columns.shape)
        values = self.uniform(*columns.shape)
        rows = zip(columns.tolist(), values.tolist(), strict=True)
        pairs = [[list(pair) for pair in zip(*row, strict=True)] for row in rows]
        self.inputs[name] = Input("sparse_float_vector", self.width, 0, pairs)
        return columns, values

    def call(self, *arguments: Any, **options: Any) -> str:
        """Of the layer that the row is about."""
        return call(self.layer, *arguments, **options)

    def samples(self) -> list[dict[str, Any]]:
        columns = {name: as_json(data.batch) for name, data in self.inputs.items()}
        return [{name: rows[i] for name, rows in columns.items()} for i in range(self.batch)]

    def network(self, body: str, deeper: int = 0, as_step: bool = False) -> str:
        """The last statement of `body` is its result. `deeper` adds a level to every input."""
        *statements, result = body.split("; ")
        arguments = [data.argument(name) for name, data in self.inputs.items()]
        use = call("recurrent_group", "f", arguments) if as_step else call("f", *arguments)
        lines = [
            "import std.networks",
            f"def {call('f', *self.inputs)} {{ {'; '.join([*statements, f'return {result}'])} }}",
            *(f"{name} = {data.declaration(deeper)}" for name, data in self.inputs.items()),
            f"{RESULT} = {use}",
            f"output {RESULT}",
        ]
        return "\n".join(lines)
