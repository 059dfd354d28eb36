"""The spec that loops work on, and the starting or reopening of a run's log for it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text
from pytest_fcl.spec.load import load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.spec.specification import Architecture
from pytest_fcl.vibe.exits import InputError
from pytest_fcl.vibe.keys import HIDDEN, Keys
from pytest_fcl.vibe.prompt import render_prompt
from pytest_fcl.vibe.providers.provider import Provider
from pytest_fcl.vibe.run_log import Header, RunLog
from pytest_fcl.vibe.settings import Model, Rules
from pytest_fcl.vibe.verification.inputs import InputWatch
from pytest_fcl.vibe.verification.process import VerifierProcess


class Project:
    def __init__(self, spec_path: Path, keys: Keys) -> None:
        self.spec = load_spec(spec_path)
        if self.spec.architecture is None:
            raise FclError(f"{spec_path} has no architecture, and the loop needs one.")
        self.architecture = self.spec.architecture
        self.keys = keys
        self.name = _portable_name(spec_path)
        texts = [read_text(spec_path), read_text(self.architecture.path)]
        words = " ".join([*texts, self.architecture.description]).split()
        self.digest = hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]
        paths = spec_path, self.architecture.path, self.architecture.description_path
        spec_files, code_files = list(filter(None, paths)), _code_files(self.architecture)
        self._own_files = [*spec_files, *code_files]
        self.watch = InputWatch(spec_files, code_files, keys)
        self.verifier = VerifierProcess(self.name, keys, self.watch)

    @property
    def inputs(self) -> list[Path]:
        """The files that a verdict is known to rest on."""
        return [path for path in (*self._own_files, *self.watch.paths) if path.exists()]

    def prompt(self, rules: Rules) -> str:
        template = None if rules.template is None else Path(rules.template)
        prompt = render_prompt(self.spec, rules.requirements, template, rules.timeout)
        self.keys.refuse_in(prompt, "The prompt")
        for state in self.spec.states:
            self.keys.refuse_in(state.slug, "The name of an initial state")
        return prompt

    def sign(self, wanted: Header, log: RunLog, provider: Provider) -> Header:
        """The header as it is logged: tied to this spec and folder, and with no key."""
        model = wanted.model
        public = msgspec.structs.replace(
            model,
            base_url=model.base_url and self.keys.redact_url(model.base_url),
            llm_command=model.llm_command and HIDDEN,  # any of its words may be a key
            settings=self.keys.redact_settings(model.settings),
        )
        return msgspec.structs.replace(
            wanted,
            origin=self.keys.redact(provider.origin),
            spec=self.name,
            spec_digest=self.digest,
            working_folder=os.path.relpath(Path.cwd(), log.folder.resolve()),
            model=public,
            model_digest=self.model_digest(model),
        )

    def model_digest(self, model: Model) -> str:
        """Of what shapes its replies. A server may move, and a key may change."""
        traits = model.name, sorted(model.settings.items()), model.llm_command, model.replay
        return hashlib.sha256(self.keys.redact(ascii(traits)).encode()).hexdigest()[:8]

    def require_unchanged(self, log: RunLog, rules: Rules) -> None:
        """A run's verdicts and feedback mean nothing under another spec or other rules."""
        saved = log.read_header()
        if saved.spec_digest != self.digest:
            raise InputError(
                f"The spec has changed since {log.folder} began, so that run cannot be resumed."
            )
        for name, was in msgspec.structs.asdict(saved.rules).items():
            if getattr(rules, name) != was:
                raise FclError(
                    f"{log.folder} began with {name} = {was}, and a resumed run keeps that; "
                    "leave it as it was, or start a new run."
                )


def _code_files(architecture: Architecture) -> list[Path]:
    paths = [Path("conftest.py"), *(module.path for module in architecture.interface.modules)]
    if architecture.simulator:
        paths.append(architecture.path.parent / architecture.simulator.parts[0])
    return [path for path in paths if path.is_file()]


def _portable_name(spec_path: Path) -> str:
    """What finds the spec again from this folder, with no absolute path."""
    with suppress(FclError):
        if find_spec(spec_path.name).samefile(spec_path):
            return spec_path.name
    return os.path.relpath(spec_path.resolve())
