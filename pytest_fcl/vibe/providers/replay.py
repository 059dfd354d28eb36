"""The replies of a saved run, given again in their order."""

from pathlib import Path

from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.providers.provider import Reply, Request
from pytest_fcl.vibe.run_log import RunLog


class ReplayProvider:
    """It does not read the requests, so a recording outlasts changes to prompt and feedback."""

    def __init__(self, folder: Path) -> None:
        self._log = RunLog(folder)
        header = self._log.read_header()
        self.origin = f"a recording, so no model is asked ({header.note or header.origin})"

    def ask(self, request: Request) -> Reply:
        saved = self._log.read_reply(request.iteration)
        if saved is None:
            raise ProviderError(
                f"The recording in {self._log.folder} has no {request.iteration:02}/reply.md; "
                "go on with a model, by --resume with --model, --base-url or --llm-command."
            )
        text, receipt = saved
        return Reply(text, receipt.stop, input_tokens=0, output_tokens=0)
