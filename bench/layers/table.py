"""What a row of the table is.

A row's function draws its inputs and weights, and returns the layer's .net call together with a
function that computes the same in PyTorch. It sees a dense batch, which is PyTorch's best case.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any

from bench.layers import rows
from bench.layers.draw import Draw, spelled
from bench.layers.sizes import Sizes

Options = dict[str, Any]
# The result is a tensor, or a list with the result of each sample.
Twin = tuple[str, Callable[[], Any]]
Function = Callable[..., Twin]


class Reach(IntEnum):
    """Where else a recording holds. Each includes those before it."""

    BATCH = auto()  # Nowhere: the layer spans the batch.
    SAMPLE = auto()  # For each sample alone.
    STEP = auto()  # For the samples as the steps of a recurrent_group.
    LEVEL = auto()  # For the samples as the elements of a sequence, with no group.


class IfEmpty(Enum):
    """The result for a sequence of no rows, which many of PyTorch's operations refuse."""

    COMPUTED = auto()
    EMPTY = auto()
    ZEROS = auto()


@dataclass(frozen=True)
class Row:
    layer: str
    function: Function
    options: Options
    sizes: Sizes
    timed: bool
    reach: Reach
    if_empty: IfEmpty
    has_peer: bool

    @property
    def family(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    @property
    def title(self) -> str:
        options = [f"{name}={spelled(value)}" for name, value in self.options.items()]
        return f"{self.layer}({', '.join(options)})" if options else self.layer

    def twin(self, draw: Draw) -> Twin:
        return self.function(draw, **self.options)


ROWS: list[Row] = []


def layer(
    sizes: Sizes,
    *variants: Options,
    names: Iterable[str] = (),
    timed: int = 1,
    reach: Reach = Reach.LEVEL,
    if_empty: IfEmpty = IfEmpty.COMPUTED,
    has_peer: bool = True,
) -> Callable[[Function], Function]:
    """Adds a row for each variant, under each of `names` or else the function's own.

    All variants are recorded, and the first `timed` are timed. A function that loops over samples
    in Python is no fair peer: with `has_peer=False` it only checks netc's result.
    """

    def add(function: Function) -> Function:
        ROWS.extend(
            Row(name, function, options, sizes, index < timed, reach, if_empty, has_peer)
            for name in names or [function.__name__]
            for index, options in enumerate(variants or [{}])
        )
        return function

    return add


def all_rows() -> list[Row]:
    for module in pkgutil.iter_modules(rows.__path__, f"{rows.__name__}."):
        importlib.import_module(module.name)
    return ROWS
