"""Opt-in: a real server, with a model too small to succeed. See docs/architecture.md."""

import json
import os

import pytest

URL = os.environ.get("VIBE_TEST_BASE_URL")
MODEL = os.environ.get("VIBE_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.skipif(not URL, reason="VIBE_TEST_BASE_URL names no server")
def test_a_small_model_ends_cleanly_with_no_valid_am(vibe, project):
    options = [f"--base-url={URL}", f"--model={MODEL}", "--max-tokens=120"]

    run = vibe("--spec=dragon.fcdsl", "--iterations=2", *options)

    print(run.output)
    assert run.status == 1
    assert "No valid AM after 2 iterations" in run.output
    assert not (project / "generated.py").exists()
    first, second = (json.loads(path.read_text()) for path in sorted(run.log.glob("*/reply.json")))
    assert not first["estimated"]
    assert second["input_tokens"] > first["input_tokens"] + first["output_tokens"]
