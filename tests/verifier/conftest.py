import pytest

import pytest_fcl
from tests.plugin import lamps


@pytest.fixture
def verify_lamps(tmp_path):
    """Calls `verify` in this process, on an AM given as its source."""

    def run(source, spec=lamps.SPEC, simulator=lamps.SIMULATOR, **options):
        lamps.write(tmp_path, source, spec, simulator)
        return pytest_fcl.verify(tmp_path / "generated.py", tmp_path / "lamps.fcdsl", **options)

    return run
