"""`Monitor`, beside sentil and Reelay. sentil computes a margin; only its sign is compared."""

import json
import random
import re
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import reelay
import sentil

from benchmarks.measure import ROOT, Row, command, race
from benchmarks.timescales import PATTERNS, steps_of
from pytest_fcl import Monitor

STEPS = 1_000_000
SERVED = "forall r in Requests: r.urgent and r not in Served implies within(1, 3) r in Served"

Rows = list[dict[str, Any]]


def responses(window: int, triggers: float, silences: int) -> Rows:
    """Responses just dense enough, but for some stretches without any."""
    rng = random.Random(window)
    rows = [
        {"p": rng.random() < triggers, "q": step % window == 0 or rng.random() < 1 / window}
        for step in range(STEPS)
    ]
    for start in rng.sample(range(STEPS - 3 * window), silences):
        rows[start]["p"] = True
        for row in rows[start : start + window + 1]:
            row["q"] = False
    return rows


def require_agreement(formula: str, spelt: str, rows: Rows, has_times: bool = False) -> None:
    """Both must blame the same steps, by each way of stepping that is then timed."""
    monitor, peer = Monitor(formula), sentil.OnlineMonitor(spelt)
    steps = _timed(rows) if has_times else ({"values": row} for row in rows)
    blamed = [one.steps[0] for step in steps for one in monitor.step(step)]
    if not has_times:
        twin = Monitor(formula)
        assert blamed == [one.steps[0] for row in rows for one in twin.step_values(row)]
    margins = [peer.update(index, row) for index, row in enumerate(_as_floats(rows))]
    verdicts = [one.satisfied for one in margins if one.resolved]
    assert blamed, "the comparison must see violations"
    triggers = [step for step, holds in enumerate(verdicts, 1) if not holds]
    # We name the first step of a window, which opens a fixed number of steps after its trigger.
    assert len({first - trigger for first, trigger in zip(blamed, triggers, strict=True)}) == 1


def _as_floats(rows: Rows) -> Rows:
    return [{name: float(value) for name, value in row.items()} for row in rows]


def _timed(rows: Rows) -> Rows:
    return [{"time": float(index), "values": row} for index, row in enumerate(rows)]


# Each loop counts its steps, because sentil needs that.
def feed_values(formula: str, rows: Rows) -> None:
    monitor = Monitor(formula)
    for _, row in enumerate(rows):
        monitor.step_values(row)


def feed_steps(formula: str, steps: Rows) -> None:
    monitor = Monitor(formula)
    for _, step in enumerate(steps):
        monitor.step(step)


def feed_dicts(spelt: str, rows: Rows) -> None:
    monitor = sentil.OnlineMonitor(spelt)
    for index, row in enumerate(rows):
        monitor.update(index, row)


def feed_lists(spelt: str, lists: list[list[float]]) -> None:
    monitor = sentil.OnlineMonitor(spelt)
    for index, numbers in enumerate(lists):
        monitor.update_packed(index, numbers)


def race_sentil(formula: str, spelt: str, rows: Rows, note: str = "") -> tuple[Row, float]:
    """For `step_values`, which takes a flat dict as sentil does. Also gives the ratio of `step`."""
    names = sorted(rows[0], key=sentil.OnlineMonitor(spelt).symbol_index)
    floats = _as_floats(rows)
    values, steps, dicts, lists = race(
        partial(feed_values, formula, rows),
        partial(feed_steps, formula, [{"values": row} for row in rows]),
        partial(feed_dicts, spelt, floats),
        partial(feed_lists, spelt, [[row[name] for name in names] for row in floats]),
    )
    measured = f"{values / len(rows) * 1e9:.0f} ns a step; {lists / values:.2f}× sentil's lists"
    work = f"`step_values`, `{formula}`{note}"
    return Row(work, measured, dicts / values, "× sentil", at_least=1.5), dicts / steps


def simple_windows(noise: Rows, spoilt: Rows) -> Iterator[tuple[Row, float]]:
    for window, triggers in ((10, 0.1), (1000, 0.5)):
        formula = f"p implies within(1, {window}) q"
        spelt = f"(p>0.5) implies (eventually[1,{window}](q>0.5))"
        require_agreement(formula, spelt, responses(window, triggers, silences=20))
        rows = responses(window, triggers, silences=0)
        yield race_sentil(formula, spelt, rows, f", p in {triggers:.0%} of steps")
    for conclusion in ("eventually[5, 40] (y > 0.3)", "always[0, 20] (y > -0.5)"):
        formula = f"(x > 0.7) implies ({conclusion})"
        require_agreement(formula, formula, spoilt)
        yield race_sentil(formula, formula, noise)


def beside_sentil() -> Iterator[Row]:
    rng = random.Random(0)
    noise = [{"x": rng.random(), "y": rng.random()} for _ in range(STEPS // 4)]
    spoilt = [{"x": 1.0, "y": -1.0}] * 100 + noise[:1000]
    table, ratios = zip(*simple_windows(noise, spoilt), strict=True)
    yield from table
    measured = ", ".join(f"{ratio:.2f}×" for ratio in ratios)
    yield Row("`step`, those four: the worst", measured, min(ratios), "× sentil", at_least=1.5)

    rows = noise[: STEPS // 20]
    for conclusion in ("eventually[5s, 40s] (y > 0.3)", "eventually[0, 50] (always[0, 3] (y > 0))"):
        formula = f"(x > 0.7) implies ({conclusion})"
        spelt = re.sub(r"(?<=\d)s\b", "", formula)
        require_agreement(formula, spelt, spoilt, has_times=True)
        feeds = partial(feed_steps, formula, _timed(rows)), partial(feed_dicts, spelt, rows)
        own, other = race(*feeds, repeats=3)
        measured = f"{own / len(rows) * 1e6:.1f} µs a step"
        yield Row(f"`step` with times, `{formula}`", measured, other / own, "× sentil")


def for_reelay(formula: str) -> str:
    """It wants signals in braces, and an operator in parentheses where it is an operand."""
    text = re.sub(r"not [pqrs]\b", r"(\g<0>)", formula)
    text = re.sub(r"\b[pqrs]\b", r"{\g<0>}", text)
    return text.replace(", ", ":").replace("INF", "")


def beside_reelay(name: str, bound: int) -> tuple[float, float]:
    """The seconds that a step of a past pattern takes: ours and Reelay's."""
    pattern = PATTERNS[name]
    formula = pattern.formulas(bound)[0]
    spelt = for_reelay(formula)
    steps = steps_of(pattern.keeping(bound, STEPS // 10))
    samples = [step["values"] for step in steps]

    broken = steps[:5000] + steps_of(pattern.breaking(bound))
    monitor, peer = Monitor(formula), reelay.discrete_timed_monitor(spelt, condense=False)
    failing = [bool(monitor.step(step)) for step in broken]
    assert any(failing), "the comparison must see violations"
    assert failing == [not peer.update(step["values"])["value"] for step in broken]

    def feed_ours() -> None:
        monitor = Monitor(formula)
        for step in steps:
            monitor.step(step)

    def feed_theirs() -> None:
        monitor = reelay.discrete_timed_monitor(spelt, condense=True)  # its faster way
        for sample in samples:
            monitor.update(sample)

    own, other = race(feed_ours, feed_theirs, repeats=3)
    return own / len(steps), other / len(steps)


def past_patterns() -> Iterator[Row]:
    times = {(name, b): beside_reelay(name, b) for name in PATTERNS for b in (10, 1000)}
    ranked = sorted(times, key=lambda key: times[key][1] / times[key][0])
    for rank, key in (("worst", ranked[0]), ("median", ranked[len(ranked) // 2])):
        own, other = times[key]
        work = f"`Monitor`, Timescales' ten past patterns: the {rank}"
        measured = f"{key[0]}: {own * 1e9:.0f} ns a step; Reelay {other * 1e9:.0f}"
        yield Row(work, measured, other / own, "× Reelay", at_least=2)


def traffic(first: int, last: int) -> Iterator[dict[str, Any]]:
    """In each step one request arrives and one leaves."""
    for now in range(first, last):
        requests = [{"id": id, "urgent": id % 2 == 0} for id in range(now, now + 4)]
        yield {"components": {"Requests": requests}, "ensembles": {"Served": [now, now + 1]}}


def memory() -> Row:
    monitor, peaks = Monitor(SERVED), []
    monitor.step(next(traffic(0, 1)))
    tracemalloc.start()
    for first, last in ((1, STEPS // 100), (STEPS // 100, STEPS)):
        tracemalloc.reset_peak()
        assert not any(map(monitor.step, traffic(first, last)))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    return Row(
        "`Monitor`, peak memory over 1M steps with a birth and a death in each",
        f"{peaks[1] / 1e3:.0f} kB",
        peaks[1] / peaks[0],
        "× the first 10,000 steps",
        at_most=1.5,
    )


def whole_spec(spec: str, am: str) -> Row:
    """The time for a step of saved runs, without making the monitor."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"--am={ROOT / am}", f"--spec={spec}", "--fcl-runs=10", "--fcl-save-traces=."
        command(Path(folder), "pytest", *options, repeats=1)
        texts = [path.read_text("utf-8") for path in Path(folder).glob("*.jsonl")]
    runs = [list(map(json.loads, text.splitlines())) for text in texts]
    monitors = [Monitor.from_spec(spec) for _ in runs]
    for monitor, (schema, *_) in zip(monitors, runs, strict=True):
        monitor.step(schema)

    def feed() -> None:
        for monitor, (_, *steps) in zip(monitors, runs, strict=True):
            for step in steps:
                monitor.step(step)
            assert monitor.finish().holds

    each = race(feed, repeats=1)[0] / sum(len(run) - 1 for run in runs)
    return Row(f"`Monitor`, all of {spec}", f"{each * 1e6:.0f} µs a step", 1e-3 / each, "k steps/s")


def rows() -> Iterator[Row]:
    yield from beside_sentil()
    yield from past_patterns()
    yield memory()
    yield whole_spec("dragon.fcdsl", "examples/dragon/valid.py")
    yield whole_spec("farm.fcdsl", "examples/farm/valid.py")
