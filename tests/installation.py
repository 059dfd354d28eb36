"""Our wheel in an environment of its own, built and installed without the network."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


class Installation:
    def __init__(self, folder):
        self.home = folder / "venv"
        self.bin = self.home / "bin"
        self.wheel = _build(folder)
        venv.create(self.home, symlinks=True)
        python = self.bin / "python"
        _python("pip", "--python", python, "install", "--no-deps", "--no-index", self.wheel)

        # This lends it our libraries. A folder named in a .pth file has its own .pth files
        # ignored, so the editable install stays out.
        [packages] = self.home.glob("lib/python*/site-packages")
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        main = "import pytest\nraise SystemExit(pytest.main())"
        self.add_program("pytest", main)

    def add_program(self, name, source):
        (self.bin / name).write_text(f"#!/usr/bin/env python\n{source}\n")
        (self.bin / name).chmod(0o755)

    def run(self, commands, folder):
        """Shell commands, up to the first that fails, with this environment active."""
        return subprocess.run(
            ["sh", "-ec", commands],
            cwd=folder,
            env={"PATH": f"{self.bin}{os.pathsep}{os.defpath}", "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )


def _build(folder):
    """From a copy, since a build leaves files in its source, and reuses stale ones."""
    source = folder / "source"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, ignore=litter)
    _python("build", "--wheel", "--no-isolation", "--outdir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def _python(module, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
