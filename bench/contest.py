"""Runs one row: checks that all contestants agree, then times them."""

import re
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from bench import machine
from bench.netc import Netc
from bench.timing import Turn, median_ms, take_turns
from bench.workload import Row

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Method:
    peers: re.Pattern[str]
    rounds: int
    seconds: float


@dataclass(frozen=True)
class Result:
    row: Row
    threads: int
    netc_ms: float
    peer_ms: dict[str, float]
    limit: machine.Limit


def check_equal(name: str, outputs: list[Any], netc_outputs: list[torch.Tensor]) -> None:
    torch.testing.assert_close(
        [torch.as_tensor(output) for output in outputs],
        netc_outputs,
        rtol=TOLERANCE,
        atol=TOLERANCE,
        msg=lambda difference: f"netc disagrees with {name}: {difference}",
    )


@torch.inference_mode()
def run(row: Row, threads: int, method: Method) -> Result:
    print(f"{row.title}, width {row.width}, batch {row.batch}, threads {threads}", file=sys.stderr)
    torch.manual_seed(0)
    torch.compiler.reset()
    workload = row.workload(row.width, row.batch)
    peers = {name: peer for name, peer in workload.peers().items() if method.peers.search(name)}
    if not peers:
        raise SystemExit(f"--peers matches none of: {'; '.join(workload.peers())}")

    with tempfile.TemporaryDirectory() as folder:
        netc = Netc(workload, Path(folder), threads)
        netc_outputs = netc.results(row.batch)
        turns: dict[str, Turn] = {"netc": netc.median_ms}
        for name, peer in peers.items():
            call = peer(threads)
            check_equal(name, call(), netc_outputs)
            turns[name] = partial(median_ms, call)
        times = take_turns(turns, method.rounds, method.seconds)
    netc_ms = times.pop("netc")
    return Result(row, threads, netc_ms, times, machine.limit(workload.work(), threads))
