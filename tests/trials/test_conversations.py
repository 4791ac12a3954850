import hashlib
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit.models.redaction import Redacted
from evalkit.trials.conversations import fit_budget, turn_starts

MESSAGES = [{"role": "user", "content": "盘点了吗？"}, {"role": "assistant", "content": "Yes.\nOn Friday."}]
TEXT = "User: 盘点了吗？\n\nAssistant: Yes.\nOn Friday."


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


PARTS = [
    {"type": "thinking", "thinking": "hidden"},
    {"type": "text", "text": "Yes."},
    {"type": "text", "text": "On Friday."},
]


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        *[("007.jsonl", lines(*MESSAGES), encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk")],
        ("007.jsonl", lines(*({"id": n} | message for n, message in enumerate(MESSAGES))), "utf-8"),
        (
            "007.jsonl",
            lines({"type": "start"}, *({"type": "event", "message": m} for m in MESSAGES)),
            "utf-8",
        ),
        (
            "007.jsonl",
            lines(MESSAGES[0], {"role": "assistant", "content": PARTS}, {"role": "tool", "content": None}),
            "utf-8",
        ),
        ("007.json", json.dumps(MESSAGES, indent=2), "utf-8"),
        ("all.jsonl", lines({"ID": "007", "Messages": MESSAGES}), "utf-8"),
        (
            "all.jsonl",
            lines(*({"session_id": "007", "from": m["role"], "value": m["content"]} for m in MESSAGES)),
            "utf-8",
        ),
        (
            "all.csv",
            '聊天记录\r\n会话编号;角色;内容\r\n\r\n007;用户;盘点了吗？\r\n007;助手;"Yes.\r\nOn Friday."\r\n',
            "gbk",
        ),
    ],
    ids=range(11),
)
def test_the_usual_layouts_load_alike(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(raw := content.encode(encoding))
    [row] = ek.trials.load_conversations(tmp_path, categories={"007": "long"}).itertuples()
    assert (row.doc_id, row.category, row.source, row.raw_sha256) == (
        "007",
        "long",
        TEXT,
        hashlib.sha256(raw).hexdigest(),
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no messages"),
        (lines(*MESSAGES) + '{"role": ', "not valid JSON"),
        (lines(MESSAGES[0], {"content": "who?"}), "message 2 has no role"),
        (lines(MESSAGES[0], 7), "record 2 is not a message"),
        (lines({"words": "x"}), "No 'role' or 'content'"),
        (lines({"messages": MESSAGES}, {"messages": "text"}), "conversation 2"),
        (lines(*[{"id": 1, "messages": MESSAGES}] * 2), "Two conversations"),
        ("[" * 500 + "]" * 500, "nested"),
    ],
    ids=range(8),
)
def test_a_faulty_file_is_explained(tmp_path, content, message):
    (tmp_path / "chat.jsonl").write_text(content, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        ek.trials.load_conversations(tmp_path / "chat.jsonl")


@given(st.lists(st.integers(1, 400), min_size=1, max_size=9), st.integers(1, 2500))
def test_the_budget_keeps_the_ends_and_accounts_for_every_cut(sizes, budget):
    turns = [f"User: {'问' * size}\n\nAssistant: {at}" for at, size in enumerate(sizes)]
    source = "\n\n".join(turns)
    text, cuts = fit_budget(Redacted(source), turn_starts(source, None), len(source), budget)
    assert text.startswith(turns[0]) and text.endswith("\n\n".join(turns[-2:]))
    assert all(1 < cut["turn"] < len(turns) - 1 for cut in cuts)
    marked = [int(piece.split()[0]) for piece in text.split("[")[1:]]
    assert sum(marked) == sum(cut["characters"] for cut in cuts)
    assert (text == source) == (not cuts) and len(text) <= len(source)
    if len(source) <= budget or len("".join(turns[:1] + turns[-2:])) + 30 <= budget:
        assert len(text) <= budget


def test_a_cut_is_recorded_and_never_splits_a_secret(server, tmp_path):
    said = ["first", "x" * 40 + " sk-" + "a1" * 30 + " " + "y" * 300 + "\n\nUser: quoted", "third", "last"]
    records = [{"role": role, "content": text} for text in said for role in ("user", "assistant")]
    (tmp_path / "chat.jsonl").write_text(lines(*records))
    documents = pd.concat(
        [ek.trials.load_conversations(tmp_path), pd.DataFrame({"doc_id": ["plain"], "source": "z" * 300})]
    )
    ek.run_models(
        documents, ek.Endpoint(server.url, "m", concurrency=1), "Summarise.", tmp_path / "trial", budget=190
    )
    frozen = ek.trials.inputs(tmp_path / "trial")
    assert frozen["source"].tolist() == [request.text for request in server.requests]
    assert "sk-" not in frozen["source"][0] and frozen["characters"].tolist() == [190, 300]
    assert [[cut["turn"] for cut in cuts] for cuts in frozen["cuts"]] == [[2], []]
    assert frozen["over_budget"].tolist() == [False, True]
