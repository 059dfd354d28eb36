import enum
import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings

from pytest_fcl import Monitor, SpecError, Trace, TraceError, check, limits
from pytest_fcl.logic.trace import ids, text
from pytest_fcl.logic.trace.cells import as_objects
from pytest_fcl.logic.trace.jsonl import write_trace
from tests.logic.strategies import SEEDED, damaged, holds, randoms, traces

STEP = {
    "components": {"Drones": [{"id": "dé", "at": {"x": 1.5}}], "Fields": [{"id": 7}]},
    "ensembles": {"Idle": [], "Protecting": {"7": ["dé"]}},
    "values": {"p": True},
}
HOLDS = "p and forall f in Fields: exists d in Protecting[f]: d.at.x == 1.5"
LINE = json.dumps(STEP, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [f"{LINE}\n{LINE}\n", f"\ufeff{LINE}\r\n{LINE}", f"\n{LINE}  \n \n\t{LINE}\n\n"],
    ids=["clean", "windows", "untidy"],
)
def test_files_as_people_save_them(tmp_path, content):
    path = tmp_path / "běh 1.jsonl"
    path.write_bytes(content.encode())
    trace = Trace.read(path)
    assert trace.lengths.tolist() == [2]
    assert check(HOLDS, trace).holds


@pytest.mark.parametrize("values", [[3, 1, 2], ["10:00", "9:00", "noon"], [None, 1e18, 2]])
def test_a_signal_called_time_is_like_any_other(values):
    steps = [{"values": {"time": value}} for value in values]
    for trace in Trace.from_steps(steps), Trace.from_columns({"time": values}):
        assert check(f"STEP == 3 iff time == {json.dumps(values[2])}", trace).holds


def test_a_saved_trace_keeps_its_schema_and_values(tmp_path):
    steps = [STEP, {"final": True, "values": {"p": False, "x": float("inf")}}]
    original = Trace.from_steps(steps)
    write_trace(tmp_path / "run.jsonl", steps, original.schema)
    saved = Trace.read(tmp_path / "run.jsonl")
    assert saved.schema == original.schema
    assert (saved.lengths.tolist(), saved.length) == ([1], 2)
    assert check(f"STEP == 1 implies ({HOLDS})", saved).holds
    assert check("next (not p and x > 1e308)", saved).holds


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"values": {"p": tru}}', ":3:18: Expecting value"),
        ("[]", ":3: A step must be an object"),
        ('{"value": {}}', ":3: Unknown key `value`. Did you mean `values`?"),
        ('{"values": []}', ":3: `values` must be an object"),
        ('{"final": "yes"}', ":3: `final` must be true or false"),
        ('{"final": true}', ":4: A step follows the final state"),
        ('{"components": {"Drones": "d1"}}', ":3: `Drones` must be a list"),
        ('{"components": {"Drones": [{"x": 1}]}}', ":3: Each of `Drones` must be an object whose"),
        ('{"components": {"Drones": [{"id": null}]}}', ":3: Each of `Drones` must be an object"),
        (
            '{"components": {"A": [{"id": 1}], "B": [{"id": 1}]}}',
            ":3: Two components have the id 1",
        ),
        ('{"ensembles": {"Idle": ["d9"]}}', ':3: `Idle` lists "d9", but the step has no such'),
        ('{"ensembles": {"Idle": "d9"}}', ":3: `Idle` must list ids"),
        ('{"schema": {}}', ":3: The schema must stand alone in the first line"),
        ("[" * 100_000, ":3: "),
    ],
    ids=lambda part: part[:40],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    path = tmp_path / "run.jsonl"
    path.write_text(f"{LINE}\n\n{line}\n{LINE}\n", encoding="utf-8")
    with pytest.raises(TraceError, match=re.escape(f"run.jsonl{message}")):
        Trace.read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no steps"),
        (b'{"final": true}', "no steps"),
        (b"{}\n" + LINE.encode("latin-1"), ":2: This is not UTF-8"),
        (LINE.encode("utf-16"), ":1: This is not UTF-8"),
        (b'{"schema": {"named": {"a": "As"}}}\n{}', ":1: The schema's components lack `As`"),
        (b'{"schema": {}}\n{"ensembles": {"Idle": []}}', ":2: Unknown ensemble `Idle`"),
        (b" " * 2000, ":1: The line is past the limit"),
        (b"\n" * 4000, "is past the limit"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_a_bad_file_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(limits, "TRACE_LINE_BYTES", 1000)
    monkeypatch.setattr(limits, "TRACE_FILE_BYTES", 3000)
    (tmp_path / "run.jsonl").write_bytes(content)
    with pytest.raises(TraceError, match=message):
        Trace.read(tmp_path / "run.jsonl")


@settings(SEEDED, max_examples=200)
@given(steps=traces, random=randoms)
def test_a_damaged_file_gives_a_verdict_or_a_positioned_error(tmp_path_factory, steps, random):
    path, message = tmp_path_factory.getbasetemp() / "damaged.jsonl", None
    content = "\n".join(map(json.dumps, steps[:2]))
    path.write_text(damaged(content, random), encoding="utf-8")
    try:
        list(check("forall u in Red: p or u.hp > x or u in Near[u]", Trace.read(path)).violations)
    except (TraceError, SpecError) as error:
        message = str(error)
    assert message is None or re.search(r"jsonl:\d+|[Ss]tep \d+|<formula>:1:\d+", message)


def test_values_may_be_enums_numpy_scalars_and_none():
    class Mode(enum.Enum):
        ON = "on"

    steps = [
        {"values": {"mode": Mode.ON, "x": np.int8(1), "p": np.True_, "at": {"x": 1}}},
        {"values": {"mode": np.str_("on"), "x": np.float32(1), "p": True, "at": None}},
    ]
    formula = 'mode == "on" and x == 1 and p and (at != none implies at.x == 1)'
    assert check(formula, Trace.from_steps(steps)).holds


def test_a_trace_is_a_snapshot_of_its_steps():
    step = {"values": {"p": True}}
    trace = Trace.from_steps([step])
    step["values"]["p"] = False
    assert check("p", trace).holds


def test_a_named_component_may_have_another_id():
    step = {"components": {"Depots": [{"id": "d-1", "stock": 2}]}, "names": {"depot": "d-1"}}
    assert check('depot.stock == 2 and depot == "d-1"', Trace.from_steps([step])).holds


def test_columns():
    small = np.array([200, 100], np.uint8)
    assert check("x + x >= 200 and -x < 0", Trace.from_columns({"x": small})).holds
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    assert check("eventually x == none", Trace.from_columns({"x": masked})).holds
    with pytest.raises(TraceError, match="`y` has 1 values, and those before it have 2"):
        Trace.from_columns({"x": small, "y": [1]})
    with pytest.raises(TraceError, match="no steps"):
        Trace.from_columns({"x": []})


def test_steps_are_taken_as_they_were_when_a_generator_gave_them():
    def steps():
        room = {"id": "hall", "at": np.zeros(2)}
        step = {"components": {"Rooms": [room]}, "values": {}}
        for number in (1, 2, 3):
            step["values"]["x"] = room["x"] = room["at"][0] = number
            yield step

    assert check("x == STEP and hall.x == x and hall.at[0] == x", Trace.from_steps(steps())).holds


@pytest.mark.parametrize(
    "gap", [np.nan, np.float32("nan"), np.datetime64("NaT"), np.ma.masked, Decimal("NaN")], ids=repr
)
def test_every_spelling_of_missing_is_none(gap):
    steps = [{"values": {"x": x}} for x in (1.5, gap)]
    assert holds("x == none iff STEP == 2", steps)
    assert check("x == none iff STEP == 2", Trace.from_columns({"x": [1.5, gap]})).holds


def test_columns_are_exact_or_refused():
    large = {"a": np.array([2**64 - 1, 1], np.uint64), "b": [2**53 + 1, 0.5]}
    exact = f"STEP == 1 implies a == {2**64 - 1} and b > {2**53}"
    assert check(exact, Trace.from_columns(large)).holds
    times = np.array([0, 300_000_000], "datetime64[ns]")
    trace = Trace.from_columns({"at": times, "wait": times - times[0]})
    assert check("eventually wait == 0.3", trace).holds
    with pytest.raises(TraceError, match="`at` is a datetime"):
        check("at < 30", trace)


def sets(**listed):
    return {"components": {name: [{"id": one} for one in own] for name, own in listed.items()}}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([sets(Rooms=[1]), sets(rooms=[1])], "Step 2: `rooms` is new here. Did you mean `Rooms`?"),
        ([{"ensembles": {"Heated": []}}, {"ensembles": {"Haeted": []}}], "Did you mean `Heated`?"),
        ([sets(Rooms=[1, "1"])], 'Step 1: The ids 1 and "1" are the same id.'),
        ([sets(Rooms=[1]), sets(Rooms=["1"])], 'Step 2: The ids 1 and "1" are the same id.'),
        ([{"time": 2}, {"time": 1.5}], "Step 2: The time goes back, from 2 s to 1.5 s."),
        ([{"time": 2}, {}], "Step 2: Some steps have a `time` and others have none."),
        ([{}, {"time": 2}], "Step 2: Some steps have a `time` and others have none."),
        ([{"time": 2}, {"time": "2026-03-04"}], "Step 2: The time is a date without a time zone"),
    ],
)
@pytest.mark.parametrize("is_online", [False, True])
def test_steps_that_do_not_go_together_are_refused(steps, message, is_online):
    with pytest.raises(TraceError, match=re.escape(message)):
        list(map(Monitor("true").step, steps)) if is_online else Trace.from_steps(steps)


def test_an_ensemble_with_no_instance_yet_still_takes_an_index():
    assert holds("|Near[a]| == 0", [sets(Rooms=["a"]) | {"ensembles": {"Near": {}}}])


def test_names_that_differ_on_purpose_are_no_slips():
    steps = [sets(Lane1=[1], ZoneA=[2]), sets(Lane2=[1], ZoneB=[2]), sets(Rooms=[], Rooks=[])]
    assert holds("true", steps)


def test_times_are_saved_and_a_signal_called_time_is_only_a_signal(tmp_path):
    start = datetime(2026, 3, 4, tzinfo=UTC)
    steps = [{"time": start + timedelta(seconds=n / 10), "values": {"time": -n}} for n in (0, 3)]
    write_trace(tmp_path / "run.jsonl", steps, Trace.from_steps(steps).schema)
    saved = Trace.read(tmp_path / "run.jsonl")
    assert check("eventually[300ms, 300ms] time == -3", saved).holds
    assert saved.time_of(1) == "2026-03-04 00:00:00.300Z"


def _read_with(path, old, new):
    """Ten steps, of which the eighth is changed. Gives what was read, or the refusal."""
    line = '{"components": {"Drones": [{"id": 1, "hp left": 2}]}, "ensembles": {"Idle": [1]}}\n'
    assert old in line
    path.write_text(line * 7 + line.replace(old, new) + line * 2)
    try:
        trace = Trace.read(path)
    except TraceError as error:
        return str(error)
    return trace.schema, trace.attribute("hp left").values.tolist()


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ('"id": 1', '"id": 1, "id": 1', True),
        ('"hp left": 2', r'"hp left": 2, "hp left": "\u003a"', True),
        ('"id": 1, ', "", True),
        ('"id": 1', '"id": [1]', True),
        ("2}", '2}, {"id": 1, "hp left": 2}', True),
        ("Drones", "Drone", True),
        ("ensembles", "ensemble", True),
        ("[1]", "1", True),
        ("[1]}", '[]}, "final": true', True),
        ('"hp left": 2', '"hp left": "two"', False),
        ('"hp left": 2', '"hp left": NaN', False),
        ('"hp left": 2', '"hp left": 3, "x": {"y": 1}', False),
        (', "hp left": 2', "", False),
        ("2}]", '2}], "Fields": [{"id": 2}]', False),
    ],
)
def test_earlier_lines_do_not_change_how_a_line_is_read(
    tmp_path, monkeypatch, old, new, is_refused
):
    path = tmp_path / "run.jsonl"
    at_once = _read_with(path, old, new)
    assert isinstance(at_once, str) == is_refused
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 1)
    assert _read_with(path, old, new) == at_once


VALUES = [0, -1.5, 2**53 + 1, 2**70, True, None, "a", "a:b", [], [1, 2], [0.5], [1, None], ["a"]]
VALUES += [[{"k": 1}], [[1]], {}, {"x": 1}, {"x": "b", "y:": 2}, {"x": {"z": None}}, {'"': 1}]


def _varied_lines(random):
    """Mostly of one shape, so that the reader comes to expect it."""
    usual = {key: random.sample(VALUES, random.choice([1, 1, 2])) for key in "abc"}

    def record():
        choices = VALUES if random.random() < 0.02 else None
        pairs = [(key, random.choice(choices or usual[key])) for key in usual]
        return dict(pair for pair in pairs if random.random() < 0.99)

    lines = []
    for step in range(12):
        alive = [one for one in (1, "b", "c:", step // 3 + 2) if random.random() < 0.95]
        parts = {"components": {"Units": [{"id": one, **record()} for one in alive]}}
        parts |= {
            "values": record(),
            "ensembles": {"On": alive[:1], "Near": {str(step): alive[1:2]}},
        }
        lines.append(json.dumps(parts | {"time": step / 10}))
    if random.random() < 0.3:
        line = random.randrange(12)
        key = random.choice(list(re.finditer(r'"\w+": ', lines[line])))
        rest = lines[line][key.end() :]
        value = rest[: json.JSONDecoder().raw_decode(rest)[1]]
        lines[line] = f"{lines[line][: key.end()]}{value}, {key[0]}{rest}"
    return lines


def _contents(path):
    try:
        trace = Trace.read(path)
    except TraceError as error:
        return str(error)
    attributes = trace.schema.components["Units"].attributes
    rows = np.arange(len(trace.census))[::5]
    columns = [trace.attribute_at(name, rows) for name in sorted(attributes)]
    columns += [trace.attribute(name) for name in ["id", *sorted(attributes)]]
    columns += [trace.signal(name) for name in sorted(trace.schema.values)]
    given = [one.values if one.present is None else one.values[one.present] for one in columns]
    return {
        "schema": (attributes, trace.schema.values, dict(trace.schema.named)),
        "cells": [as_objects(cells).tolist() for cells in given],
        "present": [one.present is None or one.present.tolist() for one in columns],
        "members": [roster.mask.tolist() for roster in trace.ensembles.values()],
        "steps": (trace.census.steps.tolist(), trace.times.tolist()),
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_file_reads_the_same_line_by_line_as_at_once(tmp_path, monkeypatch, seed):
    path, random = tmp_path / "run.jsonl", Random(seed)
    for _ in range(15):
        path.write_text("\n".join(_varied_lines(random)))
        at_once = _contents(path)
        with monkeypatch.context() as patch:
            patch.setattr(text, "_BLOCK_CHARACTERS", 1)
            patch.setattr(ids, "_MOST_REMEMBERED", -100)
            assert _contents(path) == at_once


@pytest.mark.parametrize("mode", ["of", 3])
def test_a_late_line_must_fit_the_schema_too(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 1)
    lamps = {"noun": "Lamp", "attributes": {"mode": "string"}, "values": {"mode": ["on", "off"]}}
    lines = [{"schema": {"components": {"Lamps": lamps}}}]
    lines += [{"components": {"Lamps": [{"id": 1, "mode": one}]}} for one in ("on", "off", mode)]
    (tmp_path / "run.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(TraceError, match=r"run\.jsonl:4: The `mode` of 1 is"):
        Trace.read(tmp_path / "run.jsonl")
