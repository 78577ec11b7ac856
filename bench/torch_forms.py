"""The ways to run a PyTorch module."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch._inductor.config

from bench.workload import Call, Peer

# Returns the module as it is, or compiled.
Transform = Callable[[torch.nn.Module], Callable[..., Any]]


def compiled(module: torch.nn.Module, autotune: bool) -> Any:
    # Freezing packs the weights once. Tracing reads it too, so as an option it would come too late.
    torch._inductor.config.freezing = True
    # The C++ wrapper takes Python out from between the kernels.
    options = {
        "cpp_wrapper": True,
        "max_autotune": autotune,
        "max_autotune_report_choices_stats": False,
        "autotune_num_choices_displayed": 0,
    }
    return torch.compile(module, fullgraph=True, dynamic=False, options=options)


def torch_forms(build: Callable[[Transform], Call]) -> dict[str, Peer]:
    """The forms of a call whose modules `build` passes through the transform it is given."""

    def peer(transform: Transform, threads: int) -> Call:
        torch.set_num_threads(threads)
        return build(transform)

    return {
        "PyTorch, eager": partial(peer, lambda module: module),
        "PyTorch, compiled": partial(peer, partial(compiled, autotune=False)),
        "PyTorch, autotuned": partial(peer, partial(compiled, autotune=True)),
    }


def frozen(tensor: torch.Tensor) -> torch.nn.Parameter:
    return torch.nn.Parameter(tensor.contiguous(), requires_grad=False)
