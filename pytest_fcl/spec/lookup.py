"""Finding spec files, by name or in the pytest configuration, and showing their paths."""

import os
import shlex
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from pytest_fcl.errors import FclError, did_you_mean, printable
from pytest_fcl.files import read_text

# In pytest's order, each with the section that holds its settings.
_CONFIGURATION_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


class NotFound(FclError):
    """No file has this name, wherever it is looked for."""


def find_spec(name: str | Path, base: Path | None = None) -> Path:
    """As a path from `base` (the working folder), then in its `specs`, then among the bundled."""
    folder = base or Path.cwd()
    return _search(str(name), ".fcdsl", [folder, folder / "specs", _bundled()])


def find_file(name: str, suffix: str, beside: Path) -> Path:
    """A file that a spec names: beside that spec, then in `./specs`, then among the bundled."""
    own = [] if beside == _bundled() else [Path.cwd() / "specs", _bundled()]
    return _search(name, suffix, [beside, *own])


def choose_spec(name: str | Path | None) -> Path:
    """The named spec; else that of the pytest configuration; else the only one here."""
    if name is not None:
        return find_spec(name)
    file = configuration_file(Path.cwd())
    if not file or not _settings(file).get("fcl_spec"):
        return only_spec()
    try:
        return find_spec(str(_settings(file)["fcl_spec"]), file.parent)
    except FclError as error:
        raise FclError(f"`fcl_spec` in {shown(file)}: {error}") from None


def only_spec() -> Path:
    local = _listed([Path.cwd(), Path.cwd() / "specs"], ".fcdsl")
    if len(local) == 1:
        return local[0]
    problem = "There are several specs here." if local else "There is no spec in . or ./specs."
    choices = ", ".join(map(shown, local or _listed([_bundled()], ".fcdsl")))
    advice = f"Name one with --spec, or with `fcl_spec` in the pytest configuration: {choices}."
    raise FclError(printable(f"{problem} {advice}"))


def shown(path: Path) -> str:
    """The path for a message: relative if it is in the working folder; a bundled file's name."""
    path = Path(os.path.normpath(path.absolute()))
    if _is_bundled(path):
        return path.name
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return str(path)


def introduced(path: Path) -> str:
    """As `shown`, but it says if a spec is bundled, as the user may have one of that name."""
    return f"the bundled {path.name}" if _is_bundled(path) else shown(path)


def _is_bundled(path: Path) -> bool:
    folder = Path(os.path.normpath(path.absolute())).parent
    return folder == _bundled() and folder != Path.cwd() / "specs"


def _bundled() -> Path:
    return Path(import_module("pytest_fcl.specs").__path__[0])


def _search(name: str, suffix: str, folders: list[Path]) -> Path:
    for folder in folders:
        for candidate in (folder / name, folder / f"{name}{suffix}"):
            # Unlike Path.is_file, this takes any text as a name, however long.
            if os.path.isfile(candidate):  # noqa: PTH113
                return candidate.absolute()
    within = Path(name).parent
    known = _listed([folder / within for folder in folders], suffix)
    hint = did_you_mean(name.removesuffix(suffix), (str(within / path.stem) for path in known))
    raise NotFound(printable(f"Cannot find `{name}`.{hint}"))


def _listed(folders: list[Path], suffix: str) -> list[Path]:
    existing = filter(os.path.isdir, folders)
    return [path for folder in existing for path in sorted(folder.glob(f"[!.]*{suffix}"))]


def configuration_file(start: Path) -> Path | None:
    """As in pytest, only the nearest configuration counts."""
    for folder in (start, *start.parents):
        for name, section in _CONFIGURATION_FILES.items():
            file = folder / name
            is_pytests_own = name.lstrip(".").startswith("pytest")
            if file.is_file() and (is_pytests_own or _read_section(file, section)):
                return file
    return None


def add_pytest_paths() -> None:
    """Let a command import what pytest could: from `pythonpath`, and beside `conftest.py`."""
    folders = [Path.cwd()] if Path("conftest.py").is_file() else []
    file = configuration_file(Path.cwd())
    if file:
        paths = _settings(file).get("pythonpath", [])
        names = shlex.split(paths) if isinstance(paths, str) else paths
        folders += [file.parent / name for name in names]
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]


def _settings(file: Path) -> dict[str, Any]:
    section = _read_section(file, _CONFIGURATION_FILES[file.name])
    return dict(section.get("ini_options", section))


def _read_section(file: Path, section: str) -> dict[str, Any]:
    import configparser
    import tomllib

    try:
        if file.suffix == ".toml":
            table = tomllib.loads(read_text(file))
            for key in section.split("."):
                table = table.get(key, {})
            return table
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(read_text(file), file.name)
        return dict(parser[section]) if section in parser else {}
    except (tomllib.TOMLDecodeError, configparser.Error) as error:
        raise FclError(f"Cannot read {file}: {error}") from None
