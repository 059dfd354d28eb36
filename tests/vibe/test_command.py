import json
import shutil
from pathlib import Path

import pytest

from pytest_fcl.vibe.keys import hidden_option
from pytest_fcl.vibe.run_log import RunLog, locked
from tests.vibe import pumps
from tests.vibe.pumps import HIGH, reply
from tests.vibe.server import failure

KEY = "k3y-0f-the-us3r"


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_a_fault_is_mended_and_the_run_can_be_replayed(vibe, server, project, monkeypatch, request):
    monkeypatch.setenv("MINE", KEY)
    (project / "simulator.py").write_text(
        f"{pumps.SIMULATOR}\nimport os\nassert {KEY[:-1]!r} not in str(os.environ)"
    )
    (project / "generated.py").write_text("my own work")
    server.script = [reply(pumps.ALWAYS_RUNS), reply(pumps.VALID) + KEY]

    run = vibe(
        "--api-key-env=MINE", "--search=20", "--temperature=0.3", "--note=scripted for a test"
    )

    assert run.status == 0
    assert "valid in 204 runs (200 from fresh seeds), with no failure in 40 more" in run.output
    assert (project / "generated.py").read_text() == pumps.VALID
    assert [path.read_text() for path in run.log.glob("replaced/*/*")] == ["my own work"]
    assert server.keys == [KEY] * 2
    assert HIGH in server.conversations[1][-1]
    assert json.loads((run.log / "02/reply.json").read_text())["settings"] == {"temperature": 0.3}
    assert "Valid after 2 iterations" in (run.log / "report.html").read_text()
    assert KEY not in everything_in(run.log) + run.output

    recording = project / "recording"
    for name in ("run.json", "01/reply.md", "02/reply.md"):
        (recording / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(run.log / name, recording / name)
    assert project.name not in everything_in(recording)

    monkeypatch.delenv("MINE")
    request.getfixturevalue("no_child")
    replay = vibe("--replay=recording", "--out=again.py", "--no-confirm", "--no-search")

    assert replay.status == 0
    assert "a recording, so no model is asked (scripted for a test)" in replay.output
    assert "Iteration 1: 1 broken (high)" in replay.output
    assert (project / "again.py").read_text() == pumps.VALID
    assert len(server.requests) == 2


def test_a_given_am_that_fails_opens_the_conversation(vibe, server, project, no_child):
    (project / "generated.py").write_text(pumps.ALWAYS_RUNS)
    server.script = ["No code.\x1b[2J"]

    run = vibe("--am=generated.py", "--token-budget=1500")

    assert run.status == 1
    ((_, answer, feedback),) = server.conversations
    assert pumps.ALWAYS_RUNS in answer
    assert HIGH in feedback
    assert "The token budget is spent" in run.output
    assert f"00/generated.py. It still breaks:\n  {HIGH} [fails in 4 of 4 runs]" in run.output
    assert (project / "generated.py").read_text() == pumps.ALWAYS_RUNS

    assert "began with feedback = full" in vibe("--resume", "--feedback=metrics").output
    with locked(run.log):
        assert "Another pytest-vibe is at work" in vibe("--resume").output
    (project / "pumps.fcdsl").write_text(pumps.FCDSL.replace("> 50", "> 40"))
    changed = vibe("--resume")
    assert changed.status == 2
    assert f"start a new run with --am {run.log}/00/generated.py" in changed.output
    assert len(server.requests) == 1


def test_a_valid_am_costs_no_request_with_a_simulator_from_an_installed_plugin(
    vibe, server, project, tmp_path, monkeypatch
):
    site = tmp_path / "site"
    (site / "works-1.dist-info").mkdir(parents=True)
    (site / "works-1.dist-info/METADATA").write_text("Name: works\nVersion: 1")
    (site / "works-1.dist-info/entry_points.txt").write_text("[pytest11]\nworks = works")
    hook = "def pytest_fcl_simulator(name):\n    return simulate"
    (site / "works.py").write_text(f"{pumps.SIMULATOR}\n{hook}")
    monkeypatch.setenv("PYTHONPATH", str(site))
    (project / "pumps.adsl").write_text(pumps.ADSL.replace("simulator.py", "works"))
    (project / "mine.py").write_text(pumps.VALID)

    run = vibe("--am=mine.py", "--no-confirm", "--no-search")

    assert (run.status, server.requests) == (0, [])
    assert (project / "generated.py").read_text() == pumps.VALID


def test_a_simulator_that_fails_is_found_before_the_model_is_asked(vibe, server, project, no_child):
    (project / "simulator.py").write_text(pumps.SIMULATOR.replace("pumped = 0", "1 / 0"))

    run = vibe()

    assert (run.status, server.requests) == (4, [])
    assert "ZeroDivisionError" in run.output
    assert run.output.endswith("start a new run.\n")


def test_only_a_found_case_that_the_spec_lacks_is_advised(vibe, server, project, no_child):
    (project / "simulator.py").write_text(pumps.SIMULATOR.replace("< 0.1", "< 0.0005"))
    (project / "mine.py").write_text(pumps.FITS_OWN_SEEDS)
    server.script = [reply(pumps.VALID)] * 2

    found = vibe("--am=mine.py", "--no-confirm", "--search=300")
    case = found.output.partition("add to the state day: ")[2].partition("\n")[0]
    (project / "pumps.fcdsl").write_text(pumps.FCDSL.replace("runs: 2", f"runs: 2\n  {case}", 1))
    kept = vibe("--am=mine.py", "--no-confirm", "--no-search")

    assert case.startswith('case "')
    assert "The given AM: 1 broken" in kept.output
    assert (kept.status, case in kept.output) == (0, False)


def test_a_provider_failure_is_one_sentence_with_no_key(vibe, server, no_child, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = [failure(401, f"Bad key {KEY} or pa55word!\n\x1b[2J")]

    run = vibe(f"--base-url={server.url}?token=pa55word")

    assert run.status == 3
    assert "beside it. It said: Bad key [hidden] or [hidden]! \\x1b[2J\n" in run.output
    assert f"pytest-vibe --resume={run.log} --base-url ..." in run.output
    assert "pa55word" not in everything_in(run.log)
    assert server.paths == ["/v1/chat/completions?token=pa55word"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--spec=pump.fcdsl"], "Cannot find `pump.fcdsl`"),
        (["--am=missing.py"], "Cannot read missing.py"),
        (["--out=."], "it is a folder"),
        (["--out=pumps.md/am.py"], "Cannot write pumps.md/am.py"),
        (["--runs-folder=pumps.md"], "Cannot write pumps.md"),
        (["--improve=2"], "--improve needs a goal"),
        (["--search=many"], "--search must be a whole number"),
        (["--resume"], "There is no run to resume"),
        (["--replay=."], "has no run.json"),
        (["--base-url=localhost:8080"], "A base URL looks like"),
        (["--llm-command=cat", "--temperature=1"], "do not reach a command"),
    ],
)
def test_bad_usage_costs_nothing(vibe, server, arguments, cause):
    run = vibe(*arguments)

    assert (run.status, server.requests) == (2, [])
    assert cause in run.output
    assert not Path("vibe-runs").exists()


def test_a_command_is_never_logged(vibe, no_child):
    run = vibe("--llm-command=echo Sorry. # -k short", "--iterations=1")

    assert run.status == 1
    assert "-k short" not in everything_in(run.log) + run.output
    assert hidden_option(RunLog(run.log).read_header().model) == "--llm-command"


def test_a_nearly_full_disk_costs_nothing(vibe, server, monkeypatch):
    monkeypatch.setattr("pytest_fcl.limits.FREE_DISK_BYTES", 10**20)

    run = vibe()

    assert (run.status, server.requests) == (2, [])
    assert "is nearly full" in run.output


def test_several_specs_are_listed(vibe, project):
    shutil.copy("pumps.fcdsl", "other.fcdsl")

    assert "other.fcdsl, pumps.fcdsl" in vibe().output


@pytest.mark.parametrize("name", pumps.FILES)
def test_the_am_never_replaces_a_file_of_the_spec(vibe, server, name):
    run = vibe(f"--out={name}")
    assert (run.status, server.requests) == (2, [])
    assert f"would replace {name}" in run.output


def test_code_is_left_alone_and_an_am_with_a_key_is_not_sent(vibe, server, no_child, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "group_ids")
    monkeypatch.setenv("MY_TOKEN", KEY)
    Path("mine.py").write_text(f"{pumps.ALWAYS_RUNS}# {KEY}")
    assert (vibe("--am=mine.py").status, server.requests) == (2, [])

    server.script = [reply(pumps.VALID)]
    run = vibe("--no-confirm", "--no-search")
    assert Path("generated.py").read_text() == pumps.VALID
    assert "MY_TOKEN" in run.output
    assert "SORT_KEY" not in run.output


def test_resuming_takes_no_finished_run_for_a_busy_one_and_writes_where_it_is_told(
    vibe, server, no_child, project, monkeypatch
):
    server.script = [reply(pumps.VALID)]
    finished = vibe("--no-confirm", "--no-search").log.resolve()
    busy = shutil.copytree(finished, finished.with_name("later"), copy_function=shutil.copy)
    with locked(busy):
        assert "Another pytest-vibe is at work" in vibe("--resume").output

    monkeypatch.chdir(project.parent)
    assert vibe(f"--resume={finished}", "--out=here.py").status == 0
    assert (project.parent / "here.py").read_text() == pumps.VALID
