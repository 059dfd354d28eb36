"""FCL read literally, one step and one component at a time. It shares no code with the product.

A formula is a tuple: the operator, then its operands. A component is its id and its first step.
An operator with an interval is `("bounded", [low, high, unit], (operator, ...))`, where the unit is
"ms" or, for steps, empty.
"""

import math
import operator
from fractions import Fraction

FUTURE_WORDS = {"always", "never", "eventually", "next"}
PAST_WORDS = {"historically", "once", "previously"}
BINDERS = {"forall", "exists", "filter", "sum", "min", "max", "mean", "argmax", "argmin"}
EVERYWHERE = [0, math.inf, ""]


def divide(a, b):
    if b == 0:
        return math.nan if a == 0 or math.isnan(a) else a * math.copysign(math.inf, b)
    return a / b


def whole(rounding):
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def spreading_nan(choose):
    return lambda *xs: math.nan if any(map(math.isnan, xs)) else choose(xs)


ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "abs": abs,
    "floor": whole(math.floor),
    "ceil": whole(math.ceil),
    "min2": spreading_nan(min),
    "max2": spreading_nan(max),
}
OF_VECTORS = {
    "norm": lambda v: math.sqrt(sum(x * x for x in v)),
    "distance": lambda v, w: math.sqrt(sum((x - y) ** 2 for x, y in zip(v, w, strict=True))),
    "entry": operator.getitem,
}
RELATIONS = {
    "iff": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "union": operator.or_,
    "intersect": operator.and_,
    "minus": operator.sub,
    "subset": operator.le,
}


def parts(f):
    return [part for part in f[1:] if isinstance(part, tuple)]


def names_ensemble(f):
    return f[0] in ("ensemble", "instance") or any(map(names_ensemble, parts(f)))


def named(f, scope, own=()):
    """The variables of `scope` that f names. `own` are the counts that belong to a window."""
    match f:
        case ("var", name):
            return {name} & scope
        case ("MAX" | "BEG" as count,):
            return set() if count in own else set(scope)
        case ("within", n, t, body, past):
            own = ("BEG",) if past else ("MAX",)
            return named(n, scope, own) | named(t, scope, own) | named(body, scope)
    if f[0] in FUTURE_WORDS | PAST_WORDS | {"until", "since", "count"}:
        own = ()
    return set().union(*(named(part, scope, own) for part in parts(f)))


def looks_ahead(f):
    if f[0] in ("not", "and", "or", "implies", "iff", "bounded"):
        return all(map(looks_ahead, parts(f)))
    if f[0] in ("forall", "exists"):
        return not names_ensemble(f[2]) and looks_ahead(f[3])
    return f[0] in FUTURE_WORDS or f[0] == "until" or (f[0] == "within" and not f[4])


class Naive:
    def __init__(self, steps):
        self.steps = dict(enumerate(steps, 1))
        self.k = sum(not step.get("final") for step in steps)
        self.alive = {0: {}}
        for i, step in self.steps.items():
            ids = [one["id"] for some in step["components"].values() for one in some]
            self.alive[i] = {id: self.alive[i - 1].get(id, (id, i)) for id in ids}

    def holds(self, f):
        if f[0] == "and":
            return self.holds(f[1]) and self.holds(f[2])
        if looks_ahead(f):
            return self.ahead(f, 1, {})
        last = self.k if names_ensemble(f) else len(self.steps)
        return all(self.value(f, i, {}) for i in range(1, last + 1))

    def ahead(self, f, i, env):
        match f:
            case ("not", body):
                return not self.ahead(body, i, env)
            case ("and" | "or" | "implies" | "iff", a, b):
                sides = [("const", self.ahead(side, i, env)) for side in (a, b)]
                return self.value((f[0], *sides), i, env)
            case ("forall" | "exists", x, domain, body):
                verdicts, before = [], set()
                for j in self.reach(named(f, set(env)), env, i, past=False, final=False):
                    now = self.value(domain, j, env)
                    verdicts += [self.ahead(body, j, {**env, x: c}) for c in now - before]
                    before = now
                return all(verdicts) if f[0] == "forall" else any(verdicts)
            case ("within", *_):
                return self.within(f, i, env, inclusive=True)
        return self.value(f, i, env)

    def reach(self, variables, env, i, past, final):
        """Step i and those beyond it, nearest first, in which all these components exist."""
        steps = range(i, 0, -1) if past else range(i, (len(self.steps) if final else self.k) + 1)
        return [j for j in steps if all(env[x] in self.alive[j].values() for x in variables)]

    def milliseconds(self, i, j):
        """Between two steps, from the digits of their times."""
        first, second = (Fraction(str(self.steps[one]["time"])) for one in (i, j))
        return abs(second - first) * 1000

    def is_between(self, bounds, i, j):
        low, high, unit = bounds
        return low <= (self.milliseconds(i, j) if unit else abs(j - i)) <= high

    def window(self, body, i, env, past):
        return self.reach(named(body, set(env)), env, i, past, not names_ensemble(body))

    def within(self, f, i, env, inclusive=False):
        _, n, t, body, past = f
        steps = self.window(body, i, env, past)[0 if inclusive else 1 :]
        own = {"INF": len(steps), "BEG" if past else "MAX": len(steps)}
        if t[0] == "duration":
            steps = [j for j in steps if self.milliseconds(i, j) <= t[1]]
            t = ("const", math.inf)
        n, t = self.value(n, i, env, own), self.value(t, i, env, own)
        if math.isnan(n) or math.isnan(t):
            return False
        steps = [j for place, j in enumerate(steps, 1) if place <= t + 1e-9]
        return sum(self.value(body, j, env) for j in steps) >= n - 1e-9

    def word(self, word, body, i, env, bounds):
        steps = self.window(body, i, env, word not in FUTURE_WORDS)
        if word in ("next", "previously"):
            return len(steps) > 1 and self.value(body, steps[1], env)
        truths = [self.value(body, j, env) for j in steps if self.is_between(bounds, i, j)]
        if word == "count":
            return sum(truths)
        if word in ("always", "historically"):
            return all(truths)
        return any(truths) != (word == "never")

    def until(self, f, i, env, bounds):
        word, a, b = f
        past, final = word == "since", not names_ensemble(b)
        for j in self.reach(named(f, set(env)), env, i, past, final):
            if self.is_between(bounds, i, j) and self.value(b, j, env):
                return True
            if (j > self.k and not past) or not self.value(a, j, env):
                break
        return False

    def over_set(self, f, i, env, own):
        word, x, domain, body = f
        found = {
            c: self.value(body, i, {**env, x: c}, own) for c in self.value(domain, i, env, own)
        }
        values = list(found.values())
        if word in ("forall", "exists"):
            return all(values) if word == "forall" else any(values)
        if word == "filter":
            return {c for c in found if found[c]}
        if word in ("sum", "mean"):
            return sum(values, 0.0) if word == "sum" else divide(sum(values, 0.0), len(values))
        low = word.endswith("min")
        best = spreading_nan(min if low else max)(math.inf if low else -math.inf, *values)
        return {c for c in found if found[c] == best} if word.startswith("arg") else best

    def value(self, f, i, env, own=None, bounds=EVERYWHERE):
        step, own = self.steps[i], own or {}

        def of(part):
            return self.value(part, i, env, own)

        def components(ids):
            return {self.alive[i][id] for id in ids}

        match f:
            case ("const", value):
                return value
            case ("signal", name):
                return step["values"][name]
            case ("var", x):
                return env[x]
            case ("attribute", x, name):
                everyone = [one for some in step["components"].values() for one in some]
                return next(one[name] for one in everyone if one["id"] == of(x)[0])
            case ("STEP",):
                return i
            case ("TIME",):
                return float(self.milliseconds(1, i) / 1000)
            case ("duration", milliseconds):
                return milliseconds / 1000
            case (count,) if count in own:
                return own[count]
            case ("MAX" | "BEG" as count,):
                return max(0, len(self.reach(env, env, i, count == "BEG", final=False)) - 1)
            case ("type", name):
                return components(one["id"] for one in step["components"][name])
            case ("ensemble", name):
                return components(step["ensembles"][name])
            case ("instance", name, x):
                return components(step["ensembles"][name].get(of(x)[0], []))
            case ("size", domain):
                return len(of(domain))
            case ("in", x, domain):
                return of(x) in of(domain)
            case ("removed", x):
                return i + 1 in self.steps and of(x) not in self.alive[i + 1].values()
            case ("prev", body, *distance):
                steps = self.reach(named(body, set(env)), env, i, past=True, final=True)
                k = of(distance[0]) if distance else 1
                return self.value(body, steps[: k + 1][-1], env)
            case ("not", body):
                return not of(body)
            case ("and", a, b):
                return of(a) and of(b)
            case ("or", a, b):
                return of(a) or of(b)
            case ("implies", a, b):
                return not of(a) or of(b)
            case ("within", *_):
                return self.within(f, i, env)
            case ("until" | "since", a, b):
                return self.until(f, i, env, bounds)
            case (word, body) if word in FUTURE_WORDS | PAST_WORDS | {"count"}:
                return self.word(word, body, i, env, bounds)
            case ("bounded", interval, inner):
                return self.value(inner, i, env, bounds=interval)
        if f[0] in OF_VECTORS:
            return OF_VECTORS[f[0]](*map(of, f[1:]))
        if f[0] in BINDERS:
            return self.over_set(f, i, env, own)
        if f[0] in ARITHMETIC:
            return ARITHMETIC[f[0]](*(float(of(part)) for part in f[1:]))
        return RELATIONS[f[0]](of(f[1]), of(f[2]))
