"""The labelled sentences that the report tagger is fitted and measured on."""

import json
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from evalkit.text.inline import plain
from evalkit.text.markdown import Passage, read_report
from evalkit.text.sentences import Span, is_chinese

OWN = Path(__file__).parent / "data" / "reports"
SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
NOT_LICENSED_FOR_FITTING = {"grok", "perplexity"}


@dataclass
class Sentence:
    """`part` is fit, tune, measure or unused. `whole` says that every live metaphor in it is marked."""

    batch: str
    part: str
    doc_id: str
    text: str
    count: int | None = None
    live: list[Span] = field(default_factory=list)
    literal: list[Span] = field(default_factory=list)
    whole: bool = True

    @property
    def lang(self) -> str:
        return "zh" if is_chinese(self.text) else "en"


def rows(path: Path) -> list[dict[str, Any]]:
    """The records of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def part_of(doc_id: str, system: str) -> str:
    """A third of the topics only ever measure. A quarter of the others choose the thresholds."""
    if int(doc_id) % 3 == 0:
        return "measure"
    return "unused" if system in NOT_LICENSED_FOR_FITTING else "tune" if int(doc_id) % 4 == 0 else "fit"


@cache
def reports() -> dict[tuple[str, str], str]:
    """The real reports, by topic and system."""
    return {
        (row["doc_id"], row["system"]): row["candidate"] for row in rows(SHARED / "reports" / "drb.jsonl")
    }


@cache
def _passages(doc_id: str, system: str) -> dict[Span, Passage]:
    return {passage.span(): passage for passage in read_report(reports()[doc_id, system]).passages}


def given() -> Iterator[Sentence]:
    """The model-labelled sentences that come with the reports."""
    for row in rows(SHARED / "reports" / "sentences.jsonl"):
        live = [(span["start"], span["end"]) for span in row["spans"]]
        yield Sentence(
            "given", part_of(row["doc_id"], row["system"]), row["doc_id"], row["text"], row["count"], live
        )


def labelled() -> Iterator[Sentence]:
    """This project's labels. They hold offsets only, so the text comes from the reports."""
    for row in rows(OWN / "labels.jsonl"):
        key, span = (row["doc_id"], row["system"]), (row["start"], row["end"])
        read = _passages(*key).get(span) or plain(reports()[key], *span)
        live, literal = (
            [
                (bisect_left(read.offsets, start), bisect_left(read.offsets, end))
                for start, end, *_ in row.get(name, [])
            ]
            for name in ("live", "literal")
        )
        whole = row["batch"] != "figures"
        yield Sentence(row["batch"], part_of(*key), key[0], read.text, row.get("count"), live, literal, whole)


def contrasts() -> Iterator[Sentence]:
    """Model-written sentences with [[live]] and ((literal)) uses marked."""
    for path in sorted(OWN.glob("contrast_*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            sentence = Sentence("contrast", "fit", "", "")
            for at, piece in enumerate(re.split(r"(\[\[.*?\]\]|\(\(.*?\)\))", line)):
                if at % 2:
                    marked = sentence.live if piece[0] == "[" else sentence.literal
                    piece = piece[2:-2]
                    marked.append((len(sentence.text), len(sentence.text + piece)))
                sentence.text += piece
            yield sentence


def factscore() -> Iterator[Sentence]:
    """People's fact counts. All biographies of one person are in the same part."""
    for row in rows(SHARED / "information" / "factscore.jsonl"):
        person = row["doc_id"].split("/")[0]
        part = ["measure", "measure", "tune", "fit", "fit", "fit"][zlib.crc32(person.encode()) % 6]
        yield Sentence("factscore", part, person, row["text"], row["count"], whole=False)


def everything() -> list[Sentence]:
    """All of the above."""
    return [*given(), *labelled(), *contrasts(), *factscore()]
