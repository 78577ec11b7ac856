"""netc as a contestant, through its command line."""

import json
import subprocess
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from bench.workload import Workload

BUILD = Path(__file__).parents[1] / "build"


def output_of(*command: object) -> str:
    arguments = [str(argument) for argument in command]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


class Netc:
    """A workload compiled into a bundle in `folder`, beside its input."""

    def __init__(self, workload: Workload, folder: Path, threads: int) -> None:
        self.workload = workload
        bundle = folder / "model.netc"
        weights = folder / "weights.safetensors"
        samples = folder / "input.jsonl"
        save_file(workload.weights, weights)
        samples.write_text("".join(json.dumps(sample) + "\n" for sample in workload.samples()))
        settings = [f"--set={key}={value}" for key, value in workload.settings.items()]
        self.command("compile", workload.network, "--weights", weights, "-o", bundle, *settings)
        self.arguments = [bundle, "--input", samples, "--threads", threads]

    @staticmethod
    def command(*arguments: object) -> str:
        return output_of(BUILD / "netc", *arguments)

    def results(self, batch: int) -> list[Tensor]:
        lines = self.command("run", *self.arguments, "--batch", batch).splitlines()
        return self.workload.read_results([json.loads(line) for line in lines])

    def median_ms(self, seconds: float) -> float:
        report = self.command("bench", *self.arguments, "--json", "--seconds", seconds)
        return float(json.loads(report)["median_ms"])
