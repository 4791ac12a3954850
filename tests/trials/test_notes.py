import json

import pandas as pd
import pytest

import evalkit as ek

SOURCE = (
    "User: The export stalls.\n\nAssistant: Raise the batch size to 500. Then run `sync  --all`.\n"
    "Do not restart the worker at night.\n\nUser: 盘点改到周五，因为周一人手不够。"
)


def sample(**fields):
    note = {"title": "Export stalls", "summary": "", "key_conclusions": [], "code_snippets": [], "tags": []}
    return pd.DataFrame({"source": [SOURCE], "candidate": json.dumps(note | fields)})


@pytest.mark.parametrize(
    ("conclusion", "evidence"),
    [
        ("1. raise the batch size", "Raise the batch size"),
        ("The batch size should be raised to 500.", "Assistant: Raise the batch size to 500."),
        ("周一人手不够，盘点改到周五", "User: 盘点改到周五，因为周一人手不够。"),
        ("Raise the batch size to 50", None),
        ("Buy a faster disk for the export.", None),
        ("仓库需要新的货架", None),
        ("the", None),
    ],
)
def test_conclusions_are_located(conclusion, evidence):
    [found] = ek.trials.trace_notes(sample(key_conclusions=[conclusion])).itertuples()
    assert (
        SOURCE[found.evidence_start : found.evidence_end] if found.verdict == "located" else None
    ) == evidence


def test_a_repeat_is_not_a_contrast():
    base = "Restart the slow export worker with batch size 500 every night"
    said = [
        base,
        "Every night, restart slow export workers with batch size 500.",
        f"Do not {base}",
        base.replace("5", "9"),
    ]
    assert ek.trials.trace_notes(sample(key_conclusions=said))["repeats"].tolist() == [pd.NA, 1, pd.NA, pd.NA]


def test_code_must_come_from_the_input():
    code = ["sync --all", {"code": "```sh\nsync --all\n```", "language": "sh"}, "SYNC --all", "sync --al", ""]
    assert (
        ek.trials.trace_notes(sample(code_snippets=code))["verdict"].tolist()
        == ["located"] * 2 + ["not located"] * 3
    )


def test_soft_limits_stand_apart_from_parse_failures():
    good = sample(title="盘" * 20, key_conclusions=["The export stalls", "The export stalls", "Buy disks"])
    others = pd.DataFrame({"source": SOURCE, "candidate": ['{"title": "x"}', "", None, None]})
    others["reason"] = ["", "", "unreadable reply: not JSON", "time-out"]
    scores = ek.trials.check_notes(pd.concat([good, sample(title="盘" * 21, code_snippets=["ls"]), others]))
    assert scores["parsed"].tolist() == [True, True, False, False, False, pd.NA]
    assert scores["title_fits"].tolist() == scores["conclusions_fit"].tolist() == [True, False] + [pd.NA] * 4
    assert scores[["unlocated", "repeated", "invented_code"]].head(2).to_numpy().tolist() == [
        [1, 1, 0],
        [0, 0, 1],
    ]
    assert scores["reason"].iloc[-1] == "time-out"
    assert ek.trials.check_notes(good.head(0)).empty and ek.trials.trace_notes(good.head(0)).empty
