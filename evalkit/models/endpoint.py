"""A model behind an OpenAI-compatible server: where it is, how to ask it, and under what conditions."""

import ipaddress
import json
import os
import platform
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from evalkit.models.redaction import Redact, Redacted, redact, redacted, redaction_rules
from evalkit.tables.read import PathLike

MAX_CONCURRENCY = 256
_SHORTEST_KEY = 8  # a shorter one is a placeholder such as "EMPTY", and may be an ordinary word
_OWN_FIELDS = {"model", "messages", "stream", "n", "response_format", "max_tokens", "temperature"}


@dataclass(frozen=True, repr=False)
class Endpoint:
    """An OpenAI-compatible model, for `run_models` and for `judge=`. Naming it approves sending text to it.

    name: what tables call it; by default, `model`.
    api_key_env: the *name* of the environment variable that holds its key. No other variable is read.
    temperature, max_tokens: None leaves the field out. `parameters` adds any other request fields.
    json_mode: how a JSON reply is asked for. "object" works on every known server, "schema" makes the
        server enforce the schema, and "prompt" relies on the prompt alone.
    concurrency, retries, timeout: requests at once, further attempts a call, and seconds an attempt.
    redact: True, False, or further rules as {name: regular expression}.
    max_characters: the most text that a judge puts in one request. Lower it for a small context window.
    ledger: the file for judge calls; by default, one in the cache folder.
    hardware, quantisation, start ("cold" or "warm"), region, network: recorded with every attempt.
    """

    base_url: str
    model: str
    _: KW_ONLY
    name: str = ""
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = 4096
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    json_mode: Literal["object", "schema", "prompt"] = "object"
    concurrency: int = 4
    retries: int = 3
    timeout: float = 300
    redact: Redact = field(default=True, hash=False)
    max_characters: int = 24_000
    ledger: PathLike | None = None
    hardware: str | None = None
    quantisation: str | None = None
    start: Literal["cold", "warm"] | None = None
    region: str | None = None
    network: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise ValueError("model must be the model's id, as the server names it.")
        object.__setattr__(self, "base_url", _checked_url(self.base_url))
        object.__setattr__(self, "name", str(self.name or self.model).strip())
        variable = self.api_key_env  # if this is a key by mistake, the message must not repeat it
        if variable is not None and not (
            re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII) and redact(variable) == variable
        ):
            raise ValueError('api_key_env takes the name of a variable, such as "MY_API_KEY", not the key.')
        limits = {"concurrency": (1, MAX_CONCURRENCY), "retries": (0, 20), "max_characters": (200, 10**7)}
        for name, (low, high) in (
            limits | ({} if self.max_tokens is None else {"max_tokens": (1, 10**7)})
        ).items():
            if not isinstance(value := getattr(self, name), int) or not low <= value <= high:
                raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout <= 86_400:
            raise ValueError(f"timeout must be between 0 and 86,400 seconds, not {self.timeout!r}.")
        for name, allowed in {
            "json_mode": ("object", "schema", "prompt"),
            "start": ("cold", "warm", None),
        }.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        if taken := sorted(_OWN_FIELDS.intersection(self.parameters)):
            raise ValueError(
                f"parameters cannot set {taken}: use the Endpoint's own arguments, where it has one."
            )
        try:
            written = json.dumps([self.temperature, dict(self.parameters)], allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"temperature and parameters must be plain JSON values: {error}.") from None
        if redact(written) != written:
            raise ValueError(
                "parameters are saved with the results, so they cannot hold a key. Use api_key_env."
            )
        object.__setattr__(self, "parameters", json.loads(written)[1])
        redaction_rules(self.redact)

    def __repr__(self) -> str:
        return f"Endpoint({self.base_url!r}, {self.model!r}, name={self.name!r})"

    @property
    def host(self) -> str:
        """The server's name or address."""
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_local(self) -> bool:
        """Whether the server is on this machine."""
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host.rstrip(".").rpartition(".")[2] == "localhost"
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback or address.is_unspecified

    @property
    def settings(self) -> dict[str, Any]:
        """The request fields, besides the model and the messages, that shape a reply."""
        cap = (
            "max_completion_tokens"
            if self.host.endswith((".openai.com", ".openai.azure.com"))
            else "max_tokens"
        )
        cap = "max_completion_tokens" if "max_completion_tokens" in self.parameters else cap
        own = {"temperature": self.temperature, cap: self.max_tokens}
        return {name: value for name, value in own.items() if value is not None} | dict(self.parameters)

    @property
    def conditions(self) -> dict[str, Any]:
        """What a latency depends on. What nobody stated is None, except this machine's own processor."""
        here = f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs" if self.is_local else None
        stated = {name: getattr(self, name) for name in ("quantisation", "region", "network", "concurrency")}
        return {"hardware": self.hardware or here, **stated}

    def request(self, messages: list[dict[str, str]], schema: Mapping[str, Any] | None) -> dict[str, Any]:
        """The body of one chat request."""
        body = {"model": self.model, "messages": messages, **self.settings}
        if schema is not None and self.json_mode == "object":
            body["response_format"] = {"type": "json_object"}
        elif schema is not None and self.json_mode == "schema":
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": schema},
            }
        return body

    def key(self) -> str | None:
        """The key, read when it is needed and kept nowhere."""
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not re.fullmatch("[!-~]+", key):
            # Names are upper case by custom; anything else may be the key itself.
            variable = (
                self.api_key_env if re.fullmatch("[A-Z_]+[0-9]?", self.api_key_env) else "in api_key_env"
            )
            problem = "holds spaces or other characters that no key has" if key else "is not set"
            raise ValueError(f"The variable {variable} {problem}. Put the key for {self.name} in it.")
        return key

    def secrets(self) -> list[str]:
        """The key, if it is set, so that it can be removed from whatever repeats it."""
        key = os.environ.get(self.api_key_env, "").strip() if self.api_key_env else ""
        return [key] if len(key) >= _SHORTEST_KEY else []

    def redacted(self, text: str) -> Redacted:
        """`text` as this endpoint may see it."""
        return redacted(text, redaction_rules(self.redact), self.secrets())


def _checked_url(url: object) -> str:
    """No message repeats the address, which may hold a password."""
    advice = 'base_url must be an http(s) address such as "http://localhost:11434/v1".'
    try:
        parts = urlsplit(text := str(url).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise ValueError(advice) from None
    if not usable or re.search(r"[\s\\]", text):
        raise ValueError(advice)
    if "@" in parts.netloc or parts.query or parts.fragment or redact(text) != text:
        raise ValueError(
            "base_url is saved with the results, so it cannot hold credentials or a query. Use api_key_env."
        )
    return text.rstrip("/").removesuffix("/chat/completions")
