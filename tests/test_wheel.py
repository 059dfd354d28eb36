import shutil
import zipfile

from tests.installation import ROOT


def test_the_wheel_holds_every_file_of_the_product_and_one_package(installed):
    with zipfile.ZipFile(installed.wheel) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {
        "pytest_fcl/" + path.relative_to(ROOT).as_posix().removeprefix("pytest_fcl/")
        for package in ("pytest_fcl", "domains", "specs")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert shipped == expected


def test_the_installation_does_not_lean_on_the_checkout(installed, tmp_path):
    script = "import pytest_fcl.domains.dragon as module; print(module.__file__)"
    assert installed.run(f"python -c '{script}'", tmp_path).stdout.startswith(str(installed.home))


def test_an_am_is_verified_in_an_otherwise_empty_folder(installed, tmp_path):
    shutil.copy(ROOT / "examples/dragon/valid.py", tmp_path / "generated.py")
    done = installed.run("pytest --am=generated.py --spec=dragon.fcdsl", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "28 of 28 items passed, in 100 runs" in done.stdout


def test_smart_farm_finds_its_map(installed, tmp_path):
    shutil.copy(ROOT / "examples/farm/valid.py", tmp_path / "generated.py")
    done = installed.run("pytest --am=generated.py --spec=farm.fcdsl --fcl-runs=1", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "30 of 30 items passed" in done.stdout


def test_pytest_in_a_clone_finds_the_bundled_specs(installed):
    """There it imports the clone's own package, and not the installed one."""
    options = "--am=examples/dragon/faulty.py --spec=dragon.fcdsl --fcl-case=no-warriors:124"
    done = installed.run(f"python -m pytest -p no:cacheprovider {options}", ROOT)
    assert "faulty.py is not valid" in done.stdout
