import socket

import pytest

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.vibe.providers import ContextFullError, Model, ProviderError, Reply, Request
from pytest_fcl.vibe.providers.lookup import find_provider
from pytest_fcl.vibe.providers.openai_chat import choose_key
from tests.vibe.server import DRIP, HANG, STALL, Response, completion, failure


def ask(*texts, iteration=1, notes=None, **model):
    roles = ["user", "assistant"] * 2
    messages = [{"role": roles[i], "content": text} for i, text in enumerate(texts or ["Hi"])]
    notify = ([] if notes is None else notes).append
    return find_provider(Model(**model)).ask(Request(iteration, messages, notify))


def test_only_the_model_and_the_messages_are_sent_and_no_key_is_needed(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = ["Hello"]

    assert ask() == Reply("Hello", "complete", 1000, 100)
    assert server.requests == [
        {"model": "gpt-5-mini", "messages": [{"role": "user", "content": "Hi"}]}
    ]


def test_settings_are_passed_on(server):
    server.script = ["Hello"]
    settings = {"reasoning_effort": "low", "max_tokens": 9, "top_k": 3}

    ask(base_url=server.url, settings=settings)

    assert server.requests[0].items() >= settings.items()


def test_a_missing_or_damaged_key_is_named(monkeypatch):
    with pytest.raises(ProviderError, match="OPENAI_API_KEY is not set"):
        choose_key(None)
    monkeypatch.setenv("OPENAI_API_KEY", "“abc”")
    with pytest.raises(ProviderError, match="copy it again"):
        choose_key(None)
    monkeypatch.setenv("OPENAI_API_KEY", "abc\r\n")
    assert choose_key(None) == "abc"


@pytest.mark.parametrize(
    ("response", "advice", "requests"),
    [
        (failure(401, "No key"), "set OPENAI_API_KEY", 1),
        (failure(403, "No"), "does not let this key", 1),
        (failure(404, "Unknown", "model_not_found"), "has no model `gpt-5-mini`", 1),
        (failure(429, "Pay", "insufficient_quota"), "quota is spent", 1),
        (failure(429, "Slow down"), "rate limit", 5),
        (failure(429, "Come tomorrow", retry_after="80000"), "rate limit", 1),
        (failure(503, "Down"), "try again later", 5),
        (failure(400, "Unsupported value: 'temperature'"), "settings.*'temperature'", 1),
        (Response("<html>Log in</html>"), "often ends in /v1.*Log in", 1),
        (Response({"choices": None, "error": "busy"}), "no chat completion.*busy", 1),
        (HANG, "raise --request-timeout", 1),
    ],
)
def test_a_failure_says_what_to_do(server, response, advice, requests):
    server.script = [response]

    with pytest.raises(ProviderError, match=advice):
        ask(base_url=server.url, request_timeout=0.5 if response is HANG else 60)

    assert len(server.requests) == requests


@pytest.mark.parametrize(
    "response",
    [
        failure(400, "Too much", "context_length_exceeded"),
        failure(500, "the request exceeds the available context size"),
        failure(413, "Too much"),
    ],
)
def test_a_full_context_is_known_in_its_several_forms(server, response):
    server.script = [response]
    with pytest.raises(ContextFullError):
        ask(base_url=server.url)


def test_a_rate_limit_is_waited_out(server):
    server.script, notes = [failure(429, "Slow down"), "Hello"], []

    assert ask(base_url=server.url, notes=notes).text == "Hello"
    assert "trying again" in notes[0]


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ProviderError, match="Cannot reach 127"):
            ask(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")


def test_a_server_that_cuts_the_conversation_is_noticed(server):
    server.script, notes = ["Hello"], []

    ask("word " * 4000, base_url=server.url, notes=notes)

    assert "read 1,000 tokens of about 5,000" in notes[0]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (Response({"choices": [{"message": {"content": None}}], "usage": None}), Reply("")),
        (Response({"choices": [{"message": {"content": [{"text": "a"}]}}]}), Reply("a")),
        (completion("a", "length"), Reply("a", "cut-off", 1000, 100)),
        (completion(None, "content_filter"), Reply("", "refused", 1000, 100)),
        (completion("a" * limits.REPLY_BYTES), Reply("", "too-long")),
    ],
)
def test_replies_are_made_uniform(server, response, expected):
    server.script = [response]
    assert ask(base_url=server.url) == expected


def test_a_command_reads_the_conversation():
    assert ask("Écris", llm_command="cat").text == "Écris"
    assert ask("a", "b", "c", llm_command="cat").text == (
        "=== user ===\na\n\n=== assistant ===\nb\n\n=== user ===\nc\n"
    )


def test_a_command_may_ignore_its_input_and_leave_a_process_behind():
    assert ask("a" * 500_000, llm_command="sleep 100 & echo done").text == "done\n"


def test_a_command_that_never_stops_printing_is_stopped():
    assert ask(llm_command="yes").stop == "too-long"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo Broke >&2; exit 7", "status 7.*Broke"),
        ("no-such-program", "not found"),
        ("true", "printed nothing"),
        ("sleep 100", "no reply in 0.5 s"),
    ],
)
def test_a_command_that_fails_is_named(command, cause):
    with pytest.raises(ProviderError, match=cause):
        ask(llm_command=command, request_timeout=0.5 if "sleep" in command else 60)


def test_a_recording_ends_and_has_a_version(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1}')
    with pytest.raises(ProviderError, match=r"has no 03/reply\.md"):
        ask(replay=str(tmp_path), iteration=3)
    (tmp_path / "run.json").write_text('{"format": 2, "rules": 0}')
    with pytest.raises(FclError, match="has format 2"):
        ask(replay=str(tmp_path))


@pytest.mark.parametrize("step", [STALL, DRIP], ids=["stall", "drip"])
def test_a_slow_body_times_out_and_is_not_paid_for_twice(server, step):
    server.script = [step]
    with pytest.raises(ProviderError, match="did not answer in time"):
        ask(base_url=server.url, request_timeout=0.3)
    assert len(server.requests) == 1
