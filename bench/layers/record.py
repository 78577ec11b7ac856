"""Records the table at its tiny sizes, in float64, into tests/data/reference/layers."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch

from bench.layers.draw import Draw, as_json
from bench.layers.table import IfEmpty, Reach, Row, all_rows

FOLDER = Path(__file__).parents[2] / "tests/data/reference/layers"
DECIMALS = 3


def recording(row: Row) -> dict[str, Any]:
    draw = Draw(row.layer, DECIMALS)
    samples: list[Any] = []
    expected: list[Any] = []
    for size in row.sizes.tiny:
        draw.start(size)
        body, compute = row.twin(draw)
        samples += draw.samples()
        if size.length or row.if_empty is IfEmpty.COMPUTED:
            expected += list(compute())
        else:
            empty = [] if row.if_empty is IfEmpty.EMPTY else torch.zeros_like(expected[0])
            expected += [empty] * size.batch
    as_step = {Reach.STEP: [True], Reach.LEVEL: [True, False]}.get(row.reach, [])
    return {
        "name": row.title,
        "network": draw.network(body),
        "deeper_networks": [draw.network(body, 1, choice) for choice in as_step],
        "spans_batch": row.reach is Reach.BATCH,
        "weights": {name: as_json(weight) for name, weight in draw.weights.items()},
        "samples": samples,
        "expected": as_json(expected),
    }


@torch.inference_mode()
def main() -> None:
    torch.set_default_dtype(torch.float64)
    families = defaultdict(list)
    for row in all_rows():
        if row.sizes.tiny:
            families[row.family].append(json.dumps(recording(row), separators=(",", ":")) + "\n")
    for family, lines in families.items():
        (FOLDER / f"{family}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
