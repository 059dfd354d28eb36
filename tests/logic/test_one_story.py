"""`check` and `Monitor` name the same claims and components, in whole runs and in stopped ones."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl import Trace
from pytest_fcl.logic.batch.judge import judge
from pytest_fcl.logic.language.resolve import read_formula
from pytest_fcl.logic.monitor.watch import Watch
from tests.logic.strategies import SEEDED, formulas, text, traces

any_formula = formulas.map(text)


def told(formula_text, steps, share=None):
    """The violations of both: those certain before the run's end, and all of them."""
    trace = Trace.from_steps(steps)
    formula = replace(read_formula(formula_text, trace.schema), share=share)
    watch = Watch([("", formula)], trace.schema, strict=False)
    early = [one for step in steps for one in watch.step(step)]
    for online, cut_short in ((early, True), ([*early, *watch.finish()], False)):
        judgement = judge(formula, trace, cut_short=[cut_short])
        indexes = range(judgement.failures[0])
        yield online, [judgement.violation(0, index, "", None) for index in indexes]


def components_by_claim(violations):
    found = {}
    for one in violations:
        found.setdefault((one.key, one.needed), set()).add(one.component)
    return found


@settings(SEEDED, max_examples=500)
@given(any_formula, traces)
def test_both_name_the_same_claims_and_components(formula, steps):
    for both in told(formula, steps):
        online, offline = map(components_by_claim, both)
        assert online.keys() == offline.keys()
        for claim, components in online.items():
            assert components <= offline[claim]
            # A monitor merges the obligations that do not depend on their component.
            if formula.count("forall") + formula.count("exists") == 1 and "v0" in claim[1]:
                assert components == offline[claim]


@settings(SEEDED, max_examples=250)
@given(any_formula, traces, st.sampled_from([0.5, 0.8]))
def test_both_count_the_same_cases_of_a_share(formula, steps, share):
    early, whole = told(formula, steps, share)
    assert early == ([], []) or steps[-1].get("final")
    online, offline = ({one.seen[0] for one in violations} for violations in whole)
    assert online == offline


@pytest.mark.parametrize(("share", "margin"), [(0.5, 1), (0.75, 0), (0.8, -0.2)])
def test_a_share_counts_the_cases_that_reach_the_conclusion(share, margin):
    rows = zip("1101100", "0110011", strict=True)
    trace = Trace.from_steps([{"values": {"p": p == "1", "q": q == "1"}} for p, q in rows])
    formula = read_formula("p implies (next q and not next false)", trace.schema)
    judgement = judge(replace(formula, share=share), trace)
    assert judgement.holds == (judgement.margins[0] > 0) == (share <= 0.75)
    assert judgement.margins[0] == pytest.approx(margin, abs=0.01)
    if not judgement.holds:
        first = judgement.violation(0, 0, "", None).seen[:2]
        assert first == ("It held in 3 of 4 cases (75%); 80% is needed.", "In step 4, `p` held.")


def test_sides_with_one_text_have_their_own_shares():
    _, (online, offline) = told("forall n in {0, 2}: x > n", [{"values": {"x": 1}}], share=0.5)
    assert len(online) == len(offline) == 1
