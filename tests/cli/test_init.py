import shlex

import pytest


def test_a_new_project_is_clean_and_passes_by_the_printed_command(
    command, run_pytest, tmp_path, monkeypatch
):
    done = command("init", "work/ma chaudière")
    cd, folder, _, program, *arguments = shlex.split(done.out.splitlines()[-1])
    assert (done.status, cd, program) == (0, "cd", "pytest")
    assert run_pytest(tmp_path / folder, *arguments).status == 0
    monkeypatch.chdir(folder)
    assert command("lint").out == "ma chaudière.fcdsl: no mistakes, no warnings.\n"


def test_nothing_is_written_if_a_file_would_be_replaced(command, tmp_path):
    (tmp_path / "simulator.py").write_text("mine")
    done = command("init", ".")
    assert done.status == 2
    assert "simulator.py" in done.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"simulator.py": "mine"}


@pytest.mark.parametrize(("name", "message"), [('a"b', "cannot name"), ("file", "Cannot write")])
def test_a_name_that_cannot_be_used(command, tmp_path, name, message):
    (tmp_path / "file").touch()
    done = command("init", name)
    assert done.status == 2
    assert message in done.err
