"""Asking an LLM judge about many texts. Every finder that takes `judge=` is built on this.

A finder reads its prompt file, redacts each whole text, and sends pieces of the result:

    text = endpoint.redacted(report)
    pieces = [text.part(start, end) for start, end in spans]
    [answer] = ask_judge(endpoint, prompt, [{"sentences": numbered(pieces)}])
    rows, reason = by_number(answer, "sentences", len(pieces))  # no rows and a reason, if it failed
    span = pieces[0].locate(rows[0]["quote"])  # offsets into `report`; None means INVENTED_QUOTE
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.models import ledger
from evalkit.models.calls import Call, answered, make_calls
from evalkit.models.endpoint import Endpoint
from evalkit.models.prompts import Prompt, sha256
from evalkit.models.redaction import Redacted, redact_values, redaction_rules
from evalkit.models.weights import cache_folder
from evalkit.tables.samples import digest
from evalkit.tables.write import to_json
from evalkit.text.sentences import Span, cut_to_length, sentence_spans

INVENTED_QUOTE = "invented quote"  # the start of the reason for a finding whose quote is not in the text


class Answer(NamedTuple):
    """A reply that follows the prompt's schema, or None and the reason why there is none."""

    value: Any
    reason: str


def judge_ledger(endpoint: Endpoint) -> Path:
    """The file in which this endpoint's judge calls are booked. Delete it to have them made again."""
    default = cache_folder() / "judge" / f"{digest([endpoint.base_url, endpoint.model])}.jsonl"
    return Path(endpoint.ledger or default).expanduser()


def judge_settings(endpoint: Endpoint, prompt: Prompt) -> dict[str, str]:
    """Everything that shapes a judge's findings, as settings for `signature`."""
    check_judge(endpoint)
    shaping = [
        endpoint.settings,
        endpoint.json_mode,
        endpoint.max_characters,
        redaction_rules(endpoint.redact),
    ]
    return {
        "judge": endpoint.model,
        "prompt": f"{prompt.name}-v{prompt.version}@{sha256(prompt.system)[:7]}",
        "temperature": "default" if endpoint.temperature is None else f"{endpoint.temperature:g}",
        "parameters": digest(shaping),
    }


def ask_judge(endpoint: Endpoint, prompt: Prompt, items: Iterable[Mapping[str, Any]]) -> list[Answer]:
    """One answer per item. An item holds the texts to judge, nested as you like, and is sent as JSON.

    Plain strings are redacted here. Equal items are asked once, and one that the ledger answers not at all.
    """
    check_judge(endpoint)
    calls = []
    for item in items:
        text = to_json(redact_values(item, endpoint.redacted))
        request = to_json([endpoint.base_url, endpoint.request(prompt.messages(text), prompt.schema)])
        calls.append(Call(sha256(request), text, {"step": prompt.name}))
    path, distinct = judge_ledger(endpoint), {call.id: call for call in calls}
    last = {record["call"]: record for record in ledger.records(path) if record["call"] in distinct}
    new = [call for call in distinct.values() if not _settled(last.get(call.id, {}))]
    path.parent.mkdir(0o700, parents=True, exist_ok=True)  # replies quote the user's texts
    last |= make_calls(endpoint, prompt, new, path, endpoint.redacted, last)
    return [Answer(*prompt.answer(last[call.id])) for call in calls]


def _settled(record: ledger.Record) -> bool:
    # The remedy for a cut prompt is a larger window on the server, which changes nothing in the request.
    return answered(record) and record.get("error") != "input probably truncated"


def numbered(texts: Iterable[str | Redacted]) -> list[dict[str, Any]]:
    """Texts as [{"id": 1, "text": ...}], for a reply that `by_number` can check."""
    return [{"id": number, "text": text} for number, text in enumerate(texts, 1)]


def by_number(answer: Answer, field: str, count: int) -> tuple[list[dict[str, Any]], str]:
    """The list `field` of a reply in the order of its ids, if they are exactly 1 to `count`; else a reason."""
    if answer.reason:
        return [], answer.reason
    rows = sorted(answer.value.get(field, []), key=lambda row: row["id"])
    if [row["id"] for row in rows] != list(range(1, count + 1)):
        return (
            [],
            f"unreadable reply: {len(rows)} verdicts on {field}, where one for each of {count} was asked for",
        )
    return rows, ""


def batches(pieces: Sequence[Redacted], characters: int, most: int) -> list[range]:
    """Consecutive pieces in groups of at most `most` pieces and, unless one alone is longer, `characters`."""
    groups, first, size = [], 0, 0
    for at, piece in enumerate(pieces):
        if at > first and (at - first == most or size + len(piece.text) > characters):
            groups.append(range(first, at))
            first, size = at, 0
        size += len(piece.text)
    return [*groups, range(first, len(pieces))] if pieces else []


def windows(text: str, characters: int) -> list[Span]:
    """Spans of at most `characters` that cover the text, break between sentences if they can, and overlap."""
    if len(text) <= characters:
        return [(0, len(text))]
    overlap = characters // 5
    pieces = [piece for span in sentence_spans(text) for piece in cut_to_length(text, span, 4 * overlap)]
    starts, ends = [start for start, _ in pieces], [end for _, end in pieces]
    spans, first = [], 0
    while first < len(pieces):
        past = bisect_right(ends, starts[first] + characters)
        spans.append((starts[first], ends[past - 1]))
        if past == len(pieces):
            break
        first = bisect_left(starts, max(ends[past - 1] - overlap, ends[past] - characters))
    return spans or [(0, 0)]


def check_judge(endpoint: object) -> None:
    """Stop if what was passed as `judge=` is not an endpoint."""
    if not isinstance(endpoint, Endpoint):
        raise TypeError(
            f"judge= takes an evalkit.Endpoint(base_url, model), or None for the local model, "
            f"not {type(endpoint).__name__}."
        )
