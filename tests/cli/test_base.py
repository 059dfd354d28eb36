import inspect
import runpy

from tests.spec.samples import ADSL, changed, write


def test_the_module_is_written_where_the_am_imports_it_from_and_can_be_renewed(command, tmp_path):
    write(tmp_path)
    assert command("base").status == 0
    write(tmp_path, adsl=changed(ADSL, "assign_fleet", "dispatch"))
    assert command("base").status == 0
    base = runpy.run_path(tmp_path / "depot/base.py")["DepotAdaptation"]
    assert base.__abstractmethods__ == {"dispatch"}
    assert inspect.get_annotations(base.dispatch)["components"] == "list[Van | Lorry]"


def test_a_file_of_the_users_is_kept(command, tmp_path):
    (tmp_path / "dragon.py").write_text("mine")
    done = command("base", "dragon")
    assert (done.status, (tmp_path / "dragon.py").read_text()) == (2, "mine")
    assert "--out" in done.err


def test_out(command, tmp_path):
    command("base", "dragon.adsl", "--out", "other.py")
    printed = command("base", "dragon", "--out", "-").out
    assert "class DragonHuntAdaptation(" in printed
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"other.py": printed}
