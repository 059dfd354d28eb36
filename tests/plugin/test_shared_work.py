import pytest
from filelock import FileLock

from pytest_fcl import SimulatorError
from pytest_fcl.plugin.sharing import Sharing


def results(folder, done, failing=None):
    def work(request):
        if request == failing:
            raise SimulatorError("It broke.")
        done.append(request)
        return request * 10

    return Sharing(folder, 2).map(work, range(5))


def test_a_request_that_was_claimed_and_never_finished_is_made_up_for(tmp_path):
    first, second = [], []

    def requests():
        with FileLock(tmp_path / "0-1.lock"):
            yield from range(5)

    worker = Sharing(tmp_path, 2)
    made = worker.map(lambda request: first.append(request) or request * 10, requests())
    assert list(made) == list(results(tmp_path, second)) == [0, 10, 20, 30, 40]
    assert (first, second) == ([0, 2, 3, 4, 1], [])


def test_an_error_comes_in_its_turn(tmp_path):
    made = results(tmp_path, [], failing=2)
    assert [next(made), next(made)] == [0, 10]
    with pytest.raises(SimulatorError):
        next(made)
