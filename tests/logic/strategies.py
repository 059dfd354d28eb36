"""Fixed cases, and strategies for formulas (the tuples of `naive`) and for traces."""

import json
import math
from itertools import combinations, product
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

from pytest_fcl import Monitor, Trace, check
from tests.logic.naive import FUTURE_WORDS, PAST_WORDS

# Model-labelled.
CASES = list(map(json.loads, Path(__file__).with_name("semantics.jsonl").read_bytes().splitlines()))
SEEDED = settings(derandomize=True, deadline=None, database=None)

WORDS = sorted(FUTURE_WORDS | PAST_WORDS)
ORDERINGS = ["==", "!=", "<", "<=", ">", ">="]


def holds(formula, steps):
    """The verdict of both evaluators."""
    monitor = Monitor(formula)
    for step in steps:
        monitor.step(step)
    verdict = check(formula, Trace.from_steps(steps)).holds
    assert monitor.finish().holds == verdict
    return verdict


def text(f):
    """FCL's spelling, with every part in parentheses."""
    match f:
        case ("const", str() as value):
            return f'"{value}"'
        case ("const", value):
            return str(value).lower()
        case ("signal" | "var" | "type" | "ensemble", name) | (name,):
            return name
        case ("duration", milliseconds):
            return f"{milliseconds}ms"
        case ("bounded", [low, high, unit], (word, *left, right)):
            bounds = f"[{low}{unit}, {'INF' if high == math.inf else f'{high}{unit}'}]"
            return f"({''.join(map(text, left))} {word}{bounds}({text(right)}))"
        case ("prev" | "distance" as word, a, b):
            return f"{word}({text(a)}, {text(b)})"
        case ("entry", vector, index):
            return f"{text(vector)}[{text(index)}]"
        case ("attribute", x, name):
            return f"{text(x)}.{name}"
        case ("instance", name, x):
            return f"{name}[{text(x)}]"
        case ("size", domain):
            return f"|{text(domain)}|"
        case ("within", n, t, body, past):
            return f"(within({text(n)}, {'-' * past}{text(t)}) {text(body)})"
        case ("forall" | "exists" as word, x, domain, body):
            return f"({word} {x} in {text(domain)}: {text(body)})"
        case ("filter", x, domain, body):
            return f"{{{x} in {text(domain)} | {text(body)}}}"
        case (word, x, domain, body):
            return f"{word}({x} in {text(domain)}: {text(body)})"
        case ("min2" | "max2" as word, a, b):
            return f"{word[:3]}({text(a)}, {text(b)})"
        case (word, a, b):
            return f"({text(a)} {'-' if word == 'minus' else word} {text(b)})"
        case (word, body):
            return f"({word}({text(body)}))"


class Writer:
    """Writes well-typed formulas. `scope` lists the variables that are bound.

    A failing formula shrinks towards the first of the choices, and towards `chance` being true.
    """

    def __init__(self, draw):
        self._draw = draw

    def pick(self, choices):
        return choices[self._draw(st.integers(0, len(choices) - 1))]

    def chance(self, p):
        return self.pick(range(20)) < 20 * p

    def variable(self, scope):
        return ("var", self.pick([*scope, scope[-1]]))

    def binder(self, word, body, depth, scope):
        x = f"v{len(scope)}"
        return (word, x, self.set(depth - 1, scope), body(depth - 1, (*scope, x)))

    def truth(self, depth, scope):
        if depth <= 0 or self.chance(0.05):
            return self.atom(scope)
        return self._draw(_compounds(depth, scope, type(self)))

    def compound(self, depth, scope):
        def inner():
            return self.truth(depth - 1, scope)

        match self.pick("nccwwwooqqqursi"):
            case "n":
                return ("not", inner())
            case "c":
                return (self.pick(["and", "or", "implies"]), inner(), inner())
            case "i":
                return ("implies", self.atom(scope), inner())
            case "w":
                past = self.chance(0.3)
                return ("within", *(self.bound(past, scope) for _ in "nt"), inner(), past)
            case "o":
                return (self.pick(WORDS), inner())
            case "u":
                return (self.pick(["until", "since"]), inner(), inner())
            case "q" if len(scope) < 3:
                return self.binder(self.pick(["forall", "exists"]), self.truth, depth, scope)
            case "s" if self.chance(0.5):
                return ("subset", self.set(depth - 1, scope), self.set(depth - 1, scope))
            case "s":
                return ("prev", inner())
        return (self.pick(ORDERINGS), self.number(depth - 1, scope), self.number(depth - 1, scope))

    def atom(self, scope):
        if not scope or self.chance(0.25):
            if self.chance(0.7):
                return ("signal", self.pick("pq"))
            return (self.pick(ORDERINGS), self.number(0, scope), self.number(0, scope))
        x = self.variable(scope)
        return self.pick(
            [
                ("in", x, ("ensemble", "Red")),
                ("in", x, self.set(0, scope)),
                ("removed", x),
                ("==", ("attribute", x, "role"), ("const", "a")),
                (self.pick(ORDERINGS), ("attribute", x, "hp"), self.number(0, scope)),
                (self.pick(["==", "!="]), x, self.variable(scope)),
            ]
        )

    def bound(self, past, scope):
        own, fixed = ("BEG",) if past else ("MAX",), ("const", self.pick([0, 1, 1, 1, 2, 2, 3]))
        if self.chance(0.8):
            return self.pick([fixed, fixed, fixed, own, ("INF",)])
        ratio = ("/", ("signal", "x"), self.number(0, scope))
        share = ("*", ("const", self.pick([0.5, 0.8])), own)
        return self.pick([share, share, ratio, ("-", own, fixed), self.number(0, scope)])

    def number(self, depth, scope):
        if depth <= 0 or self.chance(0.3):
            leaves = [
                ("const", self.pick([0, 1, 2])),
                ("signal", "x"),
                ("size", self.set(0, scope)),
            ]
            leaves += [(self.pick(["MAX", "BEG", "STEP"]),)]
            return self.pick(leaves + [("attribute", self.variable(scope), "hp") for _ in scope])
        match self.pick("bbfpsaa"):
            case "b":
                word = self.pick(["+", "-", "*", "/", "min2", "max2"])
                return (word, self.number(depth - 1, scope), self.number(depth - 1, scope))
            case "f":
                return (self.pick(["abs", "floor", "ceil"]), self.number(depth - 1, scope))
            case "p":
                return ("prev", self.number(depth - 1, scope))
            case "a" if len(scope) < 3:
                return self.binder(
                    self.pick(["sum", "min", "max", "mean"]), self.number, depth, scope
                )
        return ("size", self.set(depth, scope))

    def set(self, depth, scope):
        if depth <= 0 or len(scope) > 2 or self.chance(0.5):
            leaves = [("type", "Units")] * 3 + [("ensemble", "Red"), ("ensemble", "Blue")]
            return self.pick(leaves + [("instance", "Near", self.variable(scope)) for _ in scope])
        match self.pick("fffoa"):
            case "f":
                return self.binder("filter", self.truth, depth, scope)
            case "a":
                return self.binder(self.pick(["argmin", "argmax"]), self.number, depth, scope)
        word = self.pick(["union", "intersect", "minus"])
        return (word, self.set(depth - 1, scope), self.set(depth - 1, scope))


class TimeWriter(Writer):
    """Also writes intervals, durations and vectors."""

    def interval(self):
        low = self.pick([0, 0, 1, 2, 3])
        high = low + self.pick([0, 1, 2, 4, math.inf])
        return [low, high, ""] if self.chance(0.5) else [100 * low, 100 * high, "ms"]

    def duration(self):
        return ("duration", self.pick([0, 100, 300]))

    def compound(self, depth, scope):
        def inner():
            return self.truth(depth - 1, scope)

        match self.pick("---------oooouuwwccit"):
            case "o":
                word = self.pick(["eventually", "always", "never", "once", "historically"])
                return ("bounded", self.interval(), (word, inner()))
            case "u":
                word = self.pick(["until", "since"])
                return ("bounded", self.interval(), (word, inner(), inner()))
            case "w":
                past = self.chance(0.4)
                return ("within", self.bound(past, scope), self.duration(), inner(), past)
            case "c":
                count = ("bounded", self.interval(), ("count", inner()))
                return (self.pick(ORDERINGS), count, self.number(depth - 1, scope))
            case "i":
                return ("iff", inner(), inner())
            case "t":
                return (self.pick(ORDERINGS), ("TIME",), self.duration())
        return super().compound(depth, scope)

    def vector(self, scope):
        owned = [("attribute", self.variable(scope), "at") for _ in scope]
        return self.pick([("signal", "at"), ("prev", ("signal", "at")), *owned])

    def number(self, depth, scope):
        match self.pick("------------ppend"):
            case "p" if depth > 0:
                return ("prev", self.number(depth - 1, scope), ("const", self.pick([2, 3, 0])))
            case "e":
                return ("entry", self.vector(scope), ("const", self.pick([0, 1])))
            case "n":
                return ("norm", self.vector(scope))
            case "d":
                return ("distance", self.vector(scope), self.vector(scope))
        return super().number(depth, scope)


@st.composite
def _compounds(draw, depth, scope, writer):
    """A strategy of its own, so that Hypothesis can put a part in the place of the whole."""
    return writer(draw).compound(depth, scope)


def _subsets(items):
    return [[*some] for size in range(len(items) + 1) for some in combinations(items, size)]


# A step is four bytes: one picks its signals and time, and one each unit. Simple choices are first.
_PICKS = st.binary(min_size=4, max_size=4)
_GAPS = [1, 0, 1, 2, 4]
_SIGNALS = list(product([False, True], [False, True], range(3)))
_PLACES = list(product(_subsets(["Red", "Blue"]), _subsets("abc")))
_UNITS = [None] * 64 + list(product(_PLACES, range(3), "ab"))


def _step(picks):
    """Every name appears in every step."""
    members, ensembles = [], {"Red": [], "Blue": [], "Near": {}}
    for id, pick in zip("abc", picks[1:], strict=True):
        if _UNITS[pick]:
            (colours, neighbours), hp, role = _UNITS[pick]
            members.append({"id": id, "hp": hp, "role": role, "at": [hp, len(neighbours)]})
            for colour in colours:
                ensembles[colour].append(id)
            for neighbour in neighbours:
                ensembles["Near"].setdefault(neighbour, []).append(id)
    values = dict(zip("pqx", _SIGNALS[picks[0] % len(_SIGNALS)], strict=True))
    values["at"] = [values["x"], len(members)]
    return {"components": {"Units": members}, "values": values, "ensembles": ensembles}


def as_final(step):
    return {**{key: part for key, part in step.items() if key != "ensembles"}, "final": True}


@st.composite
def _traces(draw):
    """Floats add tenths of a second inexactly, and some steps share their time."""
    run, tenths = [], 1
    for picks in draw(st.lists(_PICKS, min_size=draw(st.integers(1, 5)), max_size=8)):
        tenths += _GAPS[picks[0] // len(_SIGNALS) % len(_GAPS)]
        run.append({**_step(picks), "time": tenths / 10})
    if len(run) > 1 and draw(st.booleans()):
        run[-1] = as_final(run[-1])
    return run


def continued(run, later):
    """The later steps, with their times moved to follow the run's."""
    start = run[-1]["time"] - 0.1
    return run + [{**step, "time": round(start + step["time"], 1)} for step in later]


def schema_of(runs):
    steps = [{**step, "time": 0} for run in runs for step in run if "final" not in step]
    return Trace.from_steps(steps).schema


randoms = st.randoms(use_true_random=True)
formulas = st.tuples(st.sampled_from([1, 2, 3, 3, 4, 4]), st.sampled_from([Writer, TimeWriter]))
formulas = formulas.flatmap(lambda chosen: _compounds(chosen[0], (), chosen[1]))
traces = _traces()


def damaged(original, random):
    """The text with a few characters dropped, doubled or replaced."""
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(original) + 1)
        end = start + random.randint(0, 6)
        junk = [*"{}[]()|,:.\"'-=\n\0é1", "", "null", "true", "[]", "{}", "1e999", " in "]
        original = (
            original[:start] + random.choice([*junk, original[start:end] * 2]) + original[end:]
        )
    return original
