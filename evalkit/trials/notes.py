"""The five-field note: its prompt, its soft limits, and whether its parts can be found in the input."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalkit.models.prompts import Prompt, read_prompt
from evalkit.models.replies import read_json_reply
from evalkit.tables.findings import findings_table
from evalkit.tables.samples import as_samples, score_table, signature, texts
from evalkit.text.locate import locate
from evalkit.text.sentences import Span, cut_to_length, sentence_spans
from evalkit.text.tokens import HAN, tokenize

NOTE: Prompt = read_prompt(Path(__file__).with_name("note.toml"))
GATE: Prompt = read_prompt(Path(__file__).with_name("gate.toml"))
LOCATED_AT, REPEATS_AT = 0.6, 0.8  # shares of terms; set by judgement, not fitted
MAX_ITEMS = 200  # conclusions or snippets in one note
_PASSAGE = 3  # sentences
_HAN = re.compile(f"[{HAN}]")
_FILLERS = set(
    tokenize(
        "a an the this that these those it its is are was were be been being to of in on at for by with from as and or "
        "but so if then when which can could should would will may must has have had do does did we you i they our your"
    )
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without)\b|n['’]t\b|[不没未无别勿]", re.IGNORECASE)
_FENCE = re.compile(r"\A\s*```[\w+#-]*[ \t]*\n|\n```\s*\Z")
_LIST_MARK = re.compile(r"\A\s*(?:[-*•]\s|\d{1,2}(?:[.)]\s|、))")
_COLUMNS = ["verdict", "support", "evidence", "evidence_start", "evidence_end", "repeats"]


def read_note(candidate: str | None) -> tuple[dict[str, Any] | None, str]:
    """A candidate's five fields and "", or None and why it is not a note."""
    if candidate is None:
        return None, "absent output"
    note, reason = read_json_reply(candidate, NOTE.validator)
    if note and max(len(note["key_conclusions"]), len(note["code_snippets"])) > MAX_ITEMS:
        return None, f"more than {MAX_ITEMS} conclusions or snippets"
    return note, reason


def _terms(text: str) -> frozenset[str]:
    """Content words, and pairs of neighbouring Han characters, as one character alone says too little."""
    words = {token for token in tokenize(text, stem=True) if not _HAN.match(token)} - _FILLERS
    runs = re.findall(f"[{HAN}]+", text)
    return frozenset(words | {run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))})


def _numbers(terms: frozenset[str]) -> frozenset[str]:
    return frozenset(term for term in terms if re.search(r"\d", term))


@lru_cache(maxsize=4)
def _index(source: str) -> tuple[list[Span], list[frozenset[str]], dict[str, list[int]]]:
    spans = [piece for span in sentence_spans(source) for piece in cut_to_length(source, span, 400)]
    terms, places = [_terms(source[start:end]) for start, end in spans], defaultdict(list)
    for at, held in enumerate(terms):
        for term in held:
            places[term].append(at)
    return spans, terms, dict(places)


def _place(conclusion: str, source: str) -> tuple[Span | None, float, str]:
    """The shortest passage that holds most of a conclusion's terms, their share, and why that is too little."""
    wanted, (spans, terms, places) = _terms(conclusion), _index(source)
    if not wanted:
        return None, 0.0, "it says nothing"
    if span := locate(conclusion, source):
        return span, 1.0, ""
    shared = np.zeros((_PASSAGE, len(spans)), int)  # by a passage's length less one, and its first sentence
    for term in wanted & places.keys():
        held = np.zeros(len(spans), bool)
        held[places[term]] = True
        for counts in shared:
            counts += held
            held[:-1] |= held[1:].copy()
    if not shared.any():
        return None, 0.0, "no passage has its words"
    more, first = divmod(int(shared.argmax()), len(spans))
    past = first + more + 1
    share, absent = shared.max() / len(wanted), _numbers(wanted).difference(*terms[first:past])
    reason = f"the closest passage lacks {', '.join(sorted(absent))}" if absent else ""
    return (
        (spans[first][0], spans[past - 1][1]),
        share,
        reason if share >= LOCATED_AT else "too few of its words",
    )


def _repeats(conclusions: list[str]) -> list[int | None]:
    """For each conclusion, the number of the first earlier one that says the same."""
    keys = [
        (terms := _terms(text), (_numbers(terms), len(_NEGATION.findall(text)) % 2)) for text in conclusions
    ]
    return [
        next(
            (
                number
                for number, (other, stance) in enumerate(keys[:at], 1)
                if stance == keys[at][1] and 2 * len(own & other) >= REPEATS_AT * (len(own) + len(other))
            ),
            None,
        )
        for at, (own, _) in enumerate(keys)
    ]


def _find_code(code: str, source: str) -> Span | None:
    """Code must match exactly, apart from how much white space there is and a fence around it."""
    words = _FENCE.sub("", code).strip().strip("`").split()
    if not words or " ".join(words) not in " ".join(source.split()):
        return None
    found = re.search(r"(?<![A-Za-z0-9_])" + r"\s+".join(map(re.escape, words)) + r"(?![A-Za-z0-9_])", source)
    return found.span() if found else None


def _findings(note: dict[str, Any], source: str) -> list[dict[str, Any]]:
    rows = []
    claims = [_LIST_MARK.sub("", text) for text in note["key_conclusions"]]
    for text, claim, repeats in zip(note["key_conclusions"], claims, _repeats(claims), strict=True):
        span, share, why = _place(claim, source)
        rows.append(
            {
                "kind": "conclusion",
                "text": text,
                "support": share,
                "repeats": repeats,
                "span": span,
                "reason": why,
            }
        )
    for snippet in note["code_snippets"]:
        text = snippet["code"] if isinstance(snippet, dict) else snippet
        span = _find_code(text, source)
        rows.append(
            {"kind": "code", "text": text, "span": span, "reason": "" if span else "not in the input"}
        )
    for row in rows:
        row["verdict"] = "not located" if row["reason"] else "located"
        if span := row.pop("span"):
            row |= {"evidence": source[span[0] : span[1]], "evidence_start": span[0], "evidence_end": span[1]}
    return rows


def _read(samples: pd.DataFrame) -> list[tuple[dict[str, Any] | None, list[dict[str, Any]] | None, str]]:
    results: list[tuple[dict[str, Any] | None, list[dict[str, Any]] | None, str]] = []
    for candidate, source in zip(texts(samples, "candidate"), texts(samples, "source"), strict=True):
        note, reason = read_note(candidate)
        found = _findings(note, source) if note and source else None
        results.append((note, found, reason or ("" if source else "no source")))
    return results


def trace_notes(samples: pd.DataFrame) -> pd.DataFrame:
    """One row per conclusion and code snippet: where it stands in `source`, and which earlier one it repeats.

    Located means that a passage has its words and numbers, so a reviewer knows where to look. It may be false.
    """
    samples = as_samples(samples, needs=["source", "candidate"])
    rows = [{"row": at} | row for at, (_, found, _) in enumerate(_read(samples)) for row in found or []]
    return findings_table(rows, _COLUMNS, samples, by="local", signature=signature("notes", 1))


def check_notes(
    samples: pd.DataFrame, title: int = 20, conclusions: tuple[int, int] = (3, 5)
) -> pd.DataFrame:
    """One row per sample: whether it `parsed`, then its soft limits, then counts from `trace_notes`.

    A title's length is in words, or characters for Chinese. Where no reply came or it was cut, `parsed` is
    missing; a note that did not parse has no other figure.
    """
    samples, rows = as_samples(samples, needs=["source", "candidate"]), []
    earlier = zip(texts(samples, "candidate"), texts(samples, "reason"), strict=True)
    for (note, found, reason), (candidate, cause) in zip(_read(samples), earlier, strict=True):
        reason = cause or reason if candidate is None else reason
        row: dict[str, Any] = {"reason": reason}
        row["parsed"] = True if note else False if reason.startswith("unreadable reply") else None
        if note:
            length, count = len(tokenize(note["title"])), len(note["key_conclusions"])
            row |= {"title_length": length, "title_fits": 0 < length <= title, "conclusions": count}
            row |= {
                "conclusions_fit": conclusions[0] <= count <= conclusions[1],
                "snippets": len(note["code_snippets"]),
            }
        if found is not None:
            lost = Counter(finding["kind"] for finding in found if finding["reason"])
            row |= {"unlocated": lost["conclusion"], "invented_code": lost["code"]}
            row["repeated"] = sum(finding.get("repeats") is not None for finding in found)
        rows.append(row)
    kinds = dict.fromkeys(["parsed", "title_fits", "conclusions_fit"], "boolean")
    kinds |= dict.fromkeys(
        ["title_length", "conclusions", "unlocated", "repeated", "snippets", "invented_code"], "Int64"
    )
    table = pd.DataFrame(rows, index=samples.index, columns=[*kinds, "reason"], dtype=object).astype(kinds)
    settings = signature("notes", 1, title=title, conclusions="{}-{}".format(*conclusions))
    return score_table(
        samples, {name: table[name].array for name in kinds}, table["reason"].tolist(), settings
    )
