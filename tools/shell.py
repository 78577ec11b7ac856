"""Runs programs from the root of the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))

Argument = str | Path


def run(*command: Argument) -> None:
    subprocess.run(command, cwd=ROOT, check=True)


def prepare(*command: Argument) -> None:
    """Runs a step whose output is progress, and so belongs on standard error."""
    subprocess.run(command, cwd=ROOT, check=True, stdout=sys.stderr)


def succeeds(*command: Argument) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def output_of(*command: Argument) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)
