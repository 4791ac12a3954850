"""Conversations from files of messages, and fitting them to a character budget."""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.models.prompts import sha256
from evalkit.models.redaction import Redacted
from evalkit.tables.columns import DOC_ID, Roles, blank, plain_name, require
from evalkit.tables.read import PathLike, read_json, read_table
from evalkit.tables.samples import id_text

_CONVERSATION_ID = ["conversation id", "session id", "chat id", "thread id", "会话编号", "会话id", "对话编号"]
DOCUMENT_ROLES: Roles = {
    "doc_id": [*DOC_ID, *_CONVERSATION_ID],
    "category": ["类别", "分类"],
    "reusable": ["可复用"],
}
_CONVERSATION_ROLES: Roles = {**DOCUMENT_ROLES, "messages": ["conversation", "conversations", "消息"]}
_MESSAGE_ROLES: Roles = {
    **DOCUMENT_ROLES,
    "doc_id": [*_CONVERSATION_ID, "document id", "文档编号"],  # a bare "id" is the message's own
    "role": ["from", "speaker", "sender", "author", "角色"],
    "content": ["text", "value", "message", "内容"],
}
_SPEAKERS = dict.fromkeys(["user", "human", "用户"], "User") | dict.fromkeys(
    ["assistant", "gpt", "ai", "bot", "model", "助手"], "Assistant"
)
_JSON, _SHEETS = (".jsonl", ".json", ".ndjson"), (".csv", ".tsv", ".xlsx")
_SHORTEST_STUB = 60  # characters; a turn cut shorter than this says nothing


def load_conversations(path: PathLike, categories: Mapping[str, str] | None = None) -> pd.DataFrame:
    """One row per conversation in a file or a folder: `doc_id`, `category`, `source`, `raw_sha256`, `messages`.

    A line is a message (`role`, `content`) or a whole conversation (`id`, `messages`). Without an id, a
    conversation is named after its file. `categories` gives categories by doc_id, where the files have none.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {str(path)!r} (looked from {Path.cwd()}).")
    inside = (f for f in path.rglob("*") if f.suffix.lower() in _JSON + _SHEETS and f.name[0] not in ".~")
    files = sorted(inside) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path.name} holds no .jsonl, .json, .csv, .tsv or .xlsx files.")
    rows = []
    for file in files:
        try:
            name = file.relative_to(path).with_suffix("").as_posix() if path.is_dir() else file.stem
            found = _conversations(file, name)
        except ValueError as error:
            raise ValueError(f"{file.name}: {str(error).removeprefix(f'{file.name}: ')}") from None
        raw = sha256(file.read_bytes())
        rows += [row | {"raw_sha256": raw} for row in found]
    table = pd.DataFrame(rows)
    if (twice := table["doc_id"].duplicated()).any():
        raise ValueError(f"Two conversations have the id {table['doc_id'][twice].iloc[0]!r}. Rename one.")
    if unknown := sorted(set(categories or {}) - set(table["doc_id"])):
        raise ValueError(f"categories names {unknown[0]!r}, which is not among {list(table['doc_id'][:30])}.")
    table["category"] = [(categories or {}).get(d, c) for d, c in table[["doc_id", "category"]].to_numpy()]
    return table.drop(columns="reusable") if table["reusable"].isna().all() else table


def _conversations(file: Path, name: str) -> list[dict[str, Any]]:
    if file.suffix.lower() not in _JSON:
        return _from_messages(read_table(file, _MESSAGE_ROLES), name)
    values = read_json(file)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values:
        raise ValueError("the file holds no messages.")
    records = _table([{"messages": value} if isinstance(value, list) else value for value in values])
    whole = read_table(records, {"messages": _CONVERSATION_ROLES["messages"]})
    if "messages" not in whole:
        return _from_messages(read_table(records, _MESSAGE_ROLES), name)
    whole, rows = read_table(whole, _CONVERSATION_ROLES), []
    for number, record in enumerate(whole.to_dict("records"), 1):
        try:
            if not isinstance(record["messages"], list) or not record["messages"]:
                raise ValueError("it has no list of messages.")
            messages = read_table(_table(record["messages"]), _MESSAGE_ROLES)
            rows.append(
                _document(messages, whole.iloc[[number - 1]], f"{name}-{number}" if len(whole) > 1 else name)
            )
        except ValueError as error:
            raise ValueError(f"conversation {number}: {error}") from None
    return rows


def _table(values: list[Any]) -> pd.DataFrame:
    """Coding assistants wrap each message in an event, and log other events between them."""
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise ValueError(
                f'record {number} is not a message such as {{"role": "user", "content": "..."}}.'
            )
    if any(isinstance(value.get("message"), dict) for value in values):
        events = [value for value in values if isinstance(value.get("message"), dict) or "role" in value]
        values = [
            {k: v for k, v in e.items() if k != "message"} | dict(e.get("message") or {}) for e in events
        ]
    return pd.DataFrame(values, dtype=object)


def _from_messages(table: pd.DataFrame, name: str) -> list[dict[str, Any]]:
    require(table, ["role", "content"], "messages")
    if table.empty:
        raise ValueError("the file holds no messages.")
    if "doc_id" not in table:
        return [_document(table, table, name)]
    if (unnamed := blank(table["doc_id"])).any():
        raise ValueError(
            f"message {unnamed.argmax() + 1} has no conversation id, though others have. Fill it in."
        )
    ids = table["doc_id"].map(lambda value: id_text(value).strip())
    return [_document(messages, messages, name) for _, messages in table.groupby(ids, sort=False)]


def _document(table: pd.DataFrame, about: pd.DataFrame, name: str) -> dict[str, Any]:
    require(table, ["role", "content"], "messages")
    if (unspoken := blank(table["role"])).any():
        raise ValueError(f"message {table.index[unspoken][0] + 1} has no role. Say who wrote it.")
    said = zip(map(str, table["role"]), map(_text, table["content"]), strict=True)
    messages = [
        {"role": _SPEAKERS.get(plain_name(r).rstrip(".:"), r.strip().title()), "content": t}
        for r, t in said
        if t
    ]
    if not messages:
        raise ValueError("no message holds any text.")
    given = {c: next(iter(about[c][~blank(about[c])]), None) if c in about else None for c in DOCUMENT_ROLES}
    return {
        "doc_id": name if given["doc_id"] is None else id_text(given["doc_id"]).strip(),
        "category": str(given["category"] or "").strip(),
        "reusable": given["reusable"],
        "source": "".join(_lines(messages)),
        "messages": messages,
    }


def _text(content: Any) -> str:
    """The visible text. A part that is not text, such as an image or a tool call, leaves its kind."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        inner = next((content[key] for key in ("text", "content", "parts") if key in content), None)
        kind = content.get("type", "attachment")
        return "" if kind in ("thinking", "reasoning") else f"[{kind}]" if inner is None else _text(inner)
    return "" if pd.isna(content) else id_text(content).replace("\r\n", "\n").strip()


def _lines(messages: list[dict[str, str]]) -> list[str]:
    return [("\n\n" if at else "") + f"{m['role']}: {m['content']}" for at, m in enumerate(messages)]


def turn_starts(source: str, messages: Any) -> list[int]:
    """Where each turn (a user's message and the replies to it) starts. Other text is taken by paragraph."""
    listed = isinstance(messages, list) and all(
        isinstance(m, dict) and {"role", "content"} <= set(m) for m in messages
    )
    if listed and "".join(lines := _lines(messages)) == source:
        roles, offsets = [message["role"] for message in messages], [0, *accumulate(map(len, lines))]
        opens = [at for at, role in enumerate(roles) if role == "User" and roles[at - 1 : at] != ["User"]]
        return [0, *(offsets[at] for at in (opens or range(len(roles)))[1:])]
    users = [match.start() for match in re.finditer(r"(?:\A|\n{1,2})(?:User|Human|用户)[:：]", source)]
    return [0, *(users[1:] if users else [m.start() for m in re.finditer(r"(?<=\S)\r?\n\r?\n", source)])]


class Fitted(NamedTuple):
    """A text within a budget if that can be had, and how many characters were cut from which turns."""

    text: str
    cuts: list[dict[str, int]]


def fit_budget(whole: Redacted, starts: list[int], length: int, budget: int | None) -> Fitted:
    """Keep the first turn and the last two whole, and share what is left of `budget` among the others."""
    if budget is None or len(whole.text) <= budget or len(starts) <= 3:
        return Fitted(whole.text, [])
    edges = [0, *(whole.position(start) for start in starts[1:]), whole.position(length)]
    first, *middle, second_last, last = (whole.text[start:end] for start, end in pairwise(edges))
    room = budget - len(first + second_last + last)
    share, left = 0, room
    for done, size in enumerate(sorted(map(len, middle))):  # short turns leave their spare room to long ones
        share = left // (len(middle) - done)
        if size > share:
            break
        left -= size
    if share >= _SHORTEST_STUB:
        kept = [turn if len(turn) <= share else turn[: share - len(_mark(len(turn)))] for turn in middle]
        text = "".join(k + _mark(len(t) - len(k)) for k, t in zip(kept, middle, strict=True))
    else:
        kept, text = [""] * len(middle), "\n\n" + _mark(sum(map(len, middle))).strip()
    if len(text) >= sum(map(len, middle)):
        return Fitted(whole.text, [])
    sizes = [len(turn) - len(stub) for turn, stub in zip(middle, kept, strict=True)]
    cuts = [{"turn": turn, "characters": size} for turn, size in enumerate(sizes, 2) if size]
    return Fitted(first + text + second_last + last, cuts)


def _mark(cut: int) -> str:
    return f" [{cut} characters cut]" if cut else ""
