"""What `init` must know of a Gymnasium or PettingZoo environment to write a project for it."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.errors import FclError, did_you_mean
from pytest_fcl.spec.naming import plural
from pytest_fcl.spec.specification import Range

_STEPS_IF_ENDLESS = 200
_MOST_ENSEMBLES = 30
_MOST_ENTRIES = 2_000
_END_OF_THE_RULES = re.compile(r"(?im)^#+ *(arguments|version history|references|credits)")


class Observed(NamedTuple):
    """A part of an observation, as an attribute."""

    name: str
    details: list[str]
    """Its lines in ADSL."""
    code: str
    """How the simulator reads it from `observation`."""


class Chosen(NamedTuple):
    """A part of an action, as a parameter."""

    name: str
    details: list[str]
    neutral: object
    """The value nearest to zero, for the trivial AM."""


class Actions(NamedTuple):
    ensembles: dict[str, str]
    """For each, the code of its action, which reads `parameters`."""
    parameters: list[Chosen]


@dataclass
class AgentType:
    """The agents that have the same spaces."""

    name: str
    agents: list[Any]
    attributes: list[Observed]
    actions: Actions

    @property
    def set_name(self) -> str:
        return plural(self.name)


class Environment(NamedTuple):
    library: str
    name: str
    options: dict[str, object]
    rules: str
    steps: int
    types: list[AgentType]
    has_generator: bool
    """It draws from its `np_random`, which the simulator can reseed."""


def from_gymnasium(name: str, options: dict[str, object]) -> Environment:
    with _making(name):
        env = import_module("gymnasium").make(name, **options)
    with closing(env):
        types = _agent_types({"agent": (env.observation_space, env.action_space)})
        steps = env.spec.max_episode_steps or _STEPS_IF_ENDLESS
        return Environment("gymnasium", name, options, _rules(env), steps, types, True)


def from_pettingzoo(name: str, options: dict[str, object]) -> Environment:
    with _making(name):
        module = import_module(name)
        if not hasattr(module, "parallel_env"):
            raise FclError(f"`{name}` has no `parallel_env`, and all agents must act in each step.")
        env = module.parallel_env(**options)
        env.reset(seed=0)
    with closing(env):
        agents = getattr(env, "possible_agents", env.agents)
        spaces = {one: (env.observation_space(one), env.action_space(one)) for one in agents}
        steps = getattr(env.unwrapped, "max_cycles", None) or _STEPS_IF_ENDLESS
        generator = getattr(env.unwrapped, "np_random", None)
        has_generator = isinstance(getattr(generator, "bit_generator", None), np.random.PCG64)
        types = _agent_types(spaces)
        return Environment("pettingzoo", name, options, _rules(env), steps, types, has_generator)


def _tell_missing(name: str, missing: str) -> str:
    package, _, module = missing.rpartition(".")
    if missing != name or not package:
        return f"`{name}` needs `{missing}`, which is not installed."
    folders = getattr(import_module(package), "__path__", [])
    hint = did_you_mean(module, (one.name for one in pkgutil.iter_modules(folders)))
    return f"`{package}` has no module `{module}`.{hint}"


@contextmanager
def _making(name: str) -> Iterator[None]:
    try:
        yield
    except FclError:
        raise
    except ModuleNotFoundError as error:
        raise FclError(_tell_missing(name, str(error.name))) from None
    except Exception as error:  # an environment's own code can raise anything
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise FclError(f"Cannot make `{name}`: {cause}") from None


def _rules(env: Any) -> str:
    """Its documentation, as far as that tells how the environment behaves."""
    kind = type(env.unwrapped)
    texts = kind.__doc__ or "", inspect.getdoc(inspect.getmodule(kind)) or ""
    text = inspect.cleandoc(max(texts, key=len))
    text = re.sub(r"(?s)```\{figure\}.*?```|!\[[^\n]*\)", "", _END_OF_THE_RULES.split(text)[0])
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def _agent_types(spaces: dict[Any, tuple[Any, Any]]) -> list[AgentType]:
    groups: list[list[Any]] = []
    for agent, own in spaces.items():
        alike = [group for group in groups if spaces[group[0]] == own]
        if alike:
            alike[0].append(agent)
        else:
            groups.append([agent])

    types = []
    for name, group in zip(_type_names(groups), groups, strict=True):
        observations, actions = spaces[group[0]]
        prefix = name if len(groups) > 1 else ""
        attributes = list(_observed(observations, "observation", "observation"))
        types.append(AgentType(name, group, attributes, _actions(actions, prefix)))
    return types


def _type_names(groups: list[list[Any]]) -> list[str]:
    """`Adversary` for `adversary_0`, if that tells the types apart."""
    names = [re.sub("[^A-Za-z]", "", str(group[0]).title()) for group in groups]
    if len(groups) == 1:
        return ["Agent"]
    if all(names) and len(set(names)) == len(names):
        return names
    return [f"Agent{number}" for number in range(1, len(groups) + 1)]


def _observed(space: Any, name: str, code: str) -> Iterator[Observed]:
    from gymnasium import spaces

    match space:
        case spaces.Dict() | spaces.Tuple():
            for key, part in _parts(space):
                yield from _observed(part, _joined(name, key), f"{code}[{as_code(key)}]")
        case spaces.Discrete():
            (limits,) = _ranges(space)
            details = ["type integer", f'description "From {limits.low} to {limits.high}"']
            yield Observed(name, details, f"int({code})")
        case spaces.Text():
            yield Observed(name, ["type string"], code)
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary():
            details = ["type vector", f"length {len(_ranges(space))}"]
            if len(space.shape) > 1:
                details.append(f'description "An array of shape {space.shape}, row by row"')
            yield Observed(name, details, f"np.ravel({code}).astype(float).tolist()")
        case _:
            raise _unmapped(space)


def _actions(space: Any, prefix: str) -> Actions:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete) and space.n <= _MOST_ENSEMBLES:
        numbers = range(space.start, space.start + space.n)
        names = {f"{prefix}Action{one}".replace("-", "Minus"): str(one) for one in numbers}
        return Actions(names, [])
    parameters: list[Chosen] = []
    code = _choose(space, f"{prefix.lower()}_action".lstrip("_"), parameters)
    return Actions({f"{prefix}Act": code}, parameters)


def _choose(space: Any, name: str, parameters: list[Chosen]) -> str:
    """Add the parameters for this space, and return the code that makes its action of them."""
    from gymnasium import spaces

    def parameter(name: str, kind: str, ranges: list[Range]) -> str:
        neutral = [min(max(0, one.low), one.high) for one in ranges]
        details = [f"type {kind}", f"range {ranges[0]}"]
        if kind == "vector" and len(set(ranges)) > 1:
            details[1] = f"range {', '.join(map(str, ranges))}"
        elif kind == "vector":
            details.append(f"length {len(ranges)}")
        value = neutral if kind == "vector" else neutral[0]
        parameters.append(Chosen(name, details, value))
        return f'parameters["{name}"]'

    match space:
        case spaces.Dict() | spaces.Tuple():
            codes = {
                key: _choose(part, _joined(name, key), parameters) for key, part in _parts(space)
            }
            if isinstance(space, spaces.Tuple):
                return f"({', '.join(codes.values())},)"
            return "{" + ", ".join(f"{as_code(key)}: {code}" for key, code in codes.items()) + "}"
        case spaces.Discrete():
            return parameter(name, "integer", _ranges(space))
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary():
            ranges = _ranges(space)
            if np.issubdtype(space.dtype, np.floating):
                kind = "vector" if len(ranges) > 1 else "number"
                entries = parameter(name, kind, ranges)
            else:
                each = [
                    parameter(f"{name}_{at}", "integer", [one]) for at, one in enumerate(ranges)
                ]
                entries = f"[{', '.join(each)}]"
            return f'np.array({entries}, "{space.dtype}").reshape({space.shape})'
    raise _unmapped(space)


def _ranges(space: Any) -> list[Range]:
    """One for each number in a value of the space."""
    from gymnasium import spaces

    size = int(np.prod(space.shape))
    if not 0 < size <= _MOST_ENTRIES:
        problem = f"A space of shape {space.shape} has {size:,} numbers"
        raise FclError(f"{problem}, and `init` maps 1 to {_MOST_ENTRIES:,}.")
    match space:
        case spaces.Discrete():
            low, high = space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(size, int), np.ones(size, int)
        case _:
            low, high = space.low, space.high
    ends = zip(np.ravel(low), np.ravel(high), strict=True)
    return [Range(_number(first), _number(last)) for first, last in ends]


def _number(value: Any) -> float:
    """By way of its text, a float32 of 0.4 stays 0.4."""
    return float(str(value)) if isinstance(value, np.floating) else int(value)


def _parts(space: Any) -> list[tuple[Any, Any]]:
    parts = space.spaces
    return list(parts.items() if isinstance(parts, dict) else enumerate(parts))


def _joined(name: str, key: object) -> str:
    return f"{name}_{re.sub('[^A-Za-z0-9]+', '_', str(key))}"


def as_code(value: object) -> str:
    """As Python, with the double quotes that formatters prefer."""
    text = repr(value)
    return text if '"' in text else text.replace("'", '"')


def _unmapped(space: Any) -> FclError:
    return FclError(f"A `{type(space).__name__}` space has no counterpart in ADSL.")
