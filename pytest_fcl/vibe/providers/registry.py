"""Finding the provider for a model."""

import os
from pathlib import Path

import pluggy

from pytest_fcl.errors import FclError
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.local_command import CommandProvider
from pytest_fcl.vibe.providers.provider import PROJECT, Provider, ProviderHooks, hookimpl
from pytest_fcl.vibe.providers.replay import ReplayProvider
from pytest_fcl.vibe.settings import Model


class _BuiltIn:
    @hookimpl(trylast=True)
    def pytest_vibe_provider(self, model: Model) -> Provider:
        if model.replay is not None:
            return ReplayProvider(Path(model.replay))
        if model.llm_command is not None:
            return CommandProvider(model.llm_command, model)
        from pytest_fcl.vibe.providers.openai_chat import OpenAiProvider  # slow to import

        return OpenAiProvider(model)


def find_provider(model: Model) -> Provider:
    if [model.base_url, model.llm_command, model.replay].count(None) < 2:
        raise FclError("Give only one of a base URL, a command and a run to replay.")
    if model.api_key_env and not os.environ.get(model.api_key_env, "").strip():
        # A word that is not in capitals may be the key itself, given by mistake.
        name = model.api_key_env if model.api_key_env.isupper() else "That variable"
        raise ProviderError(f"{name} is not set. --api-key-env takes a variable's name.")
    plugins = pluggy.PluginManager(PROJECT)
    plugins.add_hookspecs(ProviderHooks)
    plugins.register(_BuiltIn())
    plugins.load_setuptools_entrypoints(PROJECT)
    provider: Provider = plugins.hook.pytest_vibe_provider(model=model)
    return provider
