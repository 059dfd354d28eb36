import re
from contextlib import closing
from types import SimpleNamespace

from pytest_fcl.report import progress
from pytest_fcl.verifier.job import make_job
from pytest_fcl.verifier.run_options import RunOptions
from pytest_fcl.verifier.verify import verify_state
from pytest_fcl.verifier.workers import LocalWorker
from tests.adaptation.systems import dragon_am


def test_only_a_long_sweep_shows_progress(capfd, monkeypatch):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    shown = progress.Progress(shown=True)
    for now in range(25):
        shown.show("night", now * 100, 2500)
    shown.clear()
    shown.close()
    assert capfd.readouterr().err.splitlines()[1:] == [
        "night: 1,000 of 2,500 runs in 10 s, about 15 s left",
        "night: 2,000 of 2,500 runs in 20 s",
    ]


def test_a_slow_am_shows_progress_within_a_run_and_within_a_block(capfd, monkeypatch, tmp_path):
    """Each step takes a minute. With the clock in its reach, the AM has one run at a time."""
    now = 0

    def pass_a_minute(self):
        nonlocal now
        now += 60
        refresh(self)

    refresh = progress.Progress.refresh
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(progress.Progress, "refresh", pass_a_minute)
    (tmp_path / "am.py").write_text(dragon_am(head="import time"))
    job = make_job(tmp_path / "am.py", "dragon.fcdsl", RunOptions(runs=4))
    with (
        closing(progress.Progress(shown=True)) as shown,
        closing(LocalWorker(job, progress=shown)) as worker,
    ):
        verify_state(job, job.plans[0], worker, shown.show)
    told = capfd.readouterr().err
    assert ": 0 of 4 runs in 10 min\n" in told
    assert re.search(r": 2 of 4 runs in \d+ min, about \d+ min left\n", told)
