"""What xdist's workers are told when they start."""

import tempfile
from functools import cached_property
from typing import Any

import pytest

from pytest_fcl.verifier.job import Job

AM_KEY = "fcl_am"
"""Under this key the workers get the AM, so that all of them verify the same text."""
FOLDER_KEY = "fcl_folder"
"""Under this key the workers of this machine get a folder that they share."""


class Distribution:
    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._config = config
        self._am = job.am

    @cached_property
    def _folder(self) -> str:
        folder = tempfile.TemporaryDirectory(prefix="pytest-fcl-", ignore_cleanup_errors=True)
        self._config.add_cleanup(folder.cleanup)
        return folder.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._am:
            node.workerinput[AM_KEY] = {
                "source": self._am.source,
                "unreadable": self._am.unreadable,
            }
        if node.gateway.spec.popen and not node.gateway.spec.via:
            node.workerinput[FOLDER_KEY] = self._folder
