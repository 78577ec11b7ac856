"""./dev skips work only when nothing that the work depends on has changed."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

from tools.environments import keep_current
from tools.tidy import Unit

CHECKOUT = {
    ".clang-tidy": "Checks: bugprone-*",
    "a/main.cpp": '#include "near.h"\n#include <vector>\n',
    "a/near.h": '#include "b/far.h"\n',
    "b/far.h": '#include "a/near.h"\n',
    "b/unused.h": "",
}


def fingerprint(changes: dict[str, str], flags: str = "", toolchain: str = "clang-22") -> str:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for name, text in (CHECKOUT | changes).items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        unit = Unit(root / "a/main.cpp", root, f"c++ -I{root} {flags} -c a/main.cpp")
        return unit.fingerprint(root, toolchain)


class TidyFingerprint(unittest.TestCase):
    def test_ignores_the_folder_and_unread_files(self) -> None:
        self.assertEqual(fingerprint({}), fingerprint({"b/unused.h": "int x;"}))

    def test_follows_sources_headers_and_configuration(self) -> None:
        for name in ("a/main.cpp", "a/near.h", "b/far.h", ".clang-tidy", "a/.clang-tidy"):
            with self.subTest(name):
                edited = CHECKOUT.get(name, "") + "\n"
                self.assertNotEqual(fingerprint({}), fingerprint({name: edited}))

    def test_follows_flags_and_toolchain(self) -> None:
        self.assertNotEqual(fingerprint({}), fingerprint({}, flags="-DX"))
        self.assertNotEqual(fingerprint({}), fingerprint({}, toolchain="clang-23"))


class Environment(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "environment")
        self.recipe = Path(scratch.name, "recipe")
        self.recipe.write_text("meson=1")

    def installs(self, folder: Path) -> bool:
        with contextlib.redirect_stderr(io.StringIO()):
            return keep_current(folder, self.recipe, lambda target, _: target.mkdir())

    def test_is_installed_once_for_each_recipe(self) -> None:
        self.assertTrue(self.installs(self.folder))
        self.assertFalse(self.installs(self.folder))
        self.recipe.write_text("meson=2")
        self.assertTrue(self.installs(self.folder))

    def test_is_installed_again_after_an_interruption(self) -> None:
        self.folder.mkdir()
        self.assertTrue(self.installs(self.folder))

    def test_is_installed_again_after_a_move(self) -> None:
        self.installs(self.folder)
        self.assertTrue(self.installs(self.folder.rename(self.folder.with_name("moved"))))

    def test_is_left_alone_behind_a_link(self) -> None:
        self.folder.mkdir()
        link = self.folder.with_name("link")
        link.symlink_to(self.folder)
        self.assertFalse(self.installs(link))
