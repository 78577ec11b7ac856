"""Installs a conda environment file into a prefix, where there is no conda: FILE PREFIX."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def install(recipe: Path, prefix: Path) -> None:
    environment = yaml.safe_load(recipe.read_text())
    records = await rattler.solve(
        [channel for channel in environment["channels"] if channel != "nodefaults"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # Graphviz registers its renderers in a link script.
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*map(Path, sys.argv[1:])))
