"""Tables, and the `log` declaration."""

import gzip
import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings

from pytest_fcl import FclError, Trace, TraceError, check, limits
from pytest_fcl.logic.batch import membership, portions
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.trace import text
from pytest_fcl.spec.recording import open_recording
from tests.logic.strategies import SEEDED, randoms

SPEC = """
log
  time ts
  component Request by req until event == "response"
constraint "Low."
  `cpu-load` != none implies `cpu-load` < 2000
"""
HEADER = "ts,req,event,cpu-load\n"
ROWS = [
    "2026-03-14T10:00:00Z,7,request,0.5\n",
    "2026-03-14T10:00:00Z,7,response,\n",
    "2026-03-14T13:00:01.25Z,8,request,1234.5\n",
]
CLEAN = HEADER + "".join(ROWS)
OBJECTS = [
    {"ts": "2026-03-14T10:00:00Z", "req": 7, "event": "request", "cpu-load": 0.5},
    {"ts": "2026-03-14T10:00:00Z", "req": 7, "event": "response"},
    {"ts": "2026-03-14T13:00:01.25Z", "req": 8, "event": "request", "cpu-load": 1234.5},
]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, name="log.csv", spec=SPEC):
        (tmp_path / "log.fcdsl").write_text(spec)
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        recording = open_recording(tmp_path / "log.fcdsl", tmp_path / name)
        if recording.mistakes:
            raise FclError(str(recording.mistakes[0]))
        return recording

    return read


def assert_is_the_clean_log(trace):
    assert (trace.times - trace.times[0]).tolist() == [0, 0, 10_801_250_000]
    cells = "`cpu-load` == none iff STEP == 2"
    assert check(f"({cells}) and eventually `cpu-load` == 1234.5", trace).holds
    assert check("|Requests| == 1 and forall r in Requests: r.id == 7 iff STEP < 3", trace).holds


SAVED = {
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons.csv": re.sub(r"(\d)\.5", r"\1,5", CLEAN.replace(",", ";")).replace("1234", "1.234"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "title.csv": f"Service log, March,,\n,,,\n{CLEAN}",
    "blank.csv": f"\n{HEADER}\n{ROWS[0]} \n,,,\n{ROWS[1]}{ROWS[2]}\n",
    "joined.csv": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "newest-first.csv": HEADER + "".join(reversed(ROWS)),
    "shuffled.csv": HEADER + ROWS[0] + ROWS[2] + ROWS[1],
    "zones.csv": CLEAN.replace("13:00:01.25Z", "08:00:01.25-05:00"),
    "american.csv": CLEAN.replace("2026-03-14T", "3/14/2026 ").replace(
        "13:00:01.25Z", "1:00:01.25 PM UTC"
    ),
    "capitals.csv": CLEAN.replace(HEADER, "TS, Req, Event, CPU-Load\n"),
    "pandas.csv": CLEAN.replace(",7,", ",7.0,").replace("response,", "response,NA"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "rows.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "list.json": json.dumps(OBJECTS, indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_is_the_clean_log(read, name):
    assert_is_the_clean_log(read(SAVED[name], name).trace)


def test_rows_in_json_are_read_in_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 1)
    rows = [OBJECTS[0], OBJECTS[0], OBJECTS[1], OBJECTS[1], OBJECTS[2]]
    trace = read("\n".join(map(json.dumps, rows)), "log.jsonl").trace
    assert trace.signal("cpu-load").values.tolist() == [0.5, 0.5, None, None, 1234.5]


def test_parquet_is_read_by_its_own_name(read, tmp_path):
    import duckdb

    (tmp_path / "log.csv").write_text(CLEAN)
    duckdb.sql("from 'log.csv'").write_parquet("log[1].parquet")
    duckdb.sql("from 'log.csv' limit 1").write_parquet("log1.parquet")
    assert_is_the_clean_log(read(None, "log[1].parquet").trace)
    with pytest.raises(TraceError, match=r"Cannot read cut\.parquet"):
        read(b"PAR1", "cut.parquet")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2026-03-14T", "03/04/2026 "), ":2, column `ts`: 03/04/2026 could be"),
        (
            CLEAN.replace("01.25Z", "01.25"),
            ":4, column `ts`: The time is a date without a time zone",
        ),
        (CLEAN + ",9,request,1\n", ":5, column `ts`: This row has no time."),
        (CLEAN + "Total,,,1235\n", ':5, column `ts`: "Total" is not a date'),
        (HEADER + "1773482400000,7,a,1\n", ":2, column `ts`: 1773482400000 is too large"),
        (HEADER + "46095.41,7,a,1\n", ":2, column `ts`: 46095.41 may be a spreadsheet's date"),
        (CLEAN.replace("1234.5", "12 ms"), '`cpu-load` is text, because log.csv:4 has "12 ms"'),
        (HEADER + '1,7,a,"1,234"\n', 'log.csv:2 has "1,234", which can be read in two ways'),
        (CLEAN.replace(",8,", ",8.5,"), ":4, column `req`: An id is a string or a whole number"),
        (CLEAN + "2026-03-15T00:00:00Z,9", ":5: The header has 4 columns, but this row has 2."),
        (CLEAN + "ts,req,event,cpu-load,more\n" + "1,2,3,4,5\n" * 9, ":5: The header has 4"),
        (CLEAN.replace("request", '"a\nb"', 1).replace("response", '"x'), ":4: This row cannot"),
        (CLEAN + "1,2,3,4,5\n" * 9, "log.csv:5 was taken for the header"),
        (CLEAN.replace("event", "req"), ":1: Two columns are named `req`."),
        (CLEAN.replace("ts,", "at,"), "The table has no column `ts`."),
        (CLEAN.replace("request", "é").encode("latin-1"), ":2: This is not UTF-8"),
        (HEADER, "no steps"),
    ],
    ids=lambda part: str(part)[-30:],
)
def test_what_is_ambiguous_or_does_not_fit_is_named(read, content, message):
    with pytest.raises(FclError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("time ts in weeks", "Unknown unit `weeks`"),
        ("time ts\n time ts", "`time` is already given in line 2"),
        ("component A by req\n component A by event", "The set `As` is already declared"),
        ("component A by req until next true", "reads only the cells of its row"),
        ('time ts\narchitecture "a.adsl"', "an `architecture` or a `log`, and not both"),
    ],
)
def test_a_mistake_in_the_declaration(read, declaration, message):
    with pytest.raises(FclError, match=message):
        read(CLEAN, spec=f'log\n {declaration}\nconstraint "A." true')


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_repeats_in_autumn_is_not_sorted_into_itself(read, order):
    clocks = ["01:59", "02:40", "02:50", "02:10", "02:45", "03:30"][::order]
    content = HEADER + "".join(f"2026-10-25 {clock}:00,7,a,1\n" for clock in clocks)
    with pytest.raises(TraceError, match=r"log\.csv:5, column `ts`: .* summer time ends"):
        read(content)
    assert read(content.replace("-25", "-26")).trace.length == 6
    assert read(content.replace(":00,", ":00Z,")).trace.length == 6


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_spring_skips_is_not_taken_for_a_silence(read, order):
    clocks = ["01:58", "01:59", "03:00", "03:01"][::order]
    content = HEADER + "".join(f"2026-03-29 {clock}:00,7,a,1\n" for clock in clocks)
    with pytest.raises(TraceError, match=r"log\.csv:4, column `ts`: .* summer time begins"):
        read(content)
    assert read(content.replace("-29", "-30")).trace.length == 4
    assert read(content.replace(":00,", ":00Z,")).trace.length == 4


def test_a_key_may_not_change_its_case(read):
    with pytest.raises(TraceError, match=r"log\.jsonl:2: `Event` and `event` are one key"):
        read(SAVED["rows.jsonl"].replace('"event": "response"', '"Event": "response"'), "log.jsonl")


def test_a_number_in_quotes_is_named(read):
    with pytest.raises(FclError, match=r'`x` is text, because log\.jsonl:2 has "5"'):
        read('{"x": null}\n{"x": "5"}', "log.jsonl", 'constraint "A." x == none or x < 9')


def test_a_number_has_its_unit_and_is_exact(read):
    spec = 'log time t in ns\nconstraint "A." true'
    times = read("t\n1773482400000001000\n1773482400300001000\n", spec=spec).trace.times
    assert np.diff(times).tolist() == [300_000]


def test_a_spreadsheets_days_are_dates(read):
    spec = 'log time t in d\nconstraint "A." true'
    trace = read("t\n46095.4166666667\n46095.4170138889\n", spec=spec).trace
    assert [trace.time_of(0), trace.time_of(1)] == ["2026-03-14 10:00:00", "2026-03-14 10:00:30"]


def test_a_column_called_time_is_sorted_only_if_it_is_declared(read):
    content, rule = "time,x\n5,1\n9,3\n7,2\n", 'constraint "A." x == STEP and TIME == time - 5'
    with pytest.raises(TraceError, match=r"log\.csv:4, column `time`: The time goes back"):
        read(content, spec=rule)
    spec, _, trace, _ = read(content, spec=f"log time time\n{rule}")
    assert judge(spec.constraints[0].formula, trace).holds
    assert trace.locate(1) == "log.csv:4"


def test_a_crowded_log_is_refused_with_advice(read, monkeypatch):
    monkeypatch.setattr(limits, "LOG_COMPONENT_ROWS", 3)
    assert read(CLEAN).trace
    with pytest.raises(TraceError, match=r"limit of 3.*`component Request by req until \.\.\.`"):
        read(CLEAN, spec=SPEC.replace('until event == "response"', ""))


def test_the_first_rows_show_that_a_large_log_is_crowded(read, monkeypatch):
    monkeypatch.setattr(limits, "LOG_COMPONENT_ROWS", 2)
    monkeypatch.setattr("pytest_fcl.spec.recording._LARGE_BYTES", 0)
    monkeypatch.setattr("pytest_fcl.spec.recording._FIRST_ROWS", 3)
    with pytest.raises(TraceError, match="2 or more Requests"):
        read(CLEAN + "never,read\n", spec=SPEC.replace('until event == "response"', ""))


def test_a_time_of_day_is_plain_text_unless_it_is_declared_or_falls(read):
    rows, rule = ["9:59:58,1\n", "10:00:03,2\n", "1:00:00 PM,3\n"], 'constraint "A." x == STEP'
    trace = read("time,x\n" + "".join(rows), spec=rule).trace
    assert trace.times is None
    assert check('x == 2 iff time == "10:00:03"', trace).holds
    for order, spec in [(rows, f"log time time\n{rule}"), (rows[::-1], rule)]:
        with pytest.raises(TraceError, match=r"log\.csv:2, column `time`: .* is not a date"):
            read("time,x\n" + "".join(order), spec=spec)


LOG = 'log\n component Job by job until done\n component Host by host\nconstraint "A." done'
FORMULAS = [
    "forall j in Jobs: eventually[0, 2s] j.done",
    "forall j in Jobs: j.done iff removed(j) or (j.done and MAX == 0)",
    "forall h in Hosts: once[0, 3s] host == h.id",
    "forall h in Hosts: |{j in Jobs | j.host == h.host}| <= 1",
    "forall j in {k in Jobs | k.host != none}: BEG <= 2",
]


def as_steps(rows):
    """By the definition. Each life of a job has an id of its own."""
    jobs, hosts = {}, {}
    for row in rows:
        if row["job"] is not None:
            born = jobs.get(row["job"], {"id": f"born in {row['n']}"})
            jobs[row["job"]] = row | {"id": born["id"]}
        if row["host"] is not None:
            hosts[row["host"]] = row | {"id": row["host"]}
        components = {"Jobs": list(jobs.values()), "Hosts": list(hosts.values())}
        yield {"time": row["time"], "values": row, "components": components}
        if row["done"]:
            jobs.pop(row["job"], None)


@settings(SEEDED, max_examples=25)
@given(random=randoms)
def test_components_live_as_the_definition_says(tmp_path_factory, random):
    folder, ids = tmp_path_factory.getbasetemp(), [None, 1, 2, 3]
    rows = [
        {"n": n, "time": n // 2, "job": random.choice(ids), "host": random.choice(ids)}
        | {"done": random.random() < 0.3}
        for n in range(random.randint(1, 20))
    ]
    (folder / "jobs.fcdsl").write_text(LOG)
    (folder / "jobs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    log = open_recording(folder / "jobs.fcdsl", folder / "jobs.jsonl").trace
    steps = Trace.from_steps(as_steps(rows))
    expected = [sorted(one.steps for one in check(text, steps).violations) for text in FORMULAS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(membership, "_PAIRS_AT_ONCE", 2)
        patch.setattr(portions, "_STEPS_AT_ONCE", 4)
        found = [sorted(one.steps for one in check(text, log).violations) for text in FORMULAS]
    assert found == expected
    assert check("(job == none or job in Jobs) and (host == none or host in Hosts)", log).holds


START = datetime(2026, 3, 4, tzinfo=UTC)
COLUMNS = {
    "at": [START + timedelta(seconds=0.3), START],
    "wait": [timedelta(seconds=0.3), None],
    "big": [2**53 + 1, None],
    "price": [Decimal("1.5"), None],
    "x": [1.5, float("nan")],
    "name": ["a", None],
    "place": [[3.0, 4.0], None],
}


def frame(library):
    if library == "pandas":
        import pandas as pd

        big = pd.array(COLUMNS["big"], "Int64")
        return pd.DataFrame(COLUMNS | {"big": big}).set_index("at")
    if library == "polars":
        import polars

        return polars.DataFrame(COLUMNS)
    import pyarrow

    return pyarrow.table(COLUMNS) if library == "arrow" else COLUMNS


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "dict"])
def test_a_frame_is_exact_and_its_gaps_are_none(library):
    trace = Trace.from_table(frame(library), time="at")
    gaps = " and ".join(f"{name} == none" for name in list(COLUMNS)[1:])
    values = (
        f'wait == 0.3 and big - {2**53} == 1 and price == x and name == "a" and norm(place) == 5'
    )
    assert check(f"STEP == 1 implies ({gaps} and eventually[300ms, 300ms] ({values}))", trace).holds
    with pytest.raises(TraceError, match=r"`at` is a (datetime|Timestamp), but a number"):
        check("at > 0", trace)
