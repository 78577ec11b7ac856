"""The Meson build folders."""

import json
from dataclasses import dataclass
from pathlib import Path

from tools.shell import CORES, ROOT, output_of, prepare, run


@dataclass(frozen=True)
class Build:
    folder: Path
    options: tuple[str, ...]

    def compile(self, *targets: str) -> None:
        if not (self.folder / "build.ninja").exists():
            prepare("meson", "setup", self.folder, *self.options)
        prepare("ninja", "-C", self.folder, f"-j{CORES}", *targets)

    def test(self, *arguments: str) -> None:
        self.compile()
        run("meson", "test", "-C", self.folder, "--no-rebuild", "--print-errorlogs", *arguments)

    def generate_headers(self) -> None:
        """Makes what the sources include, and compiles nothing."""
        self.compile("build.ninja")
        targets = json.loads(output_of("meson", "introspect", "--targets", self.folder))
        files = [Path(name) for target in targets for name in target["filename"]]
        headers = [file.relative_to(self.folder) for file in files if file.suffix in (".h", ".inc")]
        if headers:
            self.compile(*map(str, headers))


RELEASE = Build(ROOT / "build", ("--werror",))
SANITIZED = Build(
    ROOT / "build-sanitized",
    ("-Db_sanitize=address,undefined", "-Doptimization=1", "-Db_ndebug=false"),
)
