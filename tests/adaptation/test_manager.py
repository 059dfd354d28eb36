"""A verified AM at work in a program of one's own."""

import io
import subprocess
import sys

import pytest

from pytest_fcl import AmError, Assignment, FclError, Manager
from pytest_fcl.am.base_class import base_class_source
from tests.adaptation.systems import PORT_ADSL, port_am, port_spec, port_state


@pytest.fixture(params=[False, True], ids=["confined", "in-process"])
def manage(tmp_path, request):
    def start(am, adsl=PORT_ADSL, spec="port.adsl"):
        port_spec(tmp_path, adsl)
        (tmp_path / "am.py").write_text(am)
        return Manager(tmp_path / "am.py", tmp_path / spec, in_process=request.param)

    return start


def test_a_state_becomes_assignments(manage, capsys):
    state = port_state()
    with manage(port_am("print(step)")) as manager:
        manager.assign(state)
        assert manager.assign(state) == [
            Assignment(state["Cranes"][0], "Serving", state["ships"][0]),
            Assignment(state["Trucks"][0], "Parked"),
        ]
    assert capsys.readouterr().out == "1\n2\n"
    assert "port" not in sys.modules
    with pytest.raises(FclError, match="closed"):
        manager.assign(state)


def test_a_generic_fault_is_raised_with_the_assignments_that_stand(manage):
    with manage(port_am("components.clear()")) as manager, pytest.raises(AmError) as caught:
        manager.assign(port_state())
    assert "`work` did not assign Crane c1" in str(caught.value)
    assert [one.ensemble for one in caught.value.assignments] == ["Parked"]


def test_an_am_that_raised_is_loaded_afresh(manage):
    with manage(port_am("assert not vars(self); self.used = True")) as manager:
        manager.assign(port_state())
        with pytest.raises(AmError, match=r"In step 2, `work` raised AssertionError\n  am.py:4"):
            manager.assign(port_state())
        assert len(manager.assign(port_state())) == 2


def test_an_am_that_does_not_load_is_refused_at_once(manage):
    with pytest.raises(AmError, match=r"am\.py is empty"):
        manage("")


@pytest.mark.parametrize("manage", [False], indirect=True)
def test_a_confined_am_may_print_although_stdout_is_closed(manage, monkeypatch):
    closed = io.StringIO()
    closed.close()
    with manage(port_am("print(step)")) as manager:
        monkeypatch.setattr(sys, "stdout", closed)
        assert manager.assign(port_state())


def test_obligations_come_from_the_fcdsl(manage, capsys):
    am = port_am("print([one.constraint for one in environment.obligations])")
    with pytest.raises(FclError, match=r"name the \.fcdsl"):
        manage(am, PORT_ADSL + "with obligations")
    with manage(am, PORT_ADSL + "with obligations", "port.fcdsl") as manager:
        manager.assign(port_state())
        manager.assign(port_state())
    assert capsys.readouterr().out == "['Somebody serves.']\n[]\n"


TYPED_AM = """from port import AmEnvironment, Base, Crane, Truck

class Port(Base):
    def work(
        self, components: list[Crane | Truck], environment: AmEnvironment, group_ids: list[str],
        step: int,
    ) -> None:
        assert environment.tide.height > 0 and environment.ships[0].urgent
        for component in components:
            environment.assign_group(component, "rest")

    park = work

def mistakes(crane: Crane) -> None:
    crane.place.secret
    crane.load = 3
"""


def test_the_typed_base_module_serves_a_type_checker(tmp_path):
    architecture = port_spec(tmp_path, PORT_ADSL + "with obligations").architecture
    (tmp_path / "port.py").write_text(base_class_source(architecture, typed=True))
    (tmp_path / "am.py").write_text(TYPED_AM)
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "am.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split(":")[:2] for line in said.splitlines()] == [["am.py", "15"], ["am.py", "16"]]


@pytest.mark.parametrize("manage", [False], indirect=True)
def test_a_confined_am_may_import_the_types_of_its_base_module(manage):
    with manage(TYPED_AM) as manager:
        assert len(manager.assign(port_state())) == 2
