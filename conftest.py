"""Fixtures that our tests share."""

pytest_plugins = ["pytester"]
