from pytest_fcl import Monitor


def open_claims(monitor):
    return [
        (one.component, one.needed, one.times, one.deadline, one.steps_left, one.last_chance)
        for one in monitor.obligations
    ]


def test_a_window_counts_down():
    monitor, seen = Monitor("p implies within(2, 4) q"), []
    assert monitor.obligations == []
    for p, q in ((True, True), (False, True), (False, False), (False, False), (False, True)):
        assert monitor.step({"values": {"p": p, "q": q}}) == []
        seen.append(open_claims(monitor))
    assert seen == [
        [(None, "q", 2, 5, 4, False)],
        [(None, "q", 1, 5, 3, False)],
        [(None, "q", 1, 5, 2, False)],
        [(None, "q", 1, 5, 1, True)],
        [],
    ]


def test_an_invariant_is_met_at_its_deadline_and_reads_nothing_after_it():
    monitor = Monitor("p implies always[1, 2] q")
    for _ in range(9):
        assert monitor.step({"values": {"p": True, "q": True}}) == []
    assert [one.since for one in monitor.obligations] == [8, 9]
    assert len(monitor.step({"values": {"p": False, "q": False}})) == 2
    assert monitor.step({"values": {"p": True}}) == []


def test_a_ban_binds_each_component_even_if_it_does_not_name_it():
    monitor = Monitor("forall c in Cars: c.moves implies not within(1, 2) alarm")
    cars = {"Cars": [{"id": id, "moves": True} for id in "ab"]}
    monitor.step({"components": cars, "values": {"alarm": False}})
    assert [one.component for one in monitor.obligations] == ["a", "b"]
    found = monitor.step({"components": cars, "values": {"alarm": True}})
    assert [one.component for one in found] == ["a", "b"]


def test_each_component_has_its_own_and_equal_ones_merge():
    formula = "forall r in Open: eventually r in Served"
    monitor, requests = Monitor(formula), {"Requests": [{"id": "a"}, {"id": "b"}]}
    for opened in (["b"], ["a", "b"], ["a", "b"]):
        monitor.step({"components": requests, "ensembles": {"Open": opened, "Served": []}})
    assert [(one.constraint, one.component, one.since) for one in monitor.obligations] == [
        (formula, "b", 1),
        (formula, "a", 2),
    ]
    monitor.step({"components": requests, "ensembles": {"Served": ["b"]}})
    assert open_claims(monitor) == [("a", "r in Served", 1, None, None, False)]
    assert [one.component for one in monitor.finish().violations] == ["a"]
    assert monitor.obligations == []
