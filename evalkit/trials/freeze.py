"""Fixing what a trial sends, and refusing to mix it with anything else later."""

import json
import logging
import subprocess
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.models.prompts import Prompt, sha256
from evalkit.models.redaction import Redacted, Rules, redact_values
from evalkit.tables.columns import SAMPLE_ROLES, as_verdicts, plain_name, require
from evalkit.tables.read import Table, read_table
from evalkit.tables.samples import id_text, texts
from evalkit.tables.write import to_json, write_bytes
from evalkit.trials import folder as files
from evalkit.trials.conversations import DOCUMENT_ROLES, fit_budget, turn_starts
from evalkit.trials.folder import Manifest

Clean = Callable[[str], Redacted]
_NOTHING_REUSABLE = {"nothingreusable", "无可复用", "无可复用结论", "无可复用经验"}
_MOST_CHANGES = 12  # named in one message


class Frozen(NamedTuple):
    """A manifest and the files that it lists."""

    manifest: Manifest
    files: dict[str, bytes]


def as_documents(documents: Table) -> pd.DataFrame:
    """One row per document, with a unique `doc_id` and a `source` that holds text."""
    table = read_table(documents, {**DOCUMENT_ROLES, "source": SAMPLE_ROLES["source"]}).reset_index(drop=True)
    require(table, ["source"], "documents")
    if "doc_id" not in table:
        table["doc_id"] = [str(number) for number in range(1, len(table) + 1)]
    if not isinstance(documents, pd.DataFrame):
        table["doc_id"] = [(name or "").strip() for name in texts(table, "doc_id")]
    seen = set()
    for row, (name, source) in enumerate(zip(texts(table, "doc_id"), texts(table, "source"), strict=True), 1):
        if not name or not name.strip():
            raise ValueError(f"Document {row} has no doc_id. Fill it in, or drop the column.")
        if name in seen:
            raise ValueError(f"Two documents have the doc_id {name!r}. Keep one, or rename the other.")
        if not source or not source.strip():
            raise ValueError(f"Document {name!r} has no source text. Fill it in, or remove the row.")
        seen.add(name)
    return table


def freeze(
    documents: pd.DataFrame,
    prompts: Mapping[str, Prompt],
    rules: Rules,
    clean: Clean,
    budget: int | None,
    **settings: Any,
) -> Frozen:
    """The trial in memory. `prompts` are by step and already redacted; `settings` go into the manifest."""
    content, described = {files.RULES: files.json_bytes(rules)}, {}
    for step, prompt in prompts.items():
        content[f"{step}-prompt.txt"] = prompt.system.encode()
        if prompt.schema is not None:
            content[f"{step}-schema.json"] = files.json_bytes(prompt.schema)
        described[step] = {"name": prompt.name, "version": prompt.version}
    manifest: Manifest = {"format": files.FORMAT, "date": datetime.now(UTC).isoformat(timespec="seconds")}
    manifest |= redact_values(settings, clean) | {"budget": budget, "prompts": described}
    manifest |= {"files": {name: sha256(text) for name, text in content.items()}, "documents": []}
    for entry, text in _documents(documents, clean, budget):
        manifest["documents"].append(entry)
        content[entry["file"]] = text
    return Frozen(json.loads(to_json(manifest)), content)


def _documents(
    table: pd.DataFrame, clean: Clean, budget: int | None
) -> Iterator[tuple[dict[str, Any], bytes]]:
    absent = [None] * len(table)
    reusable = as_verdicts(table["reusable"]).tolist() if "reusable" in table else absent
    columns = (texts(table, name) for name in ("doc_id", "source", "category", "raw_sha256"))
    rows = zip(*columns, reusable, table.get("messages", absent), strict=True)
    for number, (doc_id, source, category, raw, worth, messages) in enumerate(rows, 1):
        whole, category = clean(source), (category or "").strip()  # redact first: a cut could split a secret
        text, cuts = fit_budget(whole, turn_starts(source, messages) if budget else [], len(source), budget)
        if pd.isna(worth):
            worth = plain_name(category) not in _NOTHING_REUSABLE if category else None
        entry = {"doc_id": clean(doc_id).text, "category": clean(category).text, "reusable": worth}
        entry |= {"raw_sha256": raw or sha256(source.encode(errors="replace")), "raw_characters": len(source)}
        entry |= {"file": f"inputs/{number:04}.txt", "sha256": sha256(text), "characters": len(text)}
        entry |= {
            "redactions": whole.counts,
            "cuts": cuts,
            "over_budget": bool(budget and len(text) > budget),
        }
        yield entry, text.encode()


def git_commit() -> str | None:
    """The commit checked out in the working folder, if there is one."""
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.strip() or None
    except (OSError, subprocess.TimeoutExpired):
        return None


def reconcile(folder: Path, new: Manifest) -> Manifest | None:
    """The folder's manifest with any new models and repeats added, or None if it holds no trial yet."""
    if not (folder / files.MANIFEST).exists():
        if (folder / files.LEDGER).exists():
            raise ValueError(
                f"{folder.name} holds a ledger but no {files.MANIFEST}. Restore it, or use a new folder."
            )
        return None
    old = files.manifest(folder)
    files.frozen_files(folder, old)
    if changes := list(_changes(old, new)):
        more = f"; and {len(changes) - _MOST_CHANGES:,} more" if len(changes) > _MOST_CHANGES else ""
        raise ValueError(
            f"{folder.name} holds a trial with other inputs. Changed: {'; '.join(changes[:_MOST_CHANGES])}{more}. "
            "Undo the change to resume it, or use a new folder."
        )
    return old | {"repeats": new["repeats"], "models": old["models"] | _added(old["models"], new["models"])}


def _added(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if name not in old}


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    for name in ("imported_sha256", "budget", *(["application_commit"] if new["application_commit"] else [])):
        if old.get(name) != new.get(name):
            label = name.replace("_sha256", " table").replace("_", " ")
            yield f"the {label} (was {old.get(name)}, now {new.get(name)})"
    for name in dict.fromkeys([*old["files"], *new["files"]]):
        if name != files.RULES and old["files"].get(name) != new["files"].get(name):
            yield f"the {Path(name).stem.replace('-', ' ')}"
    for step in old["prompts"].keys() & new["prompts"].keys():
        if old["prompts"][step] != new["prompts"][step]:
            yield f"the {step} prompt's name or version"
    if new["repeats"] < old["repeats"]:
        yield f"repeats (was {old['repeats']}, and can only grow)"
    for name, was in old["models"].items():
        now = new["models"].get(name)
        if now is None:
            yield f"the model {name!r} is left out"
        for field in ("model", "server", "parameters", "json_mode", "quantisation") if now else ():
            if was.get(field) != now.get(field):
                yield f"the {field} of {name!r} (was {was.get(field)!r}, now {now.get(field)!r})"
    before, after = ({entry["doc_id"]: entry for entry in m["documents"]} for m in (old, new))
    yield from (f"document {name!r} is new" for name in _added(before, after))
    yield from (f"document {name!r} is left out" for name in _added(after, before))
    labels = {
        "sha256": "text",
        "raw_sha256": "raw file",
        "category": "category",
        "reusable": "reusable label",
    }
    differing: dict[str, str] = {}
    for field, label in labels.items():  # a document is named once, for its weightiest change
        for name in before:
            if name in after and before[name][field] != after[name][field]:
                differing.setdefault(name, label)
    # Rules that differ change nothing by themselves, so a trial can be resumed after an upgrade.
    redacted_otherwise = any(before[name]["redactions"] != after[name]["redactions"] for name in differing)
    if redacted_otherwise and old["files"][files.RULES] != new["files"][files.RULES]:
        yield "the redaction rules"
    yield from (f"the {label} of document {name!r}" for name, label in differing.items())


def store(folder: Path, frozen: Frozen) -> Manifest:
    """Write a new trial, or let the stored one grow. The manifest comes last: without it there is no trial."""
    manifest = reconcile(folder, frozen.manifest)
    if manifest is None:
        manifest = frozen.manifest | {
            "application_commit": frozen.manifest["application_commit"] or git_commit()
        }
        _write_new(folder, frozen.files)
        if over := [id_text(entry["doc_id"]) for entry in manifest["documents"] if entry["over_budget"]]:
            logging.getLogger("evalkit").warning(
                "Still over the budget, as the first and last two turns are kept whole: %s.",
                ", ".join(over[:20]),
            )
    elif files.LEDGER in files.listed_sums(folder):
        checked = files.verify(folder)
        if changed := list(checked["file"][checked["status"] != "ok"]):
            logging.getLogger("evalkit").warning(
                "%s changed after the last run ended.", " and ".join(changed)
            )
    write_bytes(folder / files.MANIFEST, files.json_bytes(manifest), overwrite=True)
    files.seal(folder, manifest, with_ledger=False)
    return manifest


def _write_new(folder: Path, content: Mapping[str, bytes]) -> None:
    """A file that a kill cut short is completed. One that holds anything else is someone's own."""
    for name, new in (dict(content) | {files.SUMS: b""}).items():
        if (folder / name).exists() and not new.startswith((folder / name).read_bytes()):
            raise FileExistsError(f"{folder.name} already holds {name}. Use a new folder.")
    (folder / "inputs").mkdir(exist_ok=True)
    for name, new in content.items():
        (folder / name).write_bytes(new)
