"""The encoder with the fact checker's adapter and heads. Importing this module imports torch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from evalkit.models.cache import cached
from evalkit.models.encoder import MAX_TOKENS, Encoder, load_tokenizer, placement
from evalkit.models.weights import ADAPTER, checker_name, model_folder

KINDS = ["number", "person", "time", "negation", "condition", "causality", "other", "added"]


class Reading(NamedTuple):
    """What the model makes of a statement, given a premise. All scores are logits."""

    entailed: float
    kinds: np.ndarray  # one per KINDS, supposing that the statement is wrong
    token_ends: np.ndarray  # offsets in the statement
    token_faults: np.ndarray


def apply_heads(weights: Mapping[str, Tensor], states: Tensor, first: int) -> tuple[Tensor, Tensor, Tensor]:
    """From one pair's last layer, whose statement starts at token `first`: entailment, kinds, token faults."""

    def head(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    labels = head(
        "classifier", functional.gelu(head("pooler.dense", states[0]))
    )  # entailed, neutral, contradicted
    tokens = states[first:-1]
    faults = head("fault", tokens)[:, 0]
    kinds = head("kind", torch.cat([states[0], faults.detach().softmax(0) @ tokens]))
    return labels[0] - labels[1:].logsumexp(0), kinds, faults


class Verifier:
    """Reads (premise, statement) pairs, through the disk cache. The weights load only if a pair is new."""

    def __init__(self, adapter: Path, folder: Path, device: str, precision: str) -> None:
        self._adapter, self.tokenizer = adapter, load_tokenizer(folder)
        self._cache_name = f"verifier|{checker_name(adapter)}|{device}|{precision}"

    @cached_property
    def _model(self) -> tuple[Encoder, dict[str, Tensor]]:
        adapter = load_file(self._adapter)
        encoder = Encoder(adapter=adapter)
        pooler = {name: encoder.stored[name] for name in ("pooler.dense.weight", "pooler.dense.bias")}
        return encoder, {name: tensor.float() for name, tensor in (adapter | pooler).items()}

    def _tokens(self, text: str, **options: bool) -> Encoding:
        return self.tokenizer.encode(
            text.encode(errors="replace").decode(), **options
        )  # half an emoji would raise

    def count(self, texts: Sequence[str]) -> list[int]:
        """Each text's length in model tokens."""
        return [len(self._tokens(text, add_special_tokens=False)) for text in texts]

    def encode(self, premise: str, statement: str) -> tuple[list[int], list[int]]:
        """A pair's token ids, and where each of the statement's tokens ends."""
        said = self._tokens(statement, add_special_tokens=False)
        known = self._tokens(premise)
        room = MAX_TOKENS - len(said) - 2  # callers choose premises that fit; this guards against odd scripts
        return [*known.ids[:-1][:room], known.ids[-1], *said.ids, known.ids[-1]], [
            end for _, end in said.offsets
        ]

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        """One reading per (premise, statement)."""
        flat = cached(self._cache_name, pairs, self._compute)
        heads = 1 + len(KINDS)
        return [Reading(float(row[0]), row[1:heads], *row[heads:].reshape(2, -1)) for row in flat]

    def _compute(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[int, np.ndarray]]:
        encoder, weights = self._model
        for first in range(0, len(pairs), 256):
            sequences, ends = zip(*(self.encode(*pair) for pair in pairs[first : first + 256]), strict=True)
            for at, states in encoder.states(sequences):
                entailed, kinds, faults = apply_heads(weights, states, len(states) - len(ends[at]) - 1)
                yield first + at, np.concatenate([entailed[None], kinds, ends[at], faults])


_verifier = cache(Verifier)


def verifier(adapter: Path = ADAPTER) -> Verifier:
    """The shared verifier for the current model folder, device and precision."""
    return _verifier(adapter, model_folder(), *placement())
