import socket
import ssl
import subprocess
from importlib.util import find_spec

import pytest

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.vibe.providers import ContextFullError, Model, ProviderError, Reply, Request
from pytest_fcl.vibe.providers.openai_server import Server
from pytest_fcl.vibe.providers.registry import find_provider
from pytest_fcl.vibe.settings import override_model
from tests.vibe.server import DRIP, HANG, STALL, Response, completion, failure, piece, stream

SERVER = "pytest_fcl.vibe.providers.openai_server"
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def ask(*texts, iteration=1, progress=None, **model):
    roles = ["user", "assistant"] * 2
    messages = [{"role": roles[i], "content": text} for i, text in enumerate(texts or ["Hi"])]
    request = Request(iteration, messages, print, progress or (lambda characters: None))
    return find_provider(Model(**model)).ask(request)


def gemini(status, message, *details):
    return Response([{"error": {"code": status, "message": message, "details": details}}], status)


def whole(content, **more):
    return Response({"choices": [{"message": {"content": content}}], **more})


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits before retries, which take no time here."""
    waited = []
    monkeypatch.setattr("pytest_fcl.vibe.providers.openai_chat.sleep", waited.append)
    return waited


def test_a_reply_is_streamed_and_no_key_is_needed(server):
    server.script, progress = ["Hel\u2028lo"], []

    reply = ask(base_url=server.url, progress=progress.append, settings={"top_k": 3})

    assert reply == Reply("Hel\u2028lo", "complete", 1000, 100)
    assert progress == [3, 6, 6]
    assert server.requests[0] == {
        "model": "gpt-5-mini",
        "messages": [{"role": "user", "content": "Hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "top_k": 3,
    }


def test_a_key_goes_only_to_the_server_that_it_is_for(server, monkeypatch):
    server.script = ["Hello"]
    monkeypatch.setenv("OPENAI_API_KEY", "of-openai\r\n")
    monkeypatch.setenv("OPENAI_ORG_ID", "of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: of-openai\nauthorization: of-openai")
    monkeypatch.setenv("MINE", "mine")
    assert Server(Model()).key == "of-openai"  # which sends nothing

    ask(base_url=server.url)
    ask(base_url=server.url, api_key_env="MINE")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    ask(base_url=server.url)
    assert "of-openai" not in "".join(map(str, server.headers))
    monkeypatch.delenv("OPENAI_CUSTOM_HEADERS")
    ask()

    assert server.keys == ["none", "mine", "none", "of-openai"]


def test_a_named_key_does_not_follow_to_another_server():
    logged = Model(base_url="http://127.0.0.1:1/v1?[hidden]", api_key_env="MINE")

    assert override_model(logged, {"base_url": "http://127.0.0.1:1/v1?a=b"}).api_key_env == "MINE"
    assert override_model(logged, {"base_url": "http://127.0.0.1:2/v1"}).api_key_env is None


def test_a_missing_or_damaged_key_is_named(monkeypatch):
    with pytest.raises(ProviderError, match="check OPENAI_API_KEY"):
        Server(Model())
    with pytest.raises(ProviderError, match=r"^That variable is not set"):
        ask(llm_command="cat", api_key_env="gsk_theKeyItself")
    monkeypatch.setenv("OPENAI_API_KEY", "“abc”")
    with pytest.raises(ProviderError, match="copy it again"):
        Server(Model())


@pytest.mark.parametrize(
    ("response", "advice", "requests"),
    [
        (failure(401, "No key"), "--api-key-env.*OPENAI_API_KEY goes only to OpenAI", 1),
        (failure(404, "Unknown", "model_not_found"), "has no model `gpt-5-mini`", 1),
        (Response("404 page not found", 404), "often ends in /v1. It said: 404 page not", 1),
        (Response("<html>Log in</html>"), "often ends in /v1.*Log in", 1),
        (failure(429, QUOTA, "insufficient_quota"), "quota is spent", 1),
        (gemini(429, QUOTA, {"quotaId": "RequestsPerDayPerProject"}), "quota is spent", 1),
        (failure(429, "Slow down"), "rate limit", 5),
        (failure(429, "Come tomorrow", retry_after="80000"), "rate limit", 1),
        (failure(503, "Down"), "try again later", 5),
        (failure(400, "Unsupported value: 'temperature'"), "settings.*'temperature'", 1),
        (gemini(400, "No such field"), "It said: No such field$", 1),
        (Response({"error": {"code": 502, "message": "Busy"}}), "keeps failing.*Busy", 5),
        (Response({"error": {"code": 402, "message": "Pay"}}), "quota is spent", 1),
        (Response({"choices": [{"error": {"message": "Lost"}}]}), "keeps failing.*Lost", 5),
        (stream(piece("a"), {"error": {"code": "server_error", "message": "Lost"}}), "Lost", 5),
        (completion("a", "error"), "ended with an error", 5),
        (completion("a", "abort"), "ended with an error", 5),
        (completion("a", "insufficient_system_resource"), "ended with an error", 5),
        (stream(piece("a"), end="error: Lost\n\ndata: [DONE]\n\n"), "Lost", 5),
        (stream(piece("a"), end='event: error\ndata: {"message": "Lost"}\n\n'), "Lost", 5),
        (stream({"error": {"message": "Too many tokens per minute"}}), "rate limit", 5),
        (Response([{"error": {"code": 503, "message": "Busy"}}]), "keeps failing.*Busy", 5),
        (Response({"error": "Unexpected endpoint or method."}), "often ends in /v1", 1),
        (gemini(400, "API key not valid."), "wants a valid key", 1),
        (whole(None, usage=None), "was empty", 5),
        (Response("\n \n"), "broke off", 5),
        (Response("data: {}\n\n", headers={"Content-Length": 99}), "Cannot reach", 5),
        (stream(piece("a"), end=""), "broke off", 5),
        (stream(piece("a"), end='data: {"choi'), "broke off", 5),
    ],
)
def test_a_failure_says_what_to_do(server, response, advice, requests):
    server.script = [response]

    with pytest.raises(ProviderError, match=advice) as caught:
        ask(base_url=server.url)

    assert caught.type is ProviderError
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    "response",
    [
        failure(400, "Too much", "context_length_exceeded"),
        failure(500, "the request exceeds the available context size"),
        failure(413, "Too much"),
        failure(400, "Please reduce the length of the messages or completion."),
        stream(end='error: {"code": 400, "message": "It exceeds the context size"}\n\n'),
        stream(piece("", "length"), {"usage": {"prompt_tokens": 4095, "completion_tokens": 1}}),
        failure(429, "Request too large for gpt on tokens per min: Limit 30, Requested 40"),
        gemini(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    ],
)
def test_a_full_context_is_known_in_its_several_forms(server, response):
    server.script = [response]
    with pytest.raises(ContextFullError):
        ask(base_url=server.url)


def test_rate_limits_are_waited_out(server, pauses):
    server.script = [
        gemini(429, f"{QUOTA} Please retry in 26.5s.", {"quotaId": "TokensPerModelPerMinute"}),
        failure(429, "Slow down", retry_after="7"),
        failure(429, "Tokens per minute limit exceeded - too many tokens processed."),
        failure(429, "Too many tokens, please wait before trying again."),
        "Hello",
    ]

    assert ask(base_url=server.url).text == "Hello"
    assert pauses == [26.5, 7, 16, 45]


def test_a_request_is_put_as_the_server_wants_it(server, pauses):
    server.script = [
        failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        Response({"message": {"detail": [{"loc": ["body", "stream_options"]}]}}, 422),
        failure(400, "Your organization must be verified to stream this model."),
        whole("Hello"),
    ]

    assert ask(base_url=server.url, settings={"max_tokens": 9}).text == "Hello"
    del server.requests[-1]["model"], server.requests[-1]["messages"]
    assert (server.requests[-1], pauses) == ({"stream": False, "max_completion_tokens": 9}, [])


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (completion(""), Reply("", "complete", 1000, 100)),
        (Response(completion("a").body), Reply("a", "complete", 1000, 100)),
        (completion("a", "model_length"), Reply("a", "cut-off", 1000, 100)),
        (completion("", "content_filter: RECITATION"), Reply("", "refused", 1000, 100)),
        (whole([{"text": "a"}]), Reply("a", output_tokens=0)),
        (stream(piece(reasoning="hmm " * 9), piece("a", "stop")), Reply("a", output_tokens=9)),
        (
            whole("a", usage={"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 905}),
            Reply("a", "complete", 5, 900),
        ),
        (completion("a", "length"), Reply("a", "cut-off", 1000, 100)),
        (completion("", "content_filter"), Reply("", "refused", 1000, 100)),
        (completion("aa" * limits.REPLY_BYTES), Reply("", "too-long", output_tokens=500_000)),
    ],
)
def test_replies_are_made_uniform(server, response, expected):
    server.script = [response]
    assert ask(base_url=server.url) == expected


def test_a_server_that_is_down_or_takes_no_connection_is_named(monkeypatch):
    monkeypatch.setattr(f"{SERVER}._CONNECT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(ProviderError, match=r"Cannot reach 127.*refused"):
            ask(base_url=url)
        deaf.listen(0)
        with (
            socket.create_connection(deaf.getsockname()),  # which fills its queue
            pytest.raises(ProviderError, match=r"Cannot reach 127.*timed out"),
        ):
            ask(base_url=url)


def test_a_bad_certificate_is_named(server, tmp_path):
    pem = tmp_path / "own.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, server_side=True)

    with pytest.raises(ProviderError, match=r"not trusted \(self.signed.*SSL_CERT_FILE"):
        ask(base_url=server.url.replace("http", "https"))


def test_a_proxy_is_not_used_for_loopback_and_is_named_when_it_fails(server, monkeypatch):
    server.script = ["Hello"]
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        monkeypatch.setenv("ALL_PROXY", f"http://{address}")
        assert ask(base_url=server.url).text == "Hello"

        monkeypatch.setattr(f"{SERVER}._is_loopback", lambda host: False)
        with pytest.raises(ProviderError, match="through the proxy"):
            ask(base_url=server.url)
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        with pytest.raises(ProviderError, match="the proxy" if find_spec("socksio") else "SOCKS"):
            ask(base_url=server.url)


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


@pytest.mark.parametrize("step", [HANG, STALL, DRIP], ids=["hang", "stall", "drip"])
def test_a_slow_body_times_out_and_is_not_paid_for_twice(server, step):
    server.script = [step]
    with pytest.raises(ProviderError, match="did not answer in time"):
        ask(base_url=server.url, request_timeout=0.3)
    assert len(server.requests) == 1
