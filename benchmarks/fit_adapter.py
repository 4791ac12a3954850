"""Fit the fact checker's adapter and heads: python benchmarks/fit_adapter.py

One pass over the model-written pairs and the fit parts of the public sets that allow it. Run
fit_calibration.py afterwards. docs/model-card.md describes the result.
"""

import argparse
import os
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import fact_sets
import torch
from fact_sets import Version
from rapidfuzz import process
from rapidfuzz.distance import Postfix, Prefix
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from evalkit.models.encoder import PROJECTIONS, Encoder
from evalkit.models.verifier import ADAPTER, KINDS, Verifier, apply_heads, verifier
from evalkit.summaries.cases import split_statements
from evalkit.summaries.evidence import Index
from evalkit.summaries.numbers import respell

RANK, FIRST_LAYER, PAIRS_PER_STEP = 16, 4, 16
UNKNOWN = "unknown"  # wrong, but of no known kind


@dataclass
class Group:
    """Statements that are read against one premise. A true one among them must outscore the false ones."""

    premise: str
    versions: list[Version]
    weight: float = 1.0


def group(index: Index, versions: list[Version], weight: float = 1.0, focus: bool = False) -> Group:
    """The group as the checker would see it: with its evidence chosen, and its amounts re-spelt.

    With `focus`, the premise is the shortest that keeps the words shared with the source, which is faster to fit.
    """
    spelt = []
    for version in versions:
        start, end = version.span or (0, 0)
        before, upto, text = (
            respell(version.text[:at], index.text, index.quantities) for at in (start, end, None)
        )
        spelt.append(Version(text, version.kind, version.span and (len(before), len(upto))))
    said = " ".join(version.text for version in spelt)
    premise = index.read(index.select(said))
    shared = Index(premise).overlap(spelt[0].text)
    for budget in (72, 96, 128) if focus else ():
        shorter = index.read(index.select(said, budget))
        if Index(shorter).overlap(spelt[0].text) >= 0.94 * shared:
            return Group(shorter, spelt, weight)
    return Group(premise, spelt, weight)


def own_groups(model: Verifier, draw: random.Random) -> Iterator[Group]:
    documents = [document for document in fact_sets.training_documents() if document.part == "fit"]
    for document in documents:
        index = Index(document.source, model.count)
        for true, *false in document.statements:
            yield group(index, [true, *draw.sample(false, min(2, len(false)))], focus=draw.random() < 0.75)
        summary, facts = fact_sets.summary_with_facts(document, draw)
        if facts := draw.sample(facts, min(2, len(facts))):
            yield group(
                Index(summary, model.count),
                [Version(f["text"], "" if f["present"] else "added") for f in facts],
            )
        if draw.random() < 0.07:  # a plain copy, against a statement about something else
            copied = index.read([draw.randrange(len(index.spans))])
            other = draw.choice(
                [d for d in documents if d is not document and d.doc_id[:2] == document.doc_id[:2]]
            )
            yield group(index, [Version(copied), Version(other.statements[0][0].text, "added")], focus=True)


def sentences(candidate: str) -> dict[str, int]:
    """Each sentence of a candidate, and where it starts."""
    return {
        candidate[clauses[0][0] : clauses[-1][1]]: clauses[0][0] for clauses in split_statements(candidate)
    }


def edited(true: str, false: str) -> Version:
    """`false`, with the span in which it differs from `true`."""
    start = Prefix.similarity(true, false)
    return Version(false, UNKNOWN, (start, max(start, len(false) - Postfix.similarity(true, false))))


def public_groups(model: Verifier, draw: random.Random) -> Iterator[Group]:
    """Sentence labels, wherever a set's summary labels settle them."""
    for name in fact_sets.MAY_FIT:
        for _, rows in fact_sets.public(name).query("part == 'fit'").groupby("doc_id"):
            index = Index(rows["source"].iloc[0], model.count)
            good = {
                text for candidate in rows.loc[rows["faithful"], "candidate"] for text in sentences(candidate)
            }
            bad: dict[str, Version] = {}
            for row in rows[~rows["faithful"]].to_dict("records"):
                doubtful = {text: at for text, at in sentences(row["candidate"]).items() if text not in good}
                for text, at in doubtful.items():
                    marked = [
                        (a - at, b - at) for a, b in row.get("spans") or [] if a < at + len(text) and b > at
                    ]
                    if name == "ragtruth" and marked:
                        added = all("Baseless" in kind for kind in row["meta"]["error_types"])
                        bad[text] = Version(
                            text, "added" if added else UNKNOWN, (max(0, marked[0][0]), marked[-1][1])
                        )
                    elif name != "ragtruth" and (len(doubtful) == 1 or row.get("score") == 0):
                        bad[text] = Version(text, "added" if name == "citecheck" else UNKNOWN)
            if name in ("bump", "summedits") and good:
                edits: dict[str, list[Version]] = {text: [] for text in sorted(good)}
                for text in bad:
                    true = process.extractOne(text, list(edits))[0]
                    edits[true].append(edited(true, text))
                for true, false in edits.items():
                    for first in range(0, max(len(false[:6]), 1), 2):
                        yield group(
                            index, [Version(true), *false[first : first + 2]], focus=draw.random() < 0.5
                        )
            else:
                kept = draw.sample(sorted(good), min(len(good), 12 if name == "ragtruth" else 4))
                yield from (group(index, [version], 0.7) for version in [*map(Version, kept), *bad.values()])


class Trainable(Encoder):
    """The encoder with its adapter kept apart from the frozen weights."""

    def __init__(self, start: Path | None) -> None:
        super().__init__()
        self.fitted = {name: self.stored[name].float() for name in ("classifier.weight", "classifier.bias")}
        width = self.config["hidden_size"]
        for name, shape in {"fault": (1, width), "kind": (len(KINDS), 2 * width)}.items():
            self.fitted |= {f"{name}.weight": torch.zeros(shape), f"{name}.bias": torch.zeros(shape[0])}
        self.fitted["fault.bias"] -= 2
        for layer in range(FIRST_LAYER, self.layers):
            for name in PROJECTIONS:
                weight, bias = self.projection(layer, name)
                self.fitted[f"{layer}.{name}.a"] = torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5
                self.fitted[f"{layer}.{name}.b"] = torch.zeros(weight.shape[0], RANK)
                self.project[f"{layer}.{name}"] = self._adapted(f"{layer}.{name}", weight, bias)
        loaded = load_file(start) if start else self.fitted
        self.fitted = {
            name: tensor.float().to(self.device).requires_grad_() for name, tensor in loaded.items()
        }
        self.pooler = {
            name: tensor.float().to(self.device) for name, tensor in self.stored.items() if "pooler" in name
        }

    def _adapted(self, name: str, weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
        forward, backward = (
            self._linear(weight, bias),
            self._linear(weight.T.contiguous(), torch.zeros(weight.shape[1])),
        )

        class Frozen(torch.autograd.Function):  # packed weights have no gradient rule of their own
            @staticmethod
            def forward(_: object, x: Tensor) -> Tensor:
                return forward(x)

            @staticmethod
            def backward(_: object, gradient: Tensor) -> Tensor:
                return backward(gradient.contiguous())

        def project(x: Tensor) -> Tensor:
            a, b = (self.fitted[f"{name}.{part}"].to(self.dtype) for part in "ab")
            return Frozen.apply(x) + x @ a.T @ b.T

        return project

    def save(self, path: Path) -> None:
        save_file({name: tensor.detach().half().cpu() for name, tensor in self.fitted.items()}, path)


def loss(network: Trainable, model: Verifier, batch: Group) -> tuple[Tensor, int]:
    """A group's loss (verdict, kind, faulty tokens, and true above false), and how many verdicts were right."""
    sequences, token_ends = zip(*(model.encode(batch.premise, v.text) for v in batch.versions), strict=True)
    last = network(sequences, -(-max(map(len, sequences)) // 8) * 8)[-1].float()
    total, true, false = torch.zeros((), device=last.device), [], []
    for version, states, ids, ends in zip(batch.versions, last, sequences, token_ends, strict=True):
        entailed, kinds, faults = apply_heads(
            network.fitted | network.pooler, states[: len(ids)], len(ids) - len(ends) - 1
        )
        (false if version.kind else true).append(entailed)
        target = torch.full_like(entailed, 0.02 if version.kind else 0.98)
        total = total + functional.binary_cross_entropy_with_logits(entailed, target) * (
            0.85 if version.kind else 1.15
        )
        if version.kind in KINDS:
            total = total - 0.3 * kinds.log_softmax(0)[KINDS.index(version.kind)]
        if version.span or not version.kind:
            start, end = version.span or (-9, -9)
            start, end = (
                (start - 1, end + 1) if start == end else (start, end)
            )  # a deletion marks its neighbours
            faulty = torch.tensor([b > start and a < end for a, b in zip([0, *ends], ends, strict=False)])
            total = total + functional.binary_cross_entropy_with_logits(faults, faulty.to(faults))
            if faulty.any():
                total = total + 0.3 * (faults.logsumexp(0) - faults[faulty].logsumexp(0))
    for low in false if true else []:
        total = total + 0.4 * functional.softplus(low - true[0])
    return total * batch.weight, sum(bool(z > 0) for z in true) + sum(bool(z < 0) for z in false)


def main() -> None:
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "30000"  # many shapes
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ADAPTER)
    parser.add_argument("--start", type=Path, help="an adapter to go on from")
    parser.add_argument("--rate", type=float, default=6e-4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", type=int, default=0, help="groups that an interrupted run has already seen")
    parser.add_argument("--minutes", type=float, default=1e9, help="wind down and stop by then")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    network, draw = Trainable(options.start), random.Random(options.seed)
    network.save(options.out)
    model = verifier(options.out)  # for its tokeniser
    groups = [*own_groups(model, draw), *public_groups(model, draw)]
    draw.shuffle(groups)
    del groups[: options.skip]
    pairs = sum(len(batch.versions) for batch in groups)
    print(f"{len(groups):,} groups, {pairs:,} pairs", flush=True)
    optimiser = torch.optim.AdamW(
        network.fitted.values(), options.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True
    )
    done, waiting, right, reported, began = 0, 0, 0, 0, time.monotonic()
    for batch in groups:
        share = max(done / pairs, (time.monotonic() - began) / 60 / options.minutes)
        if share >= 1:
            break
        value, correct = loss(network, model, batch)
        (value / PAIRS_PER_STEP).backward()
        done, waiting, right = done + len(batch.versions), waiting + len(batch.versions), right + correct
        if waiting >= PAIRS_PER_STEP:
            optimiser.param_groups[0]["lr"] = options.rate * min(done / 400, 1, 1.5 * (1.02 - share))
            torch.nn.utils.clip_grad_norm_(network.fitted.values(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            waiting = 0
        if done - reported >= 500:
            print(
                f"{done:,} pairs, {time.monotonic() - began:.0f} s, {right / (done - reported):.1%} right",
                flush=True,
            )
            network.save(options.out)
            right, reported = 0, done
    network.save(options.out)


if __name__ == "__main__":
    main()
