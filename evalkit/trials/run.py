"""Sending the same frozen text to every model, several times."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.models import ledger
from evalkit.models.calls import Call, answered, make_calls
from evalkit.models.endpoint import Endpoint
from evalkit.models.prompts import Prompt
from evalkit.models.redaction import Redact, redact_values, redacted, redaction_rules
from evalkit.tables.read import PathLike, Table
from evalkit.trials import folder as files
from evalkit.trials.folder import Manifest
from evalkit.trials.freeze import Clean, Frozen, as_documents, freeze, reconcile, store
from evalkit.trials.notes import GATE
from evalkit.trials.results import History, call_id, gate_decision, samples_table, trial_samples

MAX_SAMPLES = 1_000_000
_REJECTED = (400, 413, 422)  # the request itself is at fault, and a rerun would send the same one
_CONSUMED = ["doc_id", "messages", "raw_sha256"]


def run_models(
    documents: Table,
    endpoints: Sequence[Endpoint] | Endpoint,
    prompt: str | Prompt,
    folder: PathLike,
    repeats: int = 1,
    *,
    schema: Mapping[str, Any] | None = None,
    gate: bool | str | Prompt = False,
    budget: int | None = None,
    redact: Redact = True,
    commit: str | None = None,
) -> pd.DataFrame:
    """One row per document, endpoint and repeat. A call that failed has no `candidate`, and a `reason`.

    `folder` keeps the frozen inputs and the ledger. Calling again resumes, and may add endpoints or repeats;
    other changes are refused. `prompt` is the system message and each `source` the user message.

    schema: a JSON Schema that replies must follow. `trials.NOTE`, as the prompt, brings its own.
    gate: first ask whether each document deserves a summary; True uses the shipped question.
    budget: characters a document may have. Its first turn and last two are always kept whole.
    redact: True, False, or further rules as {name: regular expression}.
    commit: the commit of the application under test; by default, that of the working folder.
    """
    table, folder, endpoints = as_documents(documents), Path(folder).expanduser(), _checked(endpoints)
    for name, value in {"repeats": repeats, "budget": 1 if budget is None else budget}.items():
        if not pd.api.types.is_integer(value) or value < 1:
            raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    if (count := len(table) * len(endpoints) * repeats) > MAX_SAMPLES:
        raise ValueError(f"That makes {count:,} samples; the limit is {MAX_SAMPLES:,}. Split the documents.")
    rules = redaction_rules(redact)
    for endpoint in endpoints:  # what one endpoint must not see, none may: all get the same bytes
        rules |= endpoint.redact if isinstance(endpoint.redact, Mapping) else {}
    secrets = [secret for endpoint in endpoints for secret in endpoint.secrets()]
    clean = partial(redacted, rules=rules, secrets=secrets)
    prompts = as_prompts(prompt, schema, gate, clean)
    if table.empty:
        return samples_table([])
    models = {endpoint.name: _described(endpoint) for endpoint in endpoints}
    frozen = freeze(
        table, prompts, rules, clean, budget, application_commit=commit, repeats=repeats, models=models
    )

    manifest, history = reconcile(folder, frozen.manifest), ledger.history(folder / files.LEDGER)
    waiting = [e for e in endpoints if any(_pending(frozen, e, prompts, step, history) for step in prompts)]
    if manifest is None or waiting or files.LEDGER not in files.listed_sums(folder):
        for endpoint in waiting:
            endpoint.key()  # a missing key stops the trial before anything is paid for
        with files.locked(folder):
            manifest = store(folder, frozen)
            saved = json.loads((folder / files.RULES).read_bytes())
            try:
                for endpoint in waiting:  # one at a time, so that local models do not slow each other
                    _run(folder, frozen, endpoint, prompts, partial(clean, rules=saved | rules))
            finally:
                files.seal(folder, manifest, with_ledger=True)
        history = ledger.history(folder / files.LEDGER)
    samples = trial_samples(manifest, files.frozen_files(folder, manifest), history)
    return _with_documents(samples, table, frozen.manifest)


def as_prompts(
    prompt: str | Prompt, schema: Mapping[str, Any] | None, gate: bool | str | Prompt, clean: Clean
) -> dict[str, Prompt]:
    """Each step's prompt, in the order of the steps, checked and redacted."""
    summary = prompt if isinstance(prompt, Prompt) else Prompt(prompt)
    prompts = {"summary": summary if schema is None else replace(summary, schema=schema)}
    if gate:
        asked = GATE if gate is True else gate if isinstance(gate, Prompt) else Prompt(gate)
        if asked.schema not in (None, GATE.schema):
            raise ValueError('A gate always answers {"reusable": true or false}. Leave its schema out.')
        prompts = {"gate": replace(asked, schema=GATE.schema)} | prompts
    for step, given in prompts.items():
        prompts[step] = replace(given, text=clean(given.text).text, schema=redact_values(given.schema, clean))
        _ = prompts[step].validator  # a faulty schema is found now, not after the calls
    return prompts


def _checked(endpoints: Sequence[Endpoint] | Endpoint) -> list[Endpoint]:
    listed = [endpoints] if isinstance(endpoints, Endpoint) else list(endpoints or [])
    if not listed or not all(isinstance(endpoint, Endpoint) for endpoint in listed):
        raise ValueError("endpoints must be a list of one or more evalkit.Endpoint(base_url, model).")
    names = [endpoint.name for endpoint in listed]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two endpoints are called {twice[0]!r}. Tell them apart with Endpoint(..., name=...)."
        )
    return listed


def _described(endpoint: Endpoint) -> dict[str, Any]:
    # A local server may come back on another port; each attempt records the address that it used.
    server = "this machine" if endpoint.is_local else endpoint.base_url
    request = {"parameters": endpoint.settings, "json_mode": endpoint.json_mode}
    return {"model": endpoint.model, "server": server, **request, **endpoint.conditions}


def _pending(
    frozen: Frozen, endpoint: Endpoint, prompts: dict[str, Prompt], step: str, history: History
) -> list[Call]:
    calls = []
    for document in frozen.manifest["documents"]:
        text = frozen.files[document["file"]].decode()
        for run in range(1, frozen.manifest["repeats"] + 1):
            key = document["doc_id"], endpoint.name, run
            last = history.get(name := call_id(step, *key), [{}])[-1]
            if answered(last) or last.get("status") in _REJECTED or last.get("error") == "input too long":
                continue
            gated = step == "summary" and "gate" in prompts
            if not gated or gate_decision(prompts["gate"], history.get(call_id("gate", *key), []))[0]:
                labels = {
                    "step": step,
                    "doc_id": document["doc_id"],
                    "run": run,
                    "input_sha256": document["sha256"],
                }
                calls.append(Call(name, text, labels))
    return calls


def _run(folder: Path, frozen: Frozen, endpoint: Endpoint, prompts: dict[str, Prompt], clean: Clean) -> None:
    for step, prompt in prompts.items():
        history = ledger.history(folder / files.LEDGER)
        calls = _pending(frozen, endpoint, prompts, step, history)
        earlier = {name: attempts[-1] for name, attempts in history.items()}
        made = make_calls(endpoint, prompt, calls, folder / files.LEDGER, clean, earlier)
        if any(map(answered, made.values())) and (endpoint.is_local or endpoint.start):
            endpoint = replace(endpoint, start="warm")


def _with_documents(samples: pd.DataFrame, table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """The samples with the documents' own ids, as typed, and their further columns, such as `reference`."""
    own = table.set_axis([entry["doc_id"] for entry in manifest["documents"]]).loc[samples["doc_id"]]
    own = own.reset_index(drop=True)
    further = [column for column in own if column not in samples and column not in _CONSUMED]
    return samples.assign(doc_id=own["doc_id"]).join(own[further])
