"""One request to an endpoint, through the `openai` SDK with its unsafe defaults turned off."""

import math
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NamedTuple

import httpx2
import openai

from evalkit.models.endpoint import Endpoint
from evalkit.models.ledger import Record
from evalkit.models.replies import read_reply

MAX_REPLY_BYTES = 8 << 20
# The SDK adds headers from OPENAI_* variables, which belong to another account than this endpoint's.
_HEADERS = {"accept": "application/json", "content-type": "application/json", "accept-encoding": "identity"}
_REMEDIES = {
    401: "check the key in the variable that api_key_env names",
    402: "the account's balance is spent",
    404: "check the model's id and base_url, which usually ends in /v1",
}


class Attempt(NamedTuple):
    """The ledger fields of one request, and what to do next."""

    record: Record
    retry: bool = False
    retry_after: float = 0
    halt: bool = False  # every other request to this endpoint would fail alike


class _TooLarge(Exception):
    pass


class _Bounded(httpx2.SyncByteStream):
    """A server that trickles bytes never meets the client's own time-out, which restarts at each one."""

    def __init__(self, stream: Any, deadline: float) -> None:
        self.stream, self.deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self.stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise _TooLarge
            if time.monotonic() > self.deadline:
                raise httpx2.ReadTimeout("the reply took too long")
            yield chunk

    def close(self) -> None:
        self.stream.close()


@contextmanager
def clients(endpoint: Endpoint) -> Iterator[Callable[[], openai.OpenAI]]:
    """A function that gives each thread its own client, as threads that share one queue for its pool."""
    key = endpoint.key()
    if endpoint.is_local and endpoint.base_url.startswith("http:"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody; loading certificates is slow
    else:
        tls = httpx2.create_ssl_context()
    with ExitStack() as opened:
        of_thread = cache(lambda _: opened.enter_context(_connect(endpoint, key, tls)))
        yield lambda: of_thread(threading.get_ident())


def _connect(endpoint: Endpoint, key: str | None, tls: ssl.SSLContext) -> openai.OpenAI:
    """A client that sends only this endpoint's key, follows no redirect and never retries by itself."""
    headers = _HEADERS | {"user-agent": "evalkit"} | ({"authorization": f"Bearer {key}"} if key else {})

    def before(request: httpx2.Request) -> None:
        own = {"host": request.url.netloc.decode(), "content-length": str(len(request.content))}
        request.headers = httpx2.Headers(own | headers)
        request.extensions["deadline"] = time.monotonic() + endpoint.timeout

    def after(response: httpx2.Response) -> None:
        response.stream = _Bounded(response.stream, response.request.extensions["deadline"])

    http = httpx2.Client(
        follow_redirects=False,
        trust_env=not endpoint.is_local,
        verify=tls,
        event_hooks={"request": [before], "response": [after]},
    )
    timeout = httpx2.Timeout(endpoint.timeout, connect=min(endpoint.timeout, 10))
    return openai.OpenAI(
        base_url=endpoint.base_url, api_key="unused", max_retries=0, timeout=timeout, http_client=http
    )


def send(client: openai.OpenAI, endpoint: Endpoint, body: dict[str, Any]) -> Attempt:
    """Make one request. Whatever the server or the network does, the result is a record."""
    try:
        response = client.post("/chat/completions", cast_to=httpx2.Response, body=body)
    except openai.APIStatusError as error:
        return _rejection(error, endpoint)
    except (openai.APIConnectionError, httpx2.HTTPError, _TooLarge) as error:
        cause = error.__cause__ or error
        if isinstance(error, _TooLarge) or isinstance(cause, _TooLarge):
            return Attempt({"error": "reply too large", "detail": f"more than {MAX_REPLY_BYTES >> 20} MiB"})
        if isinstance(cause, httpx2.TimeoutException) and not isinstance(cause, httpx2.ConnectTimeout):
            return Attempt({"error": "time-out", "detail": f"no reply within {endpoint.timeout:g} s"}, True)
        unreachable = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        detail = f"{cause or type(cause).__name__} ({endpoint.base_url})"
        return Attempt(
            {"error": "no connection" if unreachable else "connection lost", "detail": detail}, True
        )
    sent = "\n".join(message["content"] for message in body["messages"])
    return Attempt({"status": response.status_code} | read_reply(response.content, sent))


def _rejection(error: openai.APIStatusError, endpoint: Endpoint) -> Attempt:
    status, body = error.status_code, error.body
    said = str(body.get("message") or body if isinstance(body, dict) else body or "")
    codes = [str(code) for code in (error.type, error.code) if code]
    remedy, moved = _REMEDIES.get(status, ""), 300 <= status < 400
    if moved:
        remedy = "redirects are not followed; put the final address in base_url"
    elif status == 400 and "response_format" in said:
        remedy = "try another json_mode"
    # DashScope uses OpenAI's code for a spent budget also for throttling, which clears.
    throttles = any(
        name in f"{endpoint.host} {said}".lower() for name in ("aliyun", "alibabacloud", "dashscope")
    )
    spent = status == 429 and "insufficient_quota" in codes and not throttles
    too_long = any(code in ("exceed_context_size_error", "context_length_exceeded") for code in codes)
    detail = "; ".join(filter(None, [remedy, *dict.fromkeys(codes), said]))
    name = (
        "input too long" if too_long else "refused" if "data_inspection_failed" in codes else f"HTTP {status}"
    )
    return Attempt(
        {"status": status, "error": name, "detail": detail},
        retry=(status in (408, 409, 429) or status >= 500) and not spent and not too_long,
        retry_after=_retry_after(error.response.headers.get("retry-after", "")),
        halt=status in _REMEDIES or moved or spent,
    )


def _retry_after(header: str) -> float:
    """Seconds to wait, from a number or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
        except (ValueError, OverflowError):
            return 0
    return 0 if math.isnan(seconds) else max(seconds, 0)
