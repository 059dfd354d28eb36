"""Finds the simulator that an architecture names, and checks the initial states against it."""

import importlib
import inspect
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import TypeAlias
from weakref import WeakKeyDictionary

from pytest_fcl import limits
from pytest_fcl.adaptation.driver import describe_exception
from pytest_fcl.adaptation.home import Home, source_files, unwrapped
from pytest_fcl.adaptation.protocol import Simulator
from pytest_fcl.adaptation.watchdog import Stuck, time_limit
from pytest_fcl.am.worker.shared_random import shared_seeded
from pytest_fcl.errors import FclError, Mistake, SimulatorError, SpecError, did_you_mean
from pytest_fcl.logic.language.values import spell
from pytest_fcl.spec.specification import InitialState, Parameter, Range, SimulatorReference, Spec

SimulatorHook: TypeAlias = Callable[..., Simulator | None]
"""`pytest_fcl_simulator`, which is called with `name=`."""

_HOOK = "pytest_fcl_simulator"
_ACCEPTED = {"int": (int,), "float": (int, float), "str": (str,), "bool": (bool,)}

_first_digests: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class _NotFoundError(Exception):
    """The ADSL names something that is not there."""


def find_simulator(spec: Spec, hook: SimulatorHook | None = None, seed: int = 0) -> Simulator:
    """Without pytest's `hook`, the conftest files and installed plugins are asked directly."""
    architecture = spec.architecture
    assert architecture
    reference = architecture.simulator
    if not reference:
        advice = 'Add `simulator "simulator.py"` at its top.'
        raise FclError(f"{architecture.path.name} names no simulator. {advice}")
    importlib.import_module("numpy.random")  # NumPy would load it on first use, after any seeding.
    try:
        # With a seed, what a module draws as it is imported is the same each time.
        with shared_seeded(seed), time_limit(limits.SIMULATOR_LOAD_SECONDS):
            simulator = _look_up(*reference.parts, architecture.path.parent, hook)
    except _NotFoundError as error:
        raise SpecError(Mistake(reference.span, str(error))) from None
    except (Exception, SystemExit, Stuck) as error:
        what = describe_exception(error, is_loading=True)
        raise SimulatorError(f"Loading the simulator {what}") from error
    mistakes = list(_check_signature(simulator, reference, spec.states))
    if mistakes:
        raise SpecError(*mistakes)
    return simulator


def simulator_digest(simulator: Simulator) -> str:
    """Of its source files when this process first met it, as a module does not follow an edit."""
    sources = b"".join(file.read_bytes() for file in source_files(simulator))
    digest = sha256(sources).hexdigest()
    function = unwrapped(simulator)
    if inspect.isfunction(function):
        return _first_digests.setdefault(function, digest)
    return digest


def _look_up(place: str, function: str, folder: Path, hook: SimulatorHook | None) -> Simulator:
    if not place:
        return _ask_hooks(function, folder, hook)
    home = Home()
    module = _load_file(folder / place, home) if place.endswith(".py") else _load_module(place)
    functions: dict[str, Simulator] = dict(inspect.getmembers(module, callable))
    if function not in functions:
        own = [key for key, one in functions.items() if _module_of(one) == module.__name__]
        hint = did_you_mean(function, own)
        raise _NotFoundError(f"`{place}` has no function `{function}`.{hint}")
    return home.house(functions[function])


def _module_of(function: object) -> object:
    return getattr(function, "__module__", None)


def _ask_hooks(name: str, folder: Path, given: SimulatorHook | None) -> Simulator:
    hooks = [(given, Home())] if given else _hooks(folder)
    for hook, home in hooks:
        with home.entered():
            simulator = hook(name=name)
        if simulator:
            return home.house(simulator)
    raise _NotFoundError(
        f"No `pytest_fcl_simulator` hook knows `{name}`. Name a file (`simulator.py`) or a "
        "function (`module:function`), or implement the hook in conftest.py."
    )


def _hooks(adsl_folder: Path) -> Iterator[tuple[SimulatorHook, Home]]:
    from importlib.metadata import entry_points

    here = Path.cwd()
    folders = [here, *sorted(here.glob("test*")), *here.parents, adsl_folder, *adsl_folder.parents]
    for folder in dict.fromkeys(folders):
        conftest = folder / "conftest.py"
        # Most conftest files are about other things, and to import them could do harm.
        if conftest.is_file() and _HOOK.encode() in conftest.read_bytes():
            home = Home()
            hook = getattr(_load_file(conftest, home), _HOOK, None)
            if hook:
                yield hook, home
    for plugin in entry_points(group="pytest11"):
        hook = getattr(plugin.load(), _HOOK, None)
        if hook:
            yield hook, Home()


def _load_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        advice = "Install it, or name a file beside the ADSL: `simulator.py`."
        raise _NotFoundError(f"There is no module `{name}`. {advice}") from None


def _load_file(path: Path, home: Home) -> ModuleType:
    if not path.is_file():
        hint = did_you_mean(path.name, (other.name for other in path.parent.glob("*.py")))
        raise _NotFoundError(f"There is no file `{path.name}` in {path.parent}.{hint}")
    path = path.resolve()
    module = ModuleType(f"fcl_simulator_{path.stem}")
    module.__file__ = str(path)
    home.folder = path.parent
    home.modules = {module.__name__: module}
    with home.entered():
        # Compiled afresh: a cached file would be stale after an edit within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _check_signature(
    simulator: Simulator, reference: SimulatorReference, states: tuple[InitialState, ...]
) -> Iterator[Mistake]:
    try:
        signature = inspect.signature(simulator)
        taken = signature.bind_partial(None).arguments
    except (TypeError, ValueError):
        needed = "a function whose first parameter takes the random generator"
        yield Mistake(reference.span, f"The simulator must be {needed}.")
        return
    parameters = [one for name, one in signature.parameters.items() if name not in taken]
    named = [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    names = [one.name for one in named]
    required = [one.name for one in named if one.default is one.empty]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    for state in states:
        given = [parameter.name for parameter in state.parameters]
        unknown = [one for one in state.parameters if one.name not in names and not takes_any]
        for one in unknown:
            hint = did_you_mean(one.name, [*names, "random_seed", "runs"])
            yield Mistake(one.span, f"The simulator has no parameter `{one.name}`.{hint}")
        for name in required:
            if name not in given and not unknown:  # An unknown one may be this one, misspelt.
                problem = f"The simulator needs `{name}`, which this state does not give."
                yield Mistake(state.span, problem)
        for one in state.parameters:
            if one.name in names:
                yield from _check_type(one, signature.parameters[one.name])


def _check_type(given: Parameter, declared: inspect.Parameter) -> Iterator[Mistake]:
    """Only the plain annotations are checked, which is where `"2"` or `2.5` would go unnoticed."""
    name = getattr(declared.annotation, "__name__", declared.annotation)
    if not isinstance(name, str) or name not in _ACCEPTED:
        return
    values = given.value
    if isinstance(values, Range):
        values = (values.low, values.high)
    elif not isinstance(values, tuple):
        values = (values,)
    for one in values:
        if type(one) not in _ACCEPTED[name] and one != declared.default:
            problem = f"The simulator's `{given.name}` is of type {name}, and {spell(one)} is not."
            yield Mistake(given.span, problem)
            return
