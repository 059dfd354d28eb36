"""A step that does not fit its schema is refused alike by `Trace` and `Monitor`."""

import pytest

from pytest_fcl import Monitor, Trace, TraceError, check

BED = {"noun": "Bed", "attributes": {"ward": "string", "at.x": "number"}}
SCHEMA = {
    "components": {"Beds": BED | {"values": {"ward": ["red", "green"]}}, "Nurses": {"noun": ""}},
    "ensembles": {
        "Tending": {"group": "tend", "members": ["Nurses"], "indexed": True, "per": "Beds"}
    },
}


def step(tending=None, **bed):
    beds = [{"id": 1, "ward": "red", "at": {"x": None}} | bed]
    components = {"Beds": beds, "Nurses": [{"id": "n"}]}
    return {"components": components, "ensembles": {"Tending": tending or {"1": ["n"], "9": []}}}


FORMULA = 'forall b in Beds: b.ward != "green" and b.at.x == none'


def offline(lines):
    return check(FORMULA, Trace.from_steps(lines)).holds


def online(lines):
    """A bad value is a violation, and not an exception."""
    monitor = Monitor(FORMULA)
    for violations in map(monitor.step, lines):
        if violations and violations[0].unreadable:
            raise TraceError(violations[0].facts[0].error.removesuffix(" It was read for 1."))
    return monitor.finish().holds


@pytest.mark.parametrize("judge", [offline, online])
@pytest.mark.parametrize(
    ("misfit", "message"),
    [
        (step(ward="Red"), 'The `ward` of 1 is "Red", but it must be one of "red", "green".'),
        (step(at={"x": "4"}), 'The `at.x` of 1 is "4", but it must be a number.'),
        (step({"1": [1]}), "`Tending` lists 1, but it takes only `Nurses`."),
        (
            step({"2": ["n"]}),
            '`Tending` has the instance "2", which is not in `Beds` in this step.',
        ),
    ],
)
def test_a_misfit_is_named_with_its_step(judge, misfit, message):
    assert judge([{"schema": SCHEMA}, step()])
    with pytest.raises(TraceError) as caught:
        judge([{"schema": SCHEMA}, step(), misfit, step()])
    assert str(caught.value) == f"Step 2: {message}"
