"""The folder of a simulator's file, and the modules that it imported from there."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from pathlib import Path
from types import ModuleType

from pytest_fcl.adaptation.protocol import Simulator
from pytest_fcl.am.worker.loader import imported_names
from pytest_fcl.am.worker.shared_random import process_lock


class Home:
    """The process knows them only while the simulator is loaded or runs.

    So two projects may each have a `helpers.py`, and an edit to one counts in the next `verify`.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.modules: dict[str, ModuleType] = {}

    def house(self, simulator: Simulator) -> Simulator:
        """The simulator, such that `home_of` finds this."""
        if not self.folder:
            return simulator
        housed = update_wrapper(partial(simulator), simulator, updated=())
        vars(housed)["fcl_home"] = self
        return housed

    @contextmanager
    def entered(self) -> Iterator[None]:
        if not self.folder:
            yield
            return
        with process_lock():
            hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
            sys.modules.update(self.modules)
            known = set(sys.modules)
            # As for a script, but last, so that they hide no library.
            is_added = str(self.folder) not in sys.path
            if is_added:
                sys.path.append(str(self.folder))
            try:
                yield
            finally:
                if is_added and str(self.folder) in sys.path:
                    sys.path.remove(str(self.folder))
                self._adopt(sys.modules.keys() - known)
                for name in self.modules:
                    sys.modules.pop(name, None)
                sys.modules.update(hidden)

    def _adopt(self, new_names: set[str]) -> None:
        for name in sorted(new_names):  # A package comes before its modules.
            module = sys.modules[name]
            file = getattr(module, "__file__", None) or ""
            if file and not file.endswith(".py"):
                continue  # An extension cannot be loaded twice.
            places = map(Path, getattr(module, "__path__", None) or [file])
            package = name.partition(".")[0]
            is_beside = name == package and any(place.parent == self.folder for place in places)
            if is_beside or package in self.modules:
                self.modules[name] = module


def home_of(simulator: object) -> Home:
    """One without a folder if the simulator was not loaded from a file."""
    home: Home = getattr(simulator, "fcl_home", Home())
    return home


def unwrapped(simulator: object) -> object:
    """The function that a `partial` calls."""
    return simulator.func if isinstance(simulator, partial) else simulator


def source_files(simulator: object) -> list[Path]:
    """Its own file, and those beside or below it that it imports, directly or not."""
    try:
        own = Path(inspect.getfile(inspect.unwrap(unwrapped(simulator))))  # type: ignore[arg-type]
    except TypeError:
        return []
    files = [own] if own.is_file() else []
    for file in files:  # The list grows as it is gone through.
        for name in imported_names(file.read_bytes()):
            parts = [part for part in name.split(".") if part]
            # Which package the folder is, if any, is not known. So each tail of a name is tried.
            for start in range(len(parts)):
                for folder in (file.parent, own.parent):
                    place = folder.joinpath(*parts[start:])
                    found = filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))
                    files += [one for one in found if one not in files]
    return files
