"""Blind review sheets: shuffled, without the models' names, and with the key kept elsewhere."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.models.prompts import sha256
from evalkit.models.redaction import Redact, redacted, redaction_rules
from evalkit.tables.columns import as_verdicts
from evalkit.tables.read import PathLike
from evalkit.tables.samples import KEYS, Key, as_samples, texts, unique_keys
from evalkit.tables.write import table_bytes, to_json, write_bytes
from evalkit.trials.folder import FORMAT, json_bytes, read_versioned
from evalkit.trials.notes import read_note

ITEMS = "items.json"
QUESTIONS = {
    "title": "Does it name the specific problem, without overstating the result? 是否点明具体问题，且不夸大？",
    "summary": "Does it keep the reasons and the conditions, and add no fact? 理由和条件是否都在，且无编造？",
    "key_conclusions": "Is each one in the transcript, and none a repeat? 是否条条有据，且互不重复？",
    "code_snippets": "Is the code from the transcript, and clear on its own? 代码是否出自对话，单看也能懂？",
    "tags": "Would they find this note, and do they follow your conventions? 能否凭它搜到，且合乎约定？",
}
SCALE = "Grade: meets / partly meets / does not meet（符合 / 部分符合 / 不符合）"
MASK = "[model]"
# Models introduce themselves by family or maker, whatever the endpoint is called.
_FAMILIES = (
    "chatgpt|openai|gpt-?[0-9][\\w.-]{0,20}|claude|anthropic|gemini|gemma|deepseek|qwen[0-9.]{0,4}|llama|mistral|"
    "smollm[0-9]?|hugging ?face|chatglm|kimi|moonshot|grok|alibaba cloud|通义千问|通义|深度求索|文心一言|豆包|智谱"
)
_LETTERS = "bcdfghjkmnpqrstvwxyz"  # no spreadsheet reads these as a number or a date
_LONGEST_CELL = 16_000  # characters; Excel's limit is 32,767 UTF-16 units
Items = dict[str, Any]


def review_sheets(
    samples: pd.DataFrame,
    folder: PathLike,
    reviewers: Sequence[str],
    key: PathLike,
    *,
    questions: Mapping[str, str] | None = None,
    seed: int = 0,
    redact: Redact = True,
) -> pd.DataFrame:
    """Write one XLSX sheet per reviewer into `folder`, and the key to the file `key`. One row per sheet.

    Samples with an output are reviewed, unless `reusable` says that their document deserved none. Notes get
    the five questions and other outputs one; `questions` gives your own, by field. A sheet that exists is
    left as it is, so this is safe to run again.
    """
    folder, key = Path(folder).expanduser(), Path(key).expanduser()
    if key.resolve().is_relative_to(folder.resolve()):
        raise ValueError(
            "The key must be kept outside the folder that the reviewers get. Choose another path."
        )
    reviewers = _checked_names(reviewers)
    samples = as_samples(samples, needs=["source", "candidate"])
    items, secret = _blind(samples[~gate_only(samples)], questions, seed, redact)
    earlier = read_items(folder) if (folder / ITEMS).exists() else items | {"reviewers": []}
    if earlier != items | {"reviewers": earlier["reviewers"]}:
        raise FileExistsError(
            f"{folder.name} holds the sheets for other outputs or questions. Use a new folder."
        )
    if key.exists() and read_versioned(key, "review key") != secret:
        raise FileExistsError(f"{key.name} is the key to other sheets. Choose another name.")
    items["reviewers"] = _checked_names(list(dict.fromkeys([*earlier["reviewers"], *reviewers])))
    if not key.exists():
        write_bytes(key, json_bytes(secret))
    if items != earlier:
        write_bytes(folder / ITEMS, json_bytes(items), overwrite=True)
    outputs = (text for item in items["items"].values() for text in item["fields"].values())
    for text in {*items["transcripts"].values(), *outputs}:
        if cell(text) != text:
            write_bytes(folder / _text_file(text), text.encode())
    rows = []
    for reviewer in reviewers:
        if new := not (path := folder / f"{reviewer}.xlsx").exists():
            write_bytes(path, table_bytes(_sheet(items, reviewer), ".xlsx"))
        rows.append((reviewer, path.name, len(items["items"]), len(items["questions"]), new))
    return pd.DataFrame(rows, columns=["reviewer", "sheet", "items", "fields", "new"])


def gate_only(samples: pd.DataFrame) -> pd.Series:
    """Where a document has nothing reusable. Writing a note on it is the gate's fault, and scored as that."""
    labels = as_verdicts(samples["reusable"]) if "reusable" in samples else pd.Series(True, samples.index)
    return ~labels.fillna(True).astype(bool)


def read_items(folder: PathLike) -> Items:
    """What a review's folder asks: questions, transcripts, items and reviewers. It names no model."""
    items = read_versioned(Path(folder).expanduser() / ITEMS, "review's list of items")
    if items["reviewers"]:
        _checked_names(items["reviewers"])
    return items


def order(items: Items, reviewer: str) -> list[str]:
    """The items in this reviewer's own shuffled order."""
    return sorted(items["items"], key=lambda item: sha256(f"{reviewer}\0{item}"))


def cell(text: str) -> str:
    """A text for a sheet. One that no cell can hold is not cut, but kept in a file beside the sheet."""
    return text if len(text) <= _LONGEST_CELL else f"Too long for a cell. Open {_text_file(text)}"


def fingerprint(candidate: str) -> str:
    """What ties a grade to the output that was graded."""
    return sha256(candidate.encode(errors="replace"))


def _text_file(text: str) -> str:
    return f"texts/{sha256(text)[:12]}.txt"


def _checked_names(reviewers: Sequence[str]) -> list[str]:
    names = [reviewers] if isinstance(reviewers, str) else list(reviewers)
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"\w(?:[\w -]{0,38}\w)?", name):
            raise ValueError(
                f"A reviewer's name becomes a file name: use letters, digits and hyphens, not {name!r}."
            )
    if not names or len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"Name each reviewer once, and at least one; got {names}.")
    return names


def _blind(
    samples: pd.DataFrame, questions: Mapping[str, str] | None, seed: int, redact: Redact
) -> tuple[Items, dict[str, Any]]:
    rows = zip(unique_keys(samples), texts(samples, "source"), texts(samples, "candidate"), strict=True)
    outputs = {keys: (source, candidate) for keys, source, candidate in rows if candidate is not None}
    if not outputs:
        raise ValueError("No sample has an output to review. See the samples' `reason` column.")
    if questions is None:
        notes = any(read_note(candidate)[0] for _, candidate in outputs.values())
        questions = QUESTIONS if notes else {"summary": QUESTIONS["summary"]}
    if taken := {*KEYS, "quality", "acceptable", "reason", "signature"} & set(questions) or not questions:
        raise ValueError(
            f"questions= needs at least one field, and none called like a score column: {taken}."
        )
    names, rules = _name_pattern(samples), redaction_rules(redact)
    items, secret, transcripts = {}, {}, {}
    for keys, (source, candidate) in outputs.items():
        if not source:
            raise ValueError(
                f"Document {keys[0]!r} has no source, so its output cannot be reviewed against it."
            )
        item, transcript = _item_id(seed, keys, candidate), redacted(source, rules).text
        said = {name.casefold() for name in names.findall(transcript)}  # any model may repeat these
        fields = {
            field: _masked(redacted(text, rules).text, names, said)
            for field, text in _fields(candidate, list(questions)).items()
        }
        transcripts[sha256(transcript)[:12]] = transcript
        items[item] = {"transcript": sha256(transcript)[:12], "fields": fields}
        secret[item] = dict(zip(KEYS, keys, strict=True)) | {"sha256": fingerprint(candidate)}
    listed = {"transcripts": dict(sorted(transcripts.items())), "items": dict(sorted(items.items()))}
    return {"format": FORMAT, "questions": dict(questions), **listed}, {"format": FORMAT, "items": secret}


def _item_id(seed: int, keys: Key, candidate: str) -> str:
    number = int(sha256(to_json([seed, keys, fingerprint(candidate)])), 16)
    letters = "".join(_LETTERS[number // len(_LETTERS) ** at % len(_LETTERS)] for at in range(12))
    return f"{letters[:4]}-{letters[4:8]}-{letters[8:]}"


def _name_pattern(samples: pd.DataFrame) -> re.Pattern[str]:
    given = {name for column in ("system", "model") for name in texts(samples, column) if name}
    given |= {part for name in given for part in (name.rpartition("/")[2], name.partition(":")[0])}
    # A system called "a" or "2" gives nothing away, and masking it would wreck every output.
    telling = [name for name in given if len(name) > (2 if name.isascii() else 1) and not name.isdigit()]
    choices = "|".join([*map(re.escape, sorted(telling, key=len, reverse=True)), _FAMILIES])
    return re.compile(f"(?<![a-z0-9])(?:{choices})(?![a-z0-9])", re.IGNORECASE)


def _masked(text: str, names: re.Pattern[str], allowed: set[str]) -> str:
    return names.sub(lambda match: match[0] if match[0].casefold() in allowed else MASK, text)


def _fields(candidate: str, asked: list[str]) -> dict[str, str]:
    """Each field laid out in one way, as a model's habits of formatting would identify it."""
    try:
        value = read_note(candidate)[0] or json.loads(candidate)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        return dict.fromkeys(asked, candidate.strip())
    return {field: _laid_out(value.get(field, value)) for field in asked}


def _laid_out(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(f"{number}. {_laid_out(item)}" for number, item in enumerate(value, 1))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_laid_out(value[name])}" for name in sorted(value))
    return value.strip() if isinstance(value, str) else to_json(value)


def _sheet(items: Items, reviewer: str) -> pd.DataFrame:
    rows = []
    for item in order(items, reviewer):
        entry = items["items"][item]
        transcript = cell(items["transcripts"][entry["transcript"]])
        for at, (field, question) in enumerate(items["questions"].items()):
            asked = f"{question}\n{SCALE}"
            rows.append(
                (item, "" if at else transcript, field, cell(entry["fields"][field]), asked, None, None, None)
            )
    return pd.DataFrame(
        rows, columns=["item", "transcript", "field", "output", "question", "grade", "quote", "comment"]
    )
