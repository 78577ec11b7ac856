"""Converts Paddle's recordings into tests/data/reference/paddle, beside each model.net."""

import argparse
import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import tomllib
from safetensors.numpy import save_file

HERE = Path(__file__).parent
CASES = HERE.parent / "data" / "reference" / "paddle"
HEADER_BYTES = 16


def read_parameters(case: Path) -> list[np.ndarray]:
    """Each in Paddle's layout: a matrix is [in, out], and a filter is flat."""
    config = (case / "model.protostr").read_text()
    parameters = []
    with tarfile.open(case / "params.tar") as archive:
        for member in archive.getmembers()[::2]:
            values = np.frombuffer(archive.extractfile(member).read(), "<f4", offset=HEADER_BYTES)
            pattern = rf'^parameters {{\n  name: "{re.escape(member.name)}"[^}}]*?dims: (\d+)'
            rows = re.search(pattern, config, re.MULTILINE)
            parameters.append(values.reshape(int(rows[1]), -1) if rows else values)
    return parameters


def in_netc_layout(entry: str, values: np.ndarray) -> tuple[str, np.ndarray]:
    name, _, layout = entry.partition(":")
    if layout == "gru":
        size = len(values)
        blocks = np.split(values.ravel(), [2 * size * size])
        values = np.hstack([block.reshape(size, -1) for block in blocks]).T
    elif layout:
        values = values.reshape([int(extent) for extent in layout.split("x")])
    elif name.endswith((".bias", ".running_mean", ".running_var")):
        values = values.ravel()
    else:
        values = values.T
    return name, np.ascontiguousarray(values)


def renamed(line: str, names: dict[str, str]) -> str:
    outputs = json.loads(line)
    keys = ["y"] if len(outputs) == 1 else [names.get(key, key) for key in outputs]
    pairs = zip(keys, outputs.values(), strict=True)
    return json.dumps({key: value for key, value in pairs if key}) + "\n"


def convert(source: Path, target: Path, parameters: str, outputs: dict[str, str]) -> None:
    shutil.copyfile(source / "input.jsonl", target / "input.jsonl")
    lines = (source / "expected.jsonl").read_text().splitlines()
    (target / "expected.jsonl").write_text("".join(renamed(line, outputs) for line in lines))
    if parameters:
        pairs = zip(parameters.split(), read_parameters(source), strict=True)
        save_file(dict(in_netc_layout(*pair) for pair in pairs), target / "weights.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder that holds Paddle's cases")
    recordings = parser.parse_args().recordings
    for case, names in tomllib.loads((HERE / "paddle_cases.toml").read_text()).items():
        parameters, outputs = names.get("parameters", ""), names.get("outputs", {})
        convert(recordings / case, CASES / case, parameters, outputs)


if __name__ == "__main__":
    main()
