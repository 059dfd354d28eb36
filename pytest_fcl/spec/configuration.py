"""`fcl_spec` in the pytest configuration, for the commands that do not start pytest."""

from pathlib import Path
from typing import Any

from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text

# In pytest's order, each with the section that holds its settings.
_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


def configured_spec(start: Path) -> tuple[str, Path] | None:
    """The setting and its file. As in pytest, only the nearest configuration counts."""
    for folder in (start, *start.parents):
        for name, section in _FILES.items():
            if not (file := folder / name).is_file():
                continue
            settings = _read_section(file, section)
            if settings or name.lstrip(".").startswith("pytest"):
                value = settings.get("ini_options", settings).get("fcl_spec")
                return (str(value), file) if value else None
    return None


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
