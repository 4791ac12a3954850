"""Versioned prompts. The instructions are one message and the user's text another, so text stays data."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evalkit.models.ledger import Record
from evalkit.models.replies import read_json_reply, schema_validator, without_reasoning
from evalkit.tables.read import PathLike, read_text
from evalkit.tables.write import to_json


def sha256(content: str | bytes) -> str:
    """The SHA-256 of bytes, or of a text in UTF-8."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


@dataclass(frozen=True)
class Prompt:
    """Instructions, the JSON Schema of the reply (None for plain text), and a name and version for records."""

    text: str
    schema: Mapping[str, Any] | None = field(default=None, hash=False)
    name: str = "custom"
    version: int | str = 1

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise ValueError("The prompt must be a text that says what to do with each document.")
        if self.schema is not None and not isinstance(self.schema, Mapping):
            raise TypeError(f"schema must be a JSON Schema as a dict, not {type(self.schema).__name__}.")

    def __repr__(self) -> str:
        return f"Prompt({self.name!r}, version {self.version})"

    @cached_property
    def system(self) -> str:
        """The system message. It spells out the schema, as not every server can enforce one."""
        if self.schema is None:
            return self.text
        return f"{self.text.rstrip()}\n\nReply with JSON only, following this JSON Schema:\n{to_json(self.schema)}"

    @cached_property
    def validator(self) -> Any:
        """The checker of replies, or None for plain text."""
        return None if self.schema is None else schema_validator(self.schema)

    def messages(self, text: str) -> list[dict[str, str]]:
        """The chat for one text."""
        return [{"role": "system", "content": self.system}, {"role": "user", "content": text}]

    def answer(self, record: Record) -> tuple[Any, str]:
        """The text or JSON value in a ledger record and "", or None and the reason why it has none."""
        if record.get("error"):
            return None, ": ".join(filter(None, [record["error"], record.get("detail")]))
        answer = without_reasoning(record["output"])
        if answer is None:
            return None, "incomplete reply: it ends inside its reasoning"
        return (answer, "") if self.schema is None else read_json_reply(answer, self.validator)


def read_prompt(path: PathLike) -> Prompt:
    """A TOML file with `version`, `text` and, for a JSON reply, `schema` (JSON in a string)."""
    path = Path(path).expanduser()
    try:
        given = tomllib.loads(read_text(path))
        schema = json.loads(given["schema"]) if "schema" in given else None
        return Prompt(given["text"].strip(), schema, given.get("name", path.stem), given["version"])
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path.name} is not a prompt file ({error!r}). It needs TOML with version, text and optionally schema."
        ) from None
