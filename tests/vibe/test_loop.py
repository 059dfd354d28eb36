from pathlib import Path

import pytest

from pytest_fcl.vibe.exits import ProviderError
from tests.vibe import pumps
from tests.vibe.pumps import HIGH, LOW, reply
from tests.vibe.server import completion, failure

NO_CODE = "I would rather talk about it."
FULL = failure(400, "This model's maximum context length is 9 tokens.", "context_length_exceeded")


def test_full_feedback_tells_each_fault_once_and_what_changed(loop, server, capsys):
    script = reply(pumps.ALWAYS_RUNS), reply(pumps.ALWAYS_RESTS), reply(pumps.VALID)
    result = loop(*script, confirm_runs=0)

    assert (result.ending, result.violations, result.input_tokens) == ("valid", [1, 1, 0], 3000)
    prompt, answer, first, _, second = server.conversations[2]
    assert (prompt, answer) == ("The prompt", script[0].strip())
    assert first.count(HIGH) == 1
    assert "fails in 4 of 4 runs" in first
    assert 'generated.py:6: environment.assign_group(pump, "run")' in first
    assert f"What is met already:\n- {LOW}" in first
    assert f"Fixed since the attempt before:\n- {HIGH}\n\nNewly broken:\n- {LOW}" in second
    assert "Iteration 2: 1 broken (low); fixed high; newly broke low" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("form", "told", "untold"),
    [("generic", '"sleep"', "pumped"), ("metrics", 'From "Day": pumped = 2', "sleep")],
)
def test_weaker_forms_say_nothing_of_functional_constraints(loop, server, form, told, untold):
    script = reply(pumps.UNKNOWN_GROUP), reply(pumps.FITS_OWN_SEEDS), NO_CODE
    result = loop(*script, feedback=form, confirm_runs=20)

    assert result.ending == "iterations"
    feedback = server.conversations[2][2::2]
    assert told in feedback[0]
    for text in feedback:
        assert text.startswith("The adaptation manager is not accepted yet.")
        assert not any(word in text for word in (untold, "50 bar", "p.pressure", "in others"))


def test_an_am_that_fits_only_the_visible_seeds_must_pass_those_that_caught_it(loop, server):
    loop(*[reply(pumps.FITS_OWN_SEEDS)] * 2, confirm_runs=30)

    feedback = server.conversations[1][-1]
    assert "failed in others" in feedback
    assert HIGH in feedback
    assert Path("run/01/confirmation.json").exists()
    # The second time it falls before any confirmation.
    assert not Path("run/02/confirmation.json").exists()
    assert HIGH in Path("run/02/feedback.md").read_text()


def test_what_the_search_finds_joins_the_cases(loop, server, project, capsys):
    (project / "simulator.py").write_text(pumps.SIMULATOR.replace("< 0.1", "< 0.0005"))
    script = reply(pumps.FITS_OWN_SEEDS), reply(pumps.FITS_OWN_SEEDS), reply(pumps.VALID)
    result = loop(*script, confirm_runs=5, search=300, restart=False)

    assert result.violations == [1, 1, 0]
    assert "which a search has found" in server.conversations[1][-1]
    assert "Iteration 1: 1 broken in the search (high)" in capsys.readouterr().out
    assert not Path("run/02/confirmation.json").exists()


def test_an_undecided_share_is_feedback(loop, server, project, monkeypatch):
    monkeypatch.setattr("pytest_fcl.limits.SAMPLE_RUNS", 100)
    (project / "pumps.fcdsl").write_text(pumps.FCDSL.replace("as high", "as high in 90% of runs"))

    result = loop(reply(pumps.FITS_OWN_SEEDS), reply(pumps.VALID), confirm_runs=0)

    assert result.violations == [1, 0]
    assert "90% is needed. Undecided" in server.conversations[1][-1]


def test_a_missed_target_comes_with_the_course_of_its_worst_run(loop, server, project):
    (project / "pumps.fcdsl").write_text(f'{pumps.STATES}target "Pump." min pumped >= 2')

    loop(reply(pumps.ALWAYS_RESTS), NO_CODE)

    rows = [line.split() for line in server.conversations[1][-1].split("\n")]
    assert ["in", '"rest"', "1", "1", "1"] in rows
    assert ["pressure,", "p1", "10", "60", "20"] in rows


def test_an_am_that_tests_nothing_is_told_so(loop, server, project):
    spec = f'{pumps.STATES}constraint "Only weak pumps run." forall p in Run: p.pressure < 50'
    (project / "pumps.fcdsl").write_text(spec)

    result = loop(reply(pumps.ALWAYS_RESTS), reply(pumps.VALID), confirm_runs=0)

    assert (result.ending, result.iterations) == ("valid", 2)
    assert "never does what they are about:\n- Only weak pumps" in server.conversations[1][-1]


def test_advice_is_told_and_decides_nothing(loop, server, project):
    spec = pumps.FCDSL.replace(f'constraint "{LOW}"', f'advice "{LOW}"')
    (project / "pumps.fcdsl").write_text(spec)
    backwards = pumps.am('"run" if pump.pressure > 50 else "rest"')

    result = loop(reply(backwards), reply(pumps.ALWAYS_RESTS), confirm_runs=0)

    assert result.violations == [1, 0]
    assert f"(this is not required):\n- {LOW}" in server.conversations[1][-1]


def test_the_same_behaviour_in_other_code_starts_a_fresh_conversation(loop, server, capsys):
    reworded = "# Now it is right.\n" + pumps.am("group_ids[0]")
    result = loop(reply(pumps.ALWAYS_RUNS), reply(reworded), NO_CODE)

    assert [len(messages) for messages in server.conversations] == [1, 3, 1]
    assert result.restarts == 1
    assert "the same behaviour as iteration 1" in capsys.readouterr().out


@pytest.mark.parametrize(("second", "restarts"), [("\n\n{}[2]", 1), ("[][2]", 0)])
def test_the_same_fault_on_another_line_is_a_dead_end(loop, second, restarts):
    result = loop(reply(pumps.am("{}[1]")), reply(pumps.am(second)), NO_CODE)

    assert result.restarts == restarts


def test_what_follows_from_a_generic_fault_is_only_named(loop, server):
    loop(reply(pumps.am('"sleep"')), NO_CODE)

    told, _, named = server.conversations[1][-1].partition("may be consequences")
    assert ('"sleep"' in told, HIGH in told, HIGH in named) == (True, False, True)


@pytest.mark.parametrize(("restart", "lengths"), [(True, [1, 3, 1]), (False, [1, 3, 5])])
def test_a_reply_with_no_code_is_a_generic_violation(loop, server, restart, lengths):
    loop(NO_CODE, "Still talking.", NO_CODE, restart=restart, feedback="generic")

    assert "no Python code block that defines the class `Control`" in server.conversations[1][-1]
    assert [len(messages) for messages in server.conversations] == lengths


def test_cut_off_and_refused_replies_are_named(loop, server, capsys):
    cut = completion(reply(pumps.VALID)[:-30], "length")
    loop(cut, completion("", refusal="No."), completion(""), NO_CODE, restart=False)

    output, last = capsys.readouterr().out, server.conversations[-1]
    assert "cut off; if that repeats, raise --max-tokens" in output
    assert "The model refused" in output
    assert "cut off" in last[2]
    assert last[5] == "(no answer)"


def test_a_full_context_shortens_the_conversation(loop, server):
    loop("one", "two", FULL, "three", FULL, FULL, "four", iterations=4, restart=False)

    answers = [messages[1::2] for messages in server.conversations]
    assert answers[2:] == [["one", "two"], ["two"], ["two", "three"], ["three"], []]


def test_a_server_that_cuts_the_prompt_itself_is_a_provider_failure(vibe, server, project):
    (project / "pumps.md").write_text("Pumps move water. " * 1000)
    server.script = [completion("What is the task?", prompt_tokens=2050)]

    finished = vibe()

    assert finished.status == 3
    assert "read only 2,050 tokens of the prompt" in finished.output


@pytest.mark.parametrize("cut", [550, 600])
def test_a_server_that_drops_old_messages_has_a_full_context(loop, server, cut):
    counts = {"one": 500, "two": 600, "without the task": cut, "three": 590}
    script = [completion(text, prompt_tokens=tokens) for text, tokens in counts.items()]
    result = loop(*script, iterations=3, restart=False)

    assert [messages[1::2] for messages in server.conversations[2:]] == [["one", "two"], ["two"]]
    assert Path("run/03/reply.md").read_text() == "three"
    assert result.input_tokens + result.output_tokens == sum(counts.values()) + 400


def test_a_prompt_that_cannot_fit_is_a_provider_failure(loop):
    with pytest.raises(ProviderError, match="use a model or a server with a larger one"):
        loop(FULL)
