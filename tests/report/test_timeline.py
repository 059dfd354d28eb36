import msgspec

from pytest_fcl import Trace
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.report.timeline import Bound, Row, Timeline, Track
from pytest_fcl.report.timeline_reader import TimelineReader


def timeline_of(text, *runs):
    """Of the last run."""
    schema = Trace.from_steps(runs[-1]).schema
    trace, formula = Trace.from_runs(runs, schema), read_formula(text, schema)
    violation = judge(formula, trace).violation(len(runs) - 1, 0, text, None)
    timeline = TimelineReader(trace, len(runs) - 1, violation, formula).timeline()
    return msgspec.json.decode(msgspec.json.encode(timeline), type=Timeline)


def step(loads, busy=(), resting=(), **values):
    workers = [{"id": name, "load": load, "age": 1} for name, load in loads.items()]
    ensembles = {"Busy": list(busy), "Resting": list(resting)}
    return {"components": {"Workers": workers}, "ensembles": ensembles, "values": values}


def test_rows_follow_lives_and_tracks_follow_the_formula():
    run = [
        step({"a": 1, "b": 2}, busy="a", resting="b"),
        step({"a": 1, "b": 2}, busy="ab"),
        step({"b": 9, "c": 0}, resting="b"),
        step({"a": 1, "b": 2}, busy="ab"),
    ]
    earlier = [step({"b": 0, "z": 0}, busy="bz")] * 3
    timeline = timeline_of("forall w in Resting: w.load < 5 or |Busy| > 0", earlier, run)
    assert (timeline.shown, timeline.window, timeline.component) == ((1, 4), (3, 3), "b")
    assert timeline.groups == ["Busy", "Resting"]
    assert sorted(timeline.rows, key=lambda row: row.component) == [
        Row("a", [(1, 2, 0), (4, 4, 0)]),
        Row("b", [(1, 1, 1), (2, 2, 0), (3, 3, 1), (4, 4, 0)]),
    ]
    assert timeline.tracks == [
        Track("w.load", [(1, 2, 2), (3, 3, 9), (4, 4, 2)], Bound("<", "5", [(1, 4, 5)]), "w is b"),
        Track("|Busy|", [(1, 1, 1), (2, 2, 2), (3, 3, 0), (4, 4, 2)], Bound(">", "0", [(1, 4, 0)])),
    ]


def test_instances_are_groups_and_have_their_own_sizes():
    components = {"Drones": [{"id": "d"}], "Fields": [{"id": "f1"}, {"id": "f2"}]}
    run = [{"components": components, "ensembles": {"At": {one: ["d"]}}} for one in ("f2", "f1")]
    timeline = timeline_of('forall f in Fields: f.id == "f1" or |At[f]| == 0', run)
    assert timeline.groups == ["At f1", "At f2"]
    assert Row("d", [(1, 1, 1), (2, 2, 0)]) in timeline.rows
    [track] = timeline.tracks
    assert (track.term, track.readings, track.note) == (
        "|At[f]|",
        [(1, 1, 1), (2, 2, 0)],
        "f is f2",
    )


def test_values_that_json_cannot_hold_become_text():
    run = [{"values": {"x": x}} for x in (1.5, float("inf"), None)]
    [track] = timeline_of("x != none", run).tracks
    assert [type(value) for _, _, value in track.readings] == [float, str, str]


def test_a_crowd_is_cut_down_and_the_culprit_stays():
    loads = {f"w{number}": number for number in range(1000)}
    timeline = timeline_of("forall w in Busy: w.load != 777", [step(loads, busy=loads)] * 3)
    assert "w777" in [row.component for row in timeline.rows]
    assert (len(timeline.rows), timeline.omitted) == (24, 976)


def test_a_long_run_is_cut_around_the_failure():
    timeline = timeline_of("x != 4000", [{"values": {"x": x}} for x in range(1, 5001)])
    assert (timeline.shown, timeline.length) == ((3850, 4150), 5000)
    assert (4000, 4000, 4000) in timeline.tracks[0].readings


def test_a_track_follows_whichever_member_decides():
    run = [step({"a": 9, "b": 2}), step({"a": 1, "b": 8}), step({"a": 7, "b": 6})]
    [track] = timeline_of("exists w in Workers: 5 > w.load", run).tracks
    assert (track.readings, track.bound.operator) == ([(1, 1, 2), (2, 2, 1), (3, 3, 7)], "<")


def test_a_guarded_term_has_a_gap_where_it_cannot_be_read():
    run = [{"time": 10 * n, "values": {"x": x}} for n, x in enumerate((1, None, 7))]
    timeline = timeline_of("x != none implies x + 1 < 5", run)
    assert timeline.tracks[-1].readings == [(1, 1, 2), (3, 3, 8)]
    assert timeline.times == ["0 s", "10 s", "20 s"]
