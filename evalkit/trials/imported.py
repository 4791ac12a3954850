"""Outputs and timings that another application recorded, as a trial like any other."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.models import ledger
from evalkit.models.prompts import Prompt, sha256
from evalkit.models.redaction import Redact, redact_values, redacted, redaction_rules
from evalkit.models.replies import finish_fault
from evalkit.tables.columns import SAMPLE_ROLES, Roles, as_verdicts, require
from evalkit.tables.read import PathLike, Table, read_table
from evalkit.tables.samples import KEYS, as_samples, texts
from evalkit.tables.write import to_json, write_bytes
from evalkit.trials import folder as files
from evalkit.trials.amounts import amount, has_decimal_commas
from evalkit.trials.conversations import DOCUMENT_ROLES
from evalkit.trials.freeze import Clean, as_documents, freeze, store
from evalkit.trials.results import COLUMNS, call_id, load_trial
from evalkit.trials.run import MAX_SAMPLES, as_prompts

NOT_RECORDED = "(The other application's prompt was not recorded.)"
_ROLES: Roles = {
    **{role: SAMPLE_ROLES[role] for role in ("system", "run", "source", "candidate")},
    **DOCUMENT_ROLES,
    "attempt": ["尝试"],
    "gate": ["gate accepted", "门控"],
    "error": ["错误"],
    "finish_reason": [],
    "started": ["start time", "started at", "开始时间"],
    "ended": ["end time", "ended at", "finished at", "结束时间"],
    "generation_seconds": ["generation time", "生成耗时"],
    "generation_ms": [],
    "end_to_end_seconds": ["total seconds", "总耗时"],
    "end_to_end_ms": ["total ms"],
    "prompt_tokens": ["input tokens"],
    "cached_tokens": [],
    "completion_tokens": ["output tokens"],
    "reasoning_tokens": [],
    **{name: [] for name in ("hardware", "quantisation", "region", "network")},
}
_UNCLEAR_TIME = re.compile(
    r"(latency|duration|elapsed|time|seconds|耗时|延迟)([ _-]?(ms|s|seconds))?", re.IGNORECASE
)
_NORMAL_ENDS = ("", "stop", "end_turn", "stop_sequence")


def import_run(
    table: Table,
    folder: PathLike,
    *,
    documents: Table | None = None,
    prompt: str | Prompt = NOT_RECORDED,
    columns: Mapping[str, str] | None = None,
    redact: Redact = True,
    commit: str | None = None,
) -> pd.DataFrame:
    """Store another application's log as a trial in `folder`, and return its samples.

    A row is one output, or one attempt if there is an `attempt` column. Its input is in `source`, or in
    `documents`. With `prompt=trials.NOTE`, outputs are read as notes. Other columns travel along.
    """
    log, folder = _read(table, columns), Path(folder).expanduser()
    rules = redaction_rules(redact)
    clean = partial(redacted, rules=rules)
    records = list(_records(log, clean))
    repeats = max(record["run"] for record in records)
    models = {record["system"]: {"model": record["system"], "server": "imported"} for record in records}
    sent = _documents(log, documents)
    if len(sent) * len(models) * repeats > MAX_SAMPLES:
        raise ValueError(
            f"That makes more than {MAX_SAMPLES:,} samples. Do the runs count 1, 2, 3 in each document?"
        )
    prompts = as_prompts(prompt, None, "gate" in log and NOT_RECORDED, clean)
    lines = ledger.encoded(records)
    settings = {"application_commit": commit or "not recorded", "imported_sha256": sha256(lines)}
    frozen = freeze(sent, prompts, rules, clean, None, repeats=repeats, models=models, **settings)
    with files.locked(folder):
        manifest = store(folder, frozen)
        write_bytes(folder / files.LEDGER, lines)
        files.seal(folder, manifest, with_ledger=True)
    return load_trial(folder)


def _read(table: Table, columns: Mapping[str, str] | None) -> pd.DataFrame:
    log = read_table(table, _ROLES, columns).reset_index(drop=True)
    require(log, ["doc_id", "candidate"], "imported run")
    if log.empty:
        raise ValueError("The imported run has no rows.")
    if "attempt" in log:
        require(log, ["run"], "imported run, to tell a retry from a repeat")
    timed = {"generation_seconds", "generation_ms", "end_to_end_seconds", "end_to_end_ms"} & set(log)
    if not timed and (unclear := [name for name in log if _UNCLEAR_TIME.fullmatch(str(name))]):
        raise ValueError(
            f"Column {unclear[0]!r} may be the model's time or the whole job's. Say which, and its unit, with "
            f"columns={{'generation_seconds': {unclear[0]!r}}}, or generation_ms, end_to_end_seconds or end_to_end_ms."
        )
    commas = has_decimal_commas(log[list(timed)])
    for name in sorted(timed):
        log[name] = [
            amount(v, f"{name} in data row {at}", False, commas) for at, v in enumerate(log[name], 1)
        ]
    for key in log.columns.intersection(KEYS):
        log[key] = [(text or "").strip() for text in texts(log, key)]
        if (empty := log[key] == "").any():
            raise ValueError(f"Data row {empty.argmax() + 1} has no {key}. Fill it in, or remove the row.")
    log["candidate"] = log["candidate"].map(
        lambda value: to_json(value) if isinstance(value, dict | list) else value
    )
    if "gate" in log:
        log["gate"] = as_verdicts(
            log["gate"].replace({"accepted": "yes", "rejected": "no", "filtered": "no"})
        )
    return as_samples(log)


def _documents(log: pd.DataFrame, documents: Table | None) -> pd.DataFrame:
    if documents is not None:
        table = as_documents(documents)
        if unknown := sorted(set(log["doc_id"]) - set(texts(table, "doc_id"))):
            raise ValueError(f"The imported run has doc_id {unknown[0]!r}, which is not among the documents.")
        if "source" in log:
            _documents(pd.concat([log, table.assign(doc_id=texts(table, "doc_id"))]), None)
        return table
    require(log, ["source"], "imported run (or pass documents=)")
    about = (
        log[log.columns.intersection([*DOCUMENT_ROLES, "source"])]
        .replace("", None)
        .groupby("doc_id", sort=False)
    )
    if (differs := about["source"].nunique() > 1).any():
        raise ValueError(
            f"The outputs for document {differs.idxmax()!r} came from different inputs, so they cannot be "
            "compared. Give each input its own doc_id."
        )
    return as_documents(about.first().reset_index())


def _records(log: pd.DataFrame, clean: Clean) -> Iterator[ledger.Record]:
    """The ledger's records, with each call's attempts in order."""
    numbered = []
    for at, row in enumerate(log.astype(object).where(log.notna(), None).to_dict("records"), 1):
        run = amount(row["run"], f"The run in data row {at}", whole=True)
        attempt = amount(row.get("attempt"), f"The attempt in data row {at}", whole=True)
        if run is None:
            raise ValueError(f"Data row {at} has no run. Fill it in, or drop the column.")
        numbered.append((int(run), attempt or 0, at, row))
    from_zero, seen = min(run for run, *_ in numbered) == 0, Counter[Any]()
    for run, attempt, at, row in sorted(numbered, key=lambda entry: entry[1]):
        key = clean(row["doc_id"]).text, clean(row["system"]).text, run + from_zero
        seen.update([(key, attempt), key])
        if seen[key, attempt] > 1:
            raise ValueError(
                f"Data row {at} repeats the doc_id, system and run of an earlier row. Number its `attempt`."
            )
        named = dict(zip(KEYS, key, strict=True)) | {"model": key[1], "imported": True}
        record = redact_values(_attempt(row, f"in data row {at}"), clean)
        steps = _steps(row["gate"], record, at) if "gate" in row else {"summary": record}
        for step, fields in steps.items():
            yield {"call": call_id(step, *key), "step": step, **named, "attempt": seen[key], **fields}


def _steps(kept: bool | None, record: ledger.Record, row: int) -> dict[str, ledger.Record]:
    """A row has one usage and time, which go to the last step that it reached."""
    if kept is None:
        if "detail" not in record:
            raise ValueError(f"Data row {row} has neither a gate decision nor an error. Fill one in.")
        return {"gate": record}
    decision = {"status": 200, "output": to_json({"reusable": kept}), "error": None, "detail": None}
    return {"gate": decision | {"attempt": 0}, "summary": record} if kept else {"gate": record | decision}


def _attempt(row: dict[str, Any], where: str) -> ledger.Record:
    def text(name: str) -> str:
        return "" if row.get(name) is None else str(row[name]).strip()

    def seconds(name: str) -> float | None:
        exact, ms = row.get(f"{name}_seconds"), row.get(f"{name}_ms")
        return exact if exact is not None else None if ms is None else ms / 1000

    started, ended = (_moment(text(name), f"{name} {where}") for name in ("started", "ended"))
    generation = seconds("generation")
    if started and ended:
        if bool(started.tzinfo) != bool(ended.tzinfo) or ended < started:
            raise ValueError(f"The call {where} ends before it starts, or only one of its times has a zone.")
        generation = (ended - started).total_seconds() if generation is None else generation
    output = None if row["candidate"] is None else str(row["candidate"])
    record: ledger.Record = {
        "started": started and started.isoformat(),
        "ended": ended and ended.isoformat(),
        "seconds": generation,
    }
    record |= {"end_to_end_seconds": seconds("end_to_end"), "finish_reason": text("finish_reason") or None}
    for name in ledger.TOKENS:
        count = amount(row.get(name), f"{name} {where}", whole=True)
        record[name] = None if count is None else int(count)
    record |= {name: text(name) or None for name in ("hardware", "quantisation", "region", "network")}
    record["start"] = text("start").lower() if text("start").lower() in ("cold", "warm") else None
    more = {str(name): value for name, value in row.items() if name not in {*_ROLES, *COLUMNS}}
    record |= {"more": more or None, "output": output}
    if text("error").lower() not in ("", "none", "null", "false", "no", "0", "无"):
        return record | {"error": "reported error", "detail": text("error"), "output": output or None}
    if output is None:
        return record | {"error": "absent output"}
    error, detail = finish_fault(
        "stop" if text("finish_reason").lower() in _NORMAL_ENDS else text("finish_reason")
    )
    return record | {"status": 200} | ({"error": error, "detail": detail} if error else {})


def _moment(text: str, where: str) -> datetime | None:
    """ISO 8601, or seconds or milliseconds since 1970. Day-first and month-first dates look alike."""
    try:
        if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", text):
            return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
        if text and ":" not in text:
            raise ValueError
        return datetime.fromisoformat(text.replace("/", "-")) if text else None
    except ValueError:
        raise ValueError(f"{where} is {text!r}. Write it as 2025-03-01T09:30:05.250, year first.") from None
