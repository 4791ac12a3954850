"""The encoder with the adapter and heads that tag facts and metaphors. Importing this module imports torch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from evalkit.models.cache import cached
from evalkit.models.encoder import Encoder, placement
from evalkit.models.weights import file_hash, model_folder, model_name

ADAPTER = Path(__file__).with_name("tagger.safetensors")
LAYERS = 8
WINDOW = 190  # tokens. Few sentences that the tagger was fitted on are longer.


class Tags(NamedTuple):
    """One value per model token of a sentence."""

    starts: np.ndarray
    ends: np.ndarray
    facts: np.ndarray  # its share of the sentence's facts; they add up to the expected count
    live: np.ndarray  # logit: it is part of a live metaphor
    figurative: (
        np.ndarray
    )  # logit: supposing that it is part of a lexicon figure, that is not meant literally


def apply_heads(weights: Mapping[str, Tensor], states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`facts`, `live` and `figurative` from the last layer's states."""
    facts, live, figurative = functional.linear(states, weights["head.weight"], weights["head.bias"]).unbind(
        -1
    )
    return functional.softplus(facts), live, figurative


class Tagger:
    """Tags sentences through the disk cache. The weights load only if a sentence is new."""

    def __init__(self, adapter: Path, folder: Path, device: str, precision: str) -> None:
        self._adapter, self._precision = adapter, precision
        self.name = f"{model_name()}+{file_hash(adapter)}" + (
            "" if precision == "float32" else f"+{precision}"
        )
        self._cache_name = f"tagger|{self.name}|{device}"

    @cached_property
    def _model(self) -> tuple[Encoder, dict[str, Tensor]]:
        adapter = load_file(self._adapter)
        heads = {name: adapter[name].float() for name in ("head.weight", "head.bias")}
        return Encoder(LAYERS, adapter, self._precision), heads

    def tag(self, sentences: Sequence[str]) -> list[Tags]:
        """The tags of each sentence, however long. One pass serves facts and metaphors."""
        flat = cached(self._cache_name, sentences, self._compute, "Reading sentences")
        tables = (row.reshape(len(Tags._fields), -1) for row in flat)
        return [Tags(*table[:2].astype(int), *table[2:]) for table in tables]

    def _compute(self, sentences: list[str]) -> Iterator[tuple[int, np.ndarray]]:
        encoder, heads = self._model
        for first in range(0, len(sentences), 2048):
            windows, owners, offsets, parts = [], [], {}, dict[int, dict[int, Tensor]]()
            for at, sentence in enumerate(sentences[first : first + 2048], first):
                encoded = encoder.tokenizer.encode(sentence.encode(errors="replace").decode())
                opening, *ids, closing = encoded.ids
                offsets[at], parts[at] = np.array(encoded.offsets[1:-1]).reshape(-1, 2).T, {}
                for part in np.array_split(np.array(ids, int), -(-len(ids) // WINDOW) or 1):
                    windows.append([opening, *part.tolist(), closing])
                    owners.append(at)
            for window, states in encoder.states(windows):
                at = owners[window]
                parts[at][window] = torch.stack(apply_heads(heads, states[1:-1]))
                if sum(part.shape[1] for part in parts[at].values()) == offsets[at].shape[1]:
                    tags = torch.cat([part for _, part in sorted(parts.pop(at).items())], 1)
                    yield at, np.concatenate([offsets[at], tags.numpy()])


_tagger = cache(Tagger)


def tagger() -> Tagger:
    """The shared tagger for the current model folder and device.

    It runs in float32: a count is rounded and a metaphor is in or out, so bfloat16's noise would change a few
    findings between machines. EVALKIT_REPORT_PRECISION=bfloat16 accepts that for speed.
    """
    precision = os.environ.get("EVALKIT_REPORT_PRECISION") or "float32"
    if precision not in ("bfloat16", "float32"):
        raise ValueError(f"EVALKIT_REPORT_PRECISION must be bfloat16 or float32, not {precision!r}.")
    return _tagger(ADAPTER, model_folder(), placement()[0], precision)
