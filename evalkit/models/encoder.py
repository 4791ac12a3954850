"""The local DeBERTa encoder, for inference. Importing this module imports torch.

It gives the outputs of the transformers implementation (a test compares them) several times as fast: relative
positions are projected once, weights are packed for oneDNN, and the 385 MB vocabulary stays on disk.
"""

import json
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from evalkit.models.weights import model_folder

MAX_TOKENS = 512
_PADDING_STEP = 8
PROJECTIONS = {
    "qkv": [f"attention.self.{name}_proj" for name in ("query", "key", "value")],
    "mix": ["attention.output.dense"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}


def placement() -> tuple[str, str]:
    """The device and precision to run in. EVALKIT_DEVICE and EVALKIT_PRECISION override the choice."""
    device = os.environ.get("EVALKIT_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    has = torch.cpu.get_capabilities()
    fast_bfloat16 = device == "cpu" and (has.get("avx512_bf16") or has.get("amx_bf16"))
    fast_bfloat16 = fast_bfloat16 and _onednn_bfloat16()
    precision = os.environ.get("EVALKIT_PRECISION") or ("bfloat16" if fast_bfloat16 else "float32")
    if precision not in ("bfloat16", "float32"):
        raise ValueError(f"EVALKIT_PRECISION must be bfloat16 or float32, not {precision!r}.")
    return device, precision


@cache
def load_tokenizer(folder: Path) -> Tokenizer:
    """The model's tokeniser, set never to truncate."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class Encoder:
    """The first `layers` layers of the model, with an optional low-rank adapter merged into its weights.

    An adapter holds `{layer}.{projection}.a` and `.b`; their product is added to that projection.
    """

    def __init__(
        self, layers: int = 12, adapter: Mapping[str, Tensor] | None = None, precision: str | None = None
    ) -> None:
        folder, (self.device, usual) = model_folder(), placement()
        self.layers, self.dtype = layers, getattr(torch, precision or usual)
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.tokenizer = load_tokenizer(folder)
        self.stored = load_file(folder / "model.safetensors")
        self._norms = {
            name.removeprefix("deberta."): tensor.to(self.device, self.dtype)
            for name, tensor in self.stored.items()
            if "LayerNorm" in name
        }
        self._positions = [self._project_positions(layer) for layer in range(layers)]
        self.project: dict[str, Callable[[Tensor], Tensor]] = {}
        for layer in range(layers):
            for name in PROJECTIONS:
                weight, bias = self.projection(layer, name)
                if adapter and f"{layer}.{name}.a" in adapter:
                    weight += adapter[f"{layer}.{name}.b"].float() @ adapter[f"{layer}.{name}.a"].float()
                self.project[f"{layer}.{name}"] = self._linear(weight, bias)

    def projection(self, layer: int, name: str) -> tuple[Tensor, Tensor]:
        """The stored weight and bias of one projection, in float32."""
        parts = [f"deberta.encoder.layer.{layer}.{part}" for part in PROJECTIONS[name]]
        weight, bias = (torch.cat([self.stored[f"{p}.{kind}"] for p in parts]) for kind in ("weight", "bias"))
        return weight.float(), bias.float()

    def _linear(self, weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
        weight, bias = weight.to(self.device, self.dtype), bias.to(self.device, self.dtype)
        packable = (
            torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
        )
        if self.device != "cpu" or not packable or (self.dtype != torch.float32 and not _onednn_bfloat16()):
            return lambda x: functional.linear(x, weight, bias)
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")

    def _project_positions(self, layer: int) -> tuple[Tensor, Tensor]:
        """Per head, the query and key of every distance from MAX_TOKENS - 1 down to -MAX_TOKENS."""
        half = self.config["position_buckets"] // 2
        distance = torch.arange(MAX_TOKENS - 1, -MAX_TOKENS - 1, -1)
        far = torch.log(distance.abs().clamp(min=half) / half) / math.log((MAX_TOKENS - 1) / half)
        bucket = torch.where(
            distance.abs() <= half, distance, (torch.ceil(far * (half - 1)) + half) * distance.sign()
        )
        table, gain, shift = (
            self.stored[f"deberta.encoder.{name}"].float()
            for name in ("rel_embeddings.weight", "LayerNorm.weight", "LayerNorm.bias")
        )
        table = functional.layer_norm(table, gain.shape, gain, shift, self.config["layer_norm_eps"])
        weight, bias = self.projection(layer, "qkv")
        projected = functional.linear(table, weight[: 2 * len(gain)], bias[: 2 * len(gain)])
        projected = projected[(bucket.long() + 2 * half).clamp(0, 4 * half - 1)]
        query, key = projected.view(len(distance), 2, self.config["num_attention_heads"], -1).permute(
            1, 2, 3, 0
        )
        # A key looks at distances the other way round.
        query = query.flip(-1).roll(-1, -1)
        return query.to(self.device, self.dtype).contiguous(), key.to(self.device, self.dtype).contiguous()

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain, shift = self._norms[f"{name}.LayerNorm.weight"], self._norms[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, gain.shape, gain, shift, self.config["layer_norm_eps"])

    def _attend(self, layer: int, x: Tensor, padding: Tensor) -> Tensor:
        rows, length, width = x.shape
        heads = self.config["num_attention_heads"]
        projected = self.project[f"{layer}.qkv"](x).view(rows, length, 3, heads, -1)
        query, key, value = projected.permute(2, 3, 0, 1, 4).contiguous()  # each: head, row, token, feature

        def by_distance(content: Tensor, positions: Tensor) -> Tensor:
            scores = content.flatten(1, 2) @ positions[..., MAX_TOKENS - length : MAX_TOKENS + length]
            # Reading the rows one shorter than they are shifts each by one more place.
            flat = scores.view(heads, rows, -1)[..., length - 1 : length - 1 + length * (2 * length - 1)]
            return flat.unflatten(-1, (length, 2 * length - 1))[..., :length]

        position_query, position_key = self._positions[layer]
        scores = query @ key.mT + by_distance(query, position_key) + by_distance(key, position_query).mT
        weights = torch.add(padding, scores, alpha=(3 * width / heads) ** -0.5).softmax(-1)
        return (weights @ value).permute(1, 2, 0, 3).reshape(rows, length, width)

    def __call__(self, sequences: Sequence[Sequence[int]], length: int) -> list[Tensor]:
        """Every layer's output (row, token, feature) for token ids, padded to `length`."""
        ids = torch.tensor([[*sequence, *[0] * (length - len(sequence))] for sequence in sequences])
        used = torch.arange(length) < torch.tensor([len(sequence) for sequence in sequences])[:, None]
        padding = torch.where(used, 0, -1e4).to(self.device, self.dtype)[:, None, :]
        x = self.stored["deberta.embeddings.word_embeddings.weight"][ids].to(self.device, self.dtype)
        x, outputs = self._norm(x, "embeddings"), []
        for layer in range(self.layers):
            mixed = self.project[f"{layer}.mix"](self._attend(layer, x, padding))
            x = self._norm(x + mixed, f"encoder.layer.{layer}.attention.output")
            fed = self.project[f"{layer}.down"](functional.gelu(self.project[f"{layer}.up"](x)))
            x = self._norm(x + fed, f"encoder.layer.{layer}.output")
            outputs.append(x)
        return outputs

    def states(
        self, sequences: Sequence[Sequence[int]], layers: Sequence[int] = (-1,)
    ) -> Iterator[tuple[int, Tensor]]:
        """For each sequence of token ids, shortest first: its position, and the outputs of `layers` side by
        side (token, feature) in float32 on the CPU.

        A batch's shape depends only on a sequence's own length, and is filled up if need be. Rounding is
        therefore the same whichever other sequences are present.
        """
        by_length = defaultdict(list)
        for position, sequence in enumerate(sequences):
            if len(sequence) > MAX_TOKENS:
                raise ValueError(f"The encoder reads {MAX_TOKENS} tokens at a time, not {len(sequence)}.")
            by_length[math.ceil(len(sequence) / _PADDING_STEP) * _PADDING_STEP].append(position)
        for length, positions in sorted(by_length.items()):
            rows = max(1, (192 if self.device == "cpu" else 4096) // length)
            for first in range(0, len(positions), rows):
                batch = positions[first : first + rows]
                filled = [sequences[position] for position in batch + batch[:1] * (rows - len(batch))]
                with torch.inference_mode():
                    outputs = self(filled, length)
                    chosen = torch.cat([outputs[layer] for layer in layers], -1).float().cpu()
                for row, position in enumerate(batch):
                    yield position, chosen[row, : len(sequences[position])]


def _onednn_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
