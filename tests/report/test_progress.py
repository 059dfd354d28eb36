from pytest_fcl.report import progress


def test_only_a_long_sweep_shows_progress(capfd, monkeypatch):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    shown = progress.Progress(shown=True)
    for now in range(25):
        shown.show("night", now * 100, 2500)
    shown.clear()
    shown.close()
    assert capfd.readouterr().err == "\nnight: 1,000 of 2,500 runs\nnight: 2,000 of 2,500 runs\n"
