"""Fit the report tagger's adapter and heads: python benchmarks/fit_tagger.py

Two passes over the fit topics, then a report on the tune topics, from which the thresholds in
evalkit/reports were chosen, then one pass over both. The measure topics are never read here.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import fit_adapter
import numpy as np
import report_sets
import torch
from report_sets import Sentence
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from evalkit.models.encoder import PROJECTIONS, Encoder
from evalkit.models.tagger import ADAPTER, LAYERS, WINDOW, apply_heads
from evalkit.reports.lexicon import load_lexicon
from evalkit.text.sentences import Span

RANK, FIRST_LAYER, TOKENS_PER_STEP = 8, 2, 512
# Each labelling cuts facts at its own size: the factor that brings its counts to the given set's, and its weight.
COUNTS = {"given": (1.0, 1.5), "first": (1.15, 0.8), "second": (1.08, 1.0), "factscore": (0.55, 0.4)}


class Trainable(Encoder):
    """The tagger's encoder with its adapter kept apart from the frozen weights."""

    _adapted = fit_adapter.Trainable._adapted
    save = fit_adapter.Trainable.save

    def __init__(self, start: Path | None) -> None:
        super().__init__(LAYERS)
        width = self.config["hidden_size"]
        fitted = {"head.weight": torch.randn(3, width) * 0.005, "head.bias": torch.tensor([-3.7, -5, 0])}
        for layer in range(FIRST_LAYER, LAYERS):
            for name in PROJECTIONS:
                weight, bias = self.projection(layer, name)
                fitted[f"{layer}.{name}.a"] = torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5
                fitted[f"{layer}.{name}.b"] = torch.zeros(weight.shape[0], RANK)
                self.project[f"{layer}.{name}"] = self._adapted(f"{layer}.{name}", weight, bias)
        loaded = load_file(start) if start else fitted
        self.fitted = {
            name: tensor.float().to(self.device).requires_grad_() for name, tensor in loaded.items()
        }

    def read(self, batch: Sequence[Sentence]) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each sentence: its tokens' offsets, and their three tags."""
        encoded = [self.tokenizer.encode(sentence.text) for sentence in batch]
        states = self([e.ids for e in encoded], -(-max(map(len, encoded)) // 8) * 8)[-1].float()
        for row, *tags in zip(encoded, *apply_heads(self.fitted, states), strict=True):
            facts, live, figurative = (tag[1 : len(row) - 1] for tag in tags)
            yield torch.tensor(row.offsets[1:-1]), facts, live, figurative


def batches(network: Trainable, sentences: list[Sentence], draw: random.Random) -> list[list[Sentence]]:
    """Sentences of like length together, in random order."""
    by_length: dict[int, list[Sentence]] = {}
    for sentence in draw.sample(sentences, len(sentences)):
        if (length := -(-len(network.tokenizer.encode(sentence.text)) // 8) * 8) <= WINDOW:
            by_length.setdefault(length, []).append(sentence)
    groups = [
        group[first : first + TOKENS_PER_STEP // length]
        for length, group in by_length.items()
        for first in range(0, len(group), TOKENS_PER_STEP // length)
    ]
    return draw.sample(groups, len(groups))


def inside(offsets: Tensor, spans: Sequence[Span]) -> Tensor:
    """Which tokens overlap one of the spans."""
    chosen = torch.zeros(len(offsets), dtype=torch.bool)
    for start, end in spans:
        chosen |= (offsets[:, 0] < end) & (offsets[:, 1] > start)
    return chosen


def uses(sentence: Sentence) -> list[tuple[Span, bool]]:
    """Spans that are known to be figurative or literal. In a wholly marked sentence an unmarked hit is literal."""
    marked = [*sentence.live, *sentence.literal]
    hits = load_lexicon().find(sentence.text)[0] if sentence.whole else []
    unmarked = [hit[:2] for hit in hits if not any(a < hit.end and hit.start < b for a, b in marked)]
    return [(span, span in sentence.live) for span in [*marked, *unmarked]]


def loss(sentence: Sentence, offsets: Tensor, facts: Tensor, live: Tensor, figurative: Tensor) -> Tensor:
    total, bce = facts.sum() * 0, functional.binary_cross_entropy_with_logits
    if sentence.count is not None:
        factor, weight = COUNTS[sentence.batch]
        expected = facts.sum()
        total = total + weight * (expected - factor * sentence.count) ** 2 / (1 + expected.detach()) ** 0.5
    marked = inside(offsets, sentence.live)
    unmarked = ~marked if sentence.whole else inside(offsets, sentence.literal)
    total = total + 0.1 * functional.softplus(live[unmarked]).sum()
    for span, is_live in uses(sentence):
        if (tokens := inside(offsets, [span])).any():
            total = total + 0.7 * bce(
                figurative[tokens].mean(), torch.tensor(0.97 if is_live else 0.03).to(total)
            )
            total = total + 0.6 * is_live * functional.softplus(-live[tokens]).mean()
    return total


def fit(network: Trainable, sentences: list[Sentence], passes: int, rate: float, draw: random.Random) -> None:
    steps = [batch for _ in range(passes) for batch in batches(network, sentences, draw)]
    heads = [tensor for name, tensor in network.fitted.items() if name.startswith("head")]
    adapter = [tensor for name, tensor in network.fitted.items() if not name.startswith("head")]
    groups = [{"params": adapter}, {"params": heads, "lr": rate / 2}]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 60, 1.01 - step / len(steps))
    )
    began, recent = time.monotonic(), []
    for step, batch in enumerate(steps, 1):
        value = (
            sum(loss(sentence, *tags) for sentence, tags in zip(batch, network.read(batch), strict=True)) / 14
        )
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.fitted.values(), 5.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent.append(value.item())
        if step % 100 == 0:
            print(
                f"{step} of {len(steps)}: loss {np.mean(recent[-100:]):.3f}, {time.monotonic() - began:.0f} s",
                flush=True,
            )


def report(network: Trainable, sentences: list[Sentence]) -> None:
    """On sentences not yet fitted: counts, and figures under several thresholds."""
    counts: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    figures = []
    with torch.no_grad():
        for batch in batches(network, sentences, random.Random(0)):
            for sentence, (offsets, facts, live, figurative) in zip(batch, network.read(batch), strict=True):
                if sentence.count is not None:
                    counts[sentence.batch, sentence.lang].append((facts.sum().item(), sentence.count))
                for span, is_live in uses(sentence):
                    figures.append(
                        (((figurative + live) / 2)[inside(offsets, [span])].mean().item(), is_live)
                    )
    for name, pairs in sorted(counts.items()):
        expected, labelled = np.array(pairs).T
        print(*name, f"n={len(pairs)}, mean {expected.mean():.2f} for {labelled.mean():.2f}; r", end=" ")
        print(*(f"{np.corrcoef(x, labelled)[0, 1]:.3f}" for x in (expected, expected.round())), "(rounded)")
    logits, truth = np.array(figures).T
    for threshold in range(-4, 2):
        passed = logits > threshold
        print(
            f"above {threshold}: precision {truth[passed].mean():.2f}, recall {passed[truth > 0].mean():.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ADAPTER)
    parser.add_argument("--start", type=Path, help="an adapter from --tune-only, to give its last pass")
    parser.add_argument("--tune-only", action="store_true", help="stop after the report on the tune topics")
    options = parser.parse_args()
    torch.manual_seed(0)
    network, sentences = Trainable(options.start), report_sets.everything()
    fitting, tuning = ([s for s in sentences if s.part == part] for part in ("fit", "tune"))
    if not options.start:
        fit(network, fitting, 2, 1.5e-3, random.Random(0))
        network.save(options.out)
        report(network, tuning)
    if not options.tune_only:
        again = [s for s in fitting + tuning if s.batch == "given"]  # its labelling is the one to follow
        fit(network, fitting + tuning + again, 1, 8e-4, random.Random(1))
        network.save(options.out)


if __name__ == "__main__":
    main()
