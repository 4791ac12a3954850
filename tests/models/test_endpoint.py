"""The client against a mock on loopback. Endpoints with other hosts are only described, never called."""

import pickle
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from evalkit import Endpoint
from evalkit.models import calls, client, ledger
from evalkit.models.prompts import Prompt
from tests.mock_server import MockServer, Reply

KEY = "plain0key0with0no0known0prefix"


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


@pytest.fixture
def call(server, tmp_path, monkeypatch):
    """Makes calls, and returns each one's last record and the whole ledger."""
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.001)

    def make(texts=("text",), url=server.url, **options):
        endpoint, path = Endpoint(url, "mock", **options), tmp_path / "ledger.jsonl"
        batch = [calls.Call(str(at), text, {}) for at, text in enumerate(texts)]
        last = calls.make_calls(endpoint, Prompt("Summarise."), batch, path, endpoint.redacted, {})
        return [last[one.id] for one in batch], list(ledger.records(path))

    return make


def test_importing_evalkit_does_not_import_the_sdk():
    code = (
        "import evalkit, sys; evalkit.Endpoint('http://localhost/v1', 'm'); sys.exit('openai' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_nothing_from_openai_variables_is_sent(call, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    call()
    call(api_key_env="MY_KEY")
    assert [request.headers.get("authorization") for request in server.requests] == [None, f"Bearer {KEY}"]
    assert "ambient" not in str(server.requests)
    assert server.requests[0].path == "/v1/chat/completions"


def test_the_key_is_never_stored_or_shown(call, server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("MY_KEY", KEY)
    server.answer = lambda request: Reply(status=401, error={"message": f"{'x' * 420} wrong: {KEY}"})
    [last], _ = call(api_key_env="MY_KEY")
    endpoint = Endpoint(server.url, "mock", api_key_env="MY_KEY")
    shown = [
        last,
        caplog.text,
        endpoint,
        vars(endpoint),
        pickle.dumps(endpoint),
        (tmp_path / "ledger.jsonl").read_bytes(),
    ]
    assert KEY[:8] not in str(shown)
    assert "api_key_env" in last["detail"]


def test_an_unset_key_stops_before_any_request(call, server):
    with pytest.raises(ValueError, match="EVALKIT_TEST_UNSET is not set"):
        call(api_key_env="EVALKIT_TEST_UNSET")
    with pytest.raises(ValueError, match="is not set") as error:
        call(api_key_env=KEY)
    assert KEY not in str(error.value)
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_url": "localhost:8000"}, "http"),
        ({"base_url": "http://localhost:port/v1"}, "http"),
        ({"base_url": "http://ann:hunter2@localhost/v1"}, "credentials"),
        ({"base_url": "http://localhost/v1?key=hunter2"}, "credentials"),
        ({"api_key_env": "sk-hunter2"}, "name of a variable"),
        ({"parameters": {"api_key": "hunter2hunter2"}}, "cannot hold a key"),
        ({"parameters": {"stream": True}}, "cannot set"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"json_mode": "yes"}, "json_mode must be"),
        ({"model": ""}, "model must be"),
    ],
)
def test_a_bad_setting_is_named_without_repeating_a_secret(options, message):
    with pytest.raises(ValueError, match=message) as error:
        Endpoint(**{"base_url": "http://localhost/v1", "model": "m"} | options)
    assert "hunter2" not in str(error.value)


def test_request_fields_follow_the_server():
    assert Endpoint("https://api.openai.com/v1", "m").settings == {"max_completion_tokens": 4096}
    assert Endpoint("http://localhost/v1", "m", temperature=0, parameters={"top_k": 5}).settings == {
        "temperature": 0,
        "max_tokens": 4096,
        "top_k": 5,
    }
    modes = {"object": "json_object", "schema": "json_schema", "prompt": None}
    for mode, sent in modes.items():
        body = Endpoint("http://localhost/v1", "m", json_mode=mode).request([], {"type": "object"})
        assert body.get("response_format", {}).get("type") == sent
    assert "JSON" in Prompt("Summarise.", {"type": "object"}).system
    hosts = {"localhost": True, "127.0.0.2": True, "[::1]": True, "localhost.example": False}
    assert {host: Endpoint(f"http://{host}/v1", "m").is_local for host in hosts} == hosts


def test_no_redirect_and_no_proxy_for_loopback(call, server, monkeypatch):
    with MockServer() as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        server.answer = lambda request: Reply(
            status=307, headers={"location": f"{other.url}/chat/completions"}
        )
        [last], _ = call()
    assert (len(server.requests), other.requests, last["error"]) == (1, [], "HTTP 307")


def test_rate_limit_waits_as_told_and_skips_nothing(call, server):
    server.answer = lambda r: Reply(status=429, headers={"Retry-After": "1"}) if r.number == 2 else r.text
    last, booked = call(["a", "b", "c"], concurrency=1)
    assert [record["output"] for record in last] == ["a", "b", "c"]
    assert [(r["attempt"], r["status"], r["waited"]) for r in booked] == [
        (1, 200, 0),
        (1, 429, 0),
        (2, 200, 1),
        (1, 200, 0),
    ]
    assert server.requests[2].time - server.requests[1].time >= 0.98  # the clock's resolution


def test_retry_after_may_be_a_date_or_nonsense():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert client._retry_after(later) == pytest.approx(3600, abs=300)
    assert [client._retry_after(text) for text in ("", "soon", "-3", "nan", "1.5")] == [0, 0, 0, 0, 1.5]


QUOTA = {"message": "You exceeded your quota", "code": "insufficient_quota"}


@pytest.mark.parametrize(
    ("reply", "requests", "errors"),
    [
        *[(Reply(status=s), 6, [f"HTTP {s}"] * 2) for s in (408, 409, 429, 500, 502, 503)],
        *[(Reply(status=s), 2, [f"HTTP {s}"] * 2) for s in (400, 403, 422)],
        *[(Reply(status=s), 1, [f"HTTP {s}", "not sent"]) for s in (401, 402, 404)],
        (Reply(status=429, error=QUOTA), 1, ["HTTP 429", "not sent"]),
        (Reply(status=429, error={"type": "insufficient_quota"}), 1, ["HTTP 429", "not sent"]),
        (Reply(status=429, error=QUOTA | {"message": "Throttled by DashScope"}), 6, ["HTTP 429"] * 2),
        (Reply(status=429, headers={"Retry-After": "3600"}), 2, ["HTTP 429"] * 2),
        (Reply(status=500, error={"type": "exceed_context_size_error"}), 2, ["input too long"] * 2),
        (Reply(status=400, error={"code": "data_inspection_failed"}), 2, ["refused"] * 2),
        (Reply(status=502, raw=b"<html>Bad gateway"), 6, ["HTTP 502"] * 2),
        (Reply(hang_up=True), 6, ["connection lost"] * 2),
        (Reply(raw=b"<html>Sign in"), 2, ["not a chat reply"] * 2),
        (Reply(raw=b'{"choices": [7], "usage": 3}'), 2, ["not a chat reply"] * 2),
        (Reply(raw=b"[" * 100_000), 2, ["not a chat reply"] * 2),
        (Reply(raw=b" " * (client.MAX_REPLY_BYTES + 1)), 2, ["reply too large"] * 2),
        (Reply("half", "length"), 2, ["truncated reply"] * 2),
        (Reply("", "content_filter"), 2, ["refused"] * 2),
        (Reply(None, message={"refusal": "No."}), 2, ["refused"] * 2),
        *[(Reply("text", finish), 2, ["incomplete reply"] * 2) for finish in (None, "abort", "repetition")],
        (Reply(None), 2, ["incomplete reply"] * 2),
        (Reply("<think>and so"), 2, ["incomplete reply"] * 2),
        (Reply(""), 2, [None, None]),
    ],
)
def test_what_is_retried_what_fails_and_what_stops_the_run(call, server, reply, requests, errors):
    server.answer = lambda request: reply
    last, booked = call(["a", "b"], concurrency=1, retries=2)
    assert [record.get("error") for record in last] == errors
    assert len(server.requests) == len(booked) == requests


@pytest.mark.parametrize("reply", [Reply("late", delay=60), Reply("x" * 2000, trickle=0.03)])
def test_a_silent_or_trickling_server_times_out(call, server, reply):
    server.answer = lambda request: reply
    _, booked = call(timeout=0.2, retries=1)
    assert [record["error"] for record in booked] == ["time-out"] * 2


def test_a_server_that_is_down_is_not_tried_for_every_call(call):
    with socket.socket() as reserved:  # bound, so that nothing else can be listening there
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        last, _ = call("abcde", url, concurrency=1, retries=0, timeout=1)
    assert [record["error"] for record in last] == ["no connection"] * 3 + ["not sent"] * 2


def test_concurrency_is_bounded(call, server):
    server.answer = lambda request: Reply(request.text, delay=0.03)
    last, _ = call("abcdefghijkl", concurrency=3)
    assert "".join(record["output"] for record in last) == "abcdefghijkl"
    assert server.most_at_once <= 3


def test_usage_is_booked_as_reported(call, server):
    details = {
        "prompt_tokens_details": {"cached_tokens": 4},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    usage = {
        "a": {"prompt_tokens": 10, "completion_tokens": 5, **details},
        "b": {"prompt_tokens": 10, "completion_tokens": 5, "prompt_cache_hit_tokens": 6},
        "c": False,
        "d": {"prompt_tokens": -1, "completion_tokens": "many"},
    }
    server.answer = lambda request: Reply("ok", usage=usage[request.text])
    last, _ = call("abcd")
    expected = [[10, 4, 5, 2], [10, 6, 5, None], [None] * 4, [None] * 4]
    assert [[record[name] for name in ledger.TOKENS] for record in last] == expected


@pytest.mark.parametrize(
    ("text", "counted", "error"),
    [
        ("word " * 6000, 2050, "input probably truncated"),
        ("仓库盘点。" * 1500, 2050, "input probably truncated"),
        ("word " * 6000, 6100, None),
        ("仓库盘点。" * 1500, 3900, None),
        ("word " * 50, 10, None),
    ],
    ids=range(5),
)
def test_a_prompt_that_the_server_cut_is_flagged(call, server, text, counted, error):
    server.answer = lambda request: Reply("ok", usage={"prompt_tokens": counted, "completion_tokens": 1})
    assert call([text])[0][0].get("error") == error


def test_conditions_are_booked_and_only_the_first_call_is_cold(call):
    stated = {"hardware": "one laptop", "quantisation": "Q4", "region": "here", "network": "wired"}
    _, booked = call("ab", concurrency=1, start="cold", **stated)
    assert [record["start"] for record in booked] == ["cold", "warm"]
    assert all(stated.items() <= record.items() and record["started"] <= record["ended"] for record in booked)
