"""The labelled sets for the fact checker, each split by document into fit, tune and test parts."""

import hashlib
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

EVERYDAY = Path(__file__).parent / "data" / "everyday"
PUBLIC = Path(__file__).parents[2] / "shared" / "data" / "facts"
MAY_FIT = ["bump", "citecheck", "frank", "ragtruth", "summedits"]
_OWN_TERMS = ["samsum", "podcast", "ectsum"]  # SummEdits domains that may only be measured on
_EDIT = re.compile(r"\{([^{}|]*)\|([^{}|]*)\|(\w+)\}")


def _fraction(doc_id: str) -> float:
    return int(hashlib.sha256(doc_id.encode()).hexdigest()[:8], 16) / 16**8


def public(name: str) -> pd.DataFrame:
    """A public set with a `part` column. A set whose licence forbids fitting is all test."""
    rows = pd.DataFrame(map(json.loads, (PUBLIC / f"{name}.jsonl").read_bytes().splitlines()))
    part = pd.cut(rows["doc_id"].map(_fraction), [-1, 0.45, 0.62, 1], labels=["fit", "tune", "test"]).astype(
        str
    )
    barred = rows["meta"].map(lambda meta: name not in MAY_FIT or meta.get("domain") in _OWN_TERMS)
    return rows.assign(part=part.mask(barred, "test"))


def fill_names(text: str, doc_id: str) -> str:
    """Replace the slots <A> to <D> with placeholder names, the same ones throughout a document."""
    draw = random.Random(doc_id)
    if doc_id.startswith("zh"):
        forms = [
            "小{}",
            "老{}",
            "{}工",
            "{}" + draw.choice("伟芳敏静磊洋婷杰"),
            "{}" + "".join(draw.sample("晓文建雨志明海佳", 2)),
        ]
        names = [
            draw.choice(forms).format(family)
            for family in draw.sample("王李张刘陈杨赵黄周吴徐孙胡朱何郭林罗郑梁", 6)
        ]
    else:
        given = "Alex Sam Priya Omar Dana Lee Jordan Mina Tomas Robin Ines Kofi Casey Noor Ravi Morgan Elena Chris Yuki Pat"
        names = draw.sample(given.split(), 6)
    return re.sub("<([A-F])>", lambda slot: names[ord(slot[1]) - ord("A")], text)


@dataclass
class Version:
    """A statement: the true one (`kind` is empty), or one with a single edit at `span`."""

    text: str
    kind: str = ""
    span: tuple[int, int] | None = None


@dataclass
class Document:
    """A training document. Each statement is a list of versions, the true one first."""

    doc_id: str
    part: str
    source: str
    statements: list[list[Version]]
    facts: list[tuple[str, list[int]]]  # a key fact, and the statements that convey it


def _versions(line: str) -> list[Version]:
    versions = [Version(_EDIT.sub(r"\1", line))]
    for edit in _EDIT.finditer(line):
        before, after = _EDIT.sub(r"\1", line[: edit.start()]), _EDIT.sub(r"\1", line[edit.end() :])
        versions.append(Version(before + edit[2] + after, edit[3], (len(before), len(before) + len(edit[2]))))
    return versions


def training_documents() -> list[Document]:
    """The model-written training documents; data/everyday/README.md gives their format."""
    documents = []
    for file in sorted(EVERYDAY.glob("train-*.txt")):
        for block in re.split(r"(?m)^## (?=(?:zh|en)-\w-\d)", file.read_text(encoding="utf-8"))[1:]:
            doc_id = block.split()[0]
            source, _, rest = fill_names(block.partition("\n")[2], doc_id).rpartition("\n--\n")
            lines = [line for line in rest.splitlines() if line.strip()]
            facts = [line[2:].rpartition("=>") for line in lines if line.startswith("? ")]
            documents.append(
                Document(
                    doc_id,
                    "tune" if _fraction(doc_id) < 0.09 else "fit",
                    source,
                    [_versions(line) for line in lines if not line.startswith("? ")],
                    [
                        (fact.strip(), [int(n) - 1 for n in re.findall(r"\d+", found)])
                        for fact, _, found in facts
                    ],
                )
            )
    return documents


def summary_with_facts(document: Document, draw: random.Random) -> tuple[str, list[dict]]:
    """A faithful summary made of some of the statements, and which key facts it clearly has or lacks."""
    kept = sorted(draw.sample(range(len(document.statements)), min(4, len(document.statements))))
    facts = [
        {"text": fact, "present": bool(needed) and set(needed) <= set(kept)}
        for fact, needed in document.facts
        if set(needed) <= set(kept) or not set(needed) & set(kept)
    ]
    return " ".join(document.statements[at][0].text for at in kept), facts


def everyday(part: str) -> pd.DataFrame:
    """Everyday summaries. The test part is a set of its own; the tune part is composed from training documents."""
    rows = []
    if part == "test":
        for line in (EVERYDAY / "test.jsonl").read_text(encoding="utf-8").splitlines():
            document = json.loads(fill_names(line, json.loads(line)["doc_id"]))
            for candidate in document["candidates"]:
                present = zip(document["facts"], candidate["present"] or [], strict=False)
                facts = [{"text": text, "present": has} for text, has in present]
                rows.append(
                    (document["doc_id"], document["source"], candidate["text"], candidate["error"], facts)
                )
    for own in training_documents() if part == "tune" else []:
        draw = random.Random(own.doc_id)
        if own.part == "tune":
            true = [versions[0].text for versions in own.statements]
            summary, facts = summary_with_facts(own, draw)
            rows.append((own.doc_id, own.source, summary, None, facts))
            for at, versions in enumerate(own.statements):
                others = draw.sample(true[:at] + true[at + 1 :], min(2, len(true) - 1))
                for version in [versions[0], *draw.sample(versions[1:], len(versions[1:2]))]:
                    rows.append(
                        (own.doc_id, own.source, " ".join([version.text, *others]), version.kind or None, [])
                    )
    table = pd.DataFrame(rows, columns=["doc_id", "source", "candidate", "kind", "key_facts"])
    return table.assign(
        system=table.index.astype(str), lang=table["doc_id"].str[:2], faithful=table["kind"].isna(), part=part
    )
