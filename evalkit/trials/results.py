"""A trial's folder as samples. Reading one calls nothing and writes nothing."""

from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.models import ledger
from evalkit.models.calls import answered
from evalkit.models.ledger import Record
from evalkit.models.prompts import Prompt
from evalkit.tables.columns import require
from evalkit.tables.read import PathLike
from evalkit.tables.samples import KEYS, as_samples, score_table, signature
from evalkit.tables.write import to_json
from evalkit.trials import folder as files

COLUMNS = [
    *[
        *KEYS,
        "category",
        "source",
        "candidate",
        "status",
        "reason",
        "failure",
        "output",
        "model",
        "input_sha256",
    ],
    *["attempts", "generation_seconds", "end_to_end_seconds", "start"],
]
History = dict[str, list[Record]]  # call id -> its attempts


def call_id(step: str, doc_id: str, system: str, run: int) -> str:
    """A call's name in the ledger. The folder fixes everything else about it."""
    return to_json([step, doc_id, system, run])


def gate_decision(gate: Prompt, attempts: list[Record]) -> tuple[bool | None, str]:
    """Whether the gate lets a document through, or None and why it did not decide."""
    value, reason = gate.answer(attempts[-1]) if attempts else (None, "")
    return (None if value is None else value["reusable"]), reason


def inputs(folder: PathLike) -> pd.DataFrame:
    """One row per frozen document: its hashes, what was redacted and cut, and the text really sent (`source`)."""
    folder = Path(folder).expanduser()
    frozen = files.manifest(folder)
    content = files.frozen_files(folder, frozen)
    table = pd.DataFrame(frozen["documents"])
    return table.assign(
        redacted=[sum(counts.values()) for counts in table["redactions"]],
        characters_cut=[sum(cut["characters"] for cut in cuts) for cuts in table["cuts"]],
        source=[content[name].decode() for name in table["file"]],
    )


def load_trial(folder: PathLike) -> pd.DataFrame:
    """One row per document, model and repeat. `status` is ok, failed, gated out or not run.

    `source` is the text really sent. Only a row that is ok has a `candidate`; `output` keeps whatever came
    back. The fields of a JSON reply also get columns, such as `reply_summary`.
    """
    folder = Path(folder).expanduser()
    frozen = files.manifest(folder)
    return trial_samples(frozen, files.frozen_files(folder, frozen), ledger.history(folder / files.LEDGER))


def trial_samples(frozen: files.Manifest, content: dict[str, bytes], history: History) -> pd.DataFrame:
    """`load_trial`, from what has already been read."""
    prompts = {step: files.frozen_prompt(frozen, content, step) for step in frozen["prompts"]}
    ended = sorted(
        (attempts[-1] for attempts in history.values()), key=lambda record: record.get("ended", "")
    )
    stopped_by = {record["system"]: record for record in ended}
    rows = []
    for document in frozen["documents"]:
        about = {name: document[name] for name in ("doc_id", "category")}
        about |= {"source": content[document["file"]].decode(), "input_sha256": document["sha256"]}
        about |= {"reusable": document["reusable"]} if "gate" in prompts else {}
        for system, model in frozen["models"].items():
            for run in range(1, frozen["repeats"] + 1):
                steps = {
                    step: history.get(call_id(step, about["doc_id"], system, run), []) for step in prompts
                }
                row = about | {"system": system, "run": run, "model": model["model"]}
                row |= _outcome(prompts, steps, stopped_by.get(system, {})) | _effort(steps)
                rows.append(
                    {
                        k: v
                        for attempts in steps.values()
                        for r in attempts
                        for k, v in r.get("more", {}).items()
                    }
                    | row
                )
    return samples_table(rows)


def samples_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The rows of a trial, with its columns in order and typed even where all are missing."""
    table = pd.DataFrame(
        rows, columns=list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    )
    kinds = dict.fromkeys(["generation_seconds", "end_to_end_seconds"], "float")
    kinds |= dict.fromkeys(["candidate", "output", "start"], "str")
    table["failure"] = table["reason"].astype(str).str.replace(r"(?s):.*", "", regex=True)
    table["failure"] = table["failure"].where(table["status"] == "failed", "")
    return table.astype(kinds | dict.fromkeys(table.columns.intersection(["gate", "reusable"]), "boolean"))


def _outcome(prompts: dict[str, Prompt], steps: History, last_call: Record) -> dict[str, Any]:
    row: dict[str, Any] = {}
    if "gate" in prompts:
        row["gate"], reason = gate_decision(prompts["gate"], steps["gate"])
        if reason:
            return row | {
                "status": "failed",
                "reason": f"gate failed: {reason}",
                "output": steps["gate"][-1].get("output"),
            }
        if row["gate"] is False:
            return row | {"status": "gated out", "reason": "gated out"}
    if not steps["summary"]:
        cause = last_call.get("error") and not answered(last_call) and "started" in last_call
        why = f": the run ended after {prompts['summary'].answer(last_call)[1]}" if cause else ""
        return row | {"status": "not run", "reason": f"not run{why}"}
    last = steps["summary"][-1]
    value, reason = prompts["summary"].answer(last)
    row |= {"status": "failed" if reason else "ok", "reason": reason, "output": last.get("output")}
    if not reason:
        row["candidate"] = value if prompts["summary"].schema is None else to_json(value)
        row |= {f"reply_{name}": item for name, item in value.items()} if isinstance(value, dict) else {}
    return row


def _effort(steps: History) -> dict[str, Any]:
    """Generation time is the last summary request's, if the model worked on it. A quick rejection is no speed."""
    attempts = [record for records in steps.values() for record in records if ledger.is_attempt(record)]
    last = steps["summary"][-1] if steps["summary"] else {}
    spent = [record["seconds"] + record["waited"] for record in attempts if "waited" in record]
    stated = [record["end_to_end_seconds"] for record in attempts if "end_to_end_seconds" in record]
    return {
        "attempts": len(attempts),
        "generation_seconds": last.get("seconds")
        if answered(last) or last.get("error") == "time-out"
        else None,
        "end_to_end_seconds": max(stated) if stated else sum(spent) if spent else None,
        "start": "cold"
        if any(record.get("start") == "cold" for record in attempts)
        else (attempts or [{}])[0].get("start"),
    }


def score_gate(samples: pd.DataFrame) -> pd.DataFrame:
    """One row per sample: whether its gate decision matches the document's `reusable` label.

    `wrongly_dropped` is scored on reusable documents only, and `wrongly_kept` on the others.
    """
    require(samples, ["gate", "reusable"], "samples (run the trial with gate=)")
    samples = as_samples(samples, needs=())
    kept, worth = (samples[name].astype("boolean") for name in ("gate", "reusable"))
    reason = pd.Series("", samples.index).mask(worth.isna(), "no category or reusable label")
    columns = {
        "gate_correct": kept == worth,
        "wrongly_dropped": (~kept).where(worth.fillna(False)),
        "wrongly_kept": kept.where(~worth.fillna(True)),
    }
    return score_table(samples, columns, reason.mask(kept.isna(), "no gate decision"), signature("gate", 1))
