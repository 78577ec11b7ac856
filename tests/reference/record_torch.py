"""Records each case of tests/data/reference/torch, with the function that has its folder's name."""

from pathlib import Path

import torch
import torch_images
import torch_loops
import torch_rows
from recording import record

CASES = Path(__file__).parent.parent / "data" / "reference" / "torch"


def main() -> None:
    torch.set_default_dtype(torch.float64)
    functions = vars(torch_rows) | vars(torch_images) | vars(torch_loops)
    for folder in sorted(CASES.iterdir()):
        record(functions[folder.name], folder)


if __name__ == "__main__":
    main()
