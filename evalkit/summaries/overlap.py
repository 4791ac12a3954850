"""Counting the tokens that two texts share. Tokens are integers, and whole batches are counted at once."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import LCSseq

from evalkit.text.tokens import gathered

MAX_SENTENCE = 50_000  # tokens, for ROUGE-Lsum, whose memory grows with the product of two sentences' lengths
_BLOCK = 8_192  # reference tokens handled in one integer
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Batch:
    """Pairs of texts. `ids` holds all texts' tokens, `counts` their lengths; a pair is two text numbers."""

    def __init__(
        self, ids: np.ndarray, counts: np.ndarray, candidates: np.ndarray, references: np.ndarray
    ) -> None:
        present = np.zeros(ids.max(initial=0) + 1, bool)
        present[ids] = True
        used = np.flatnonzero(present)
        dense = np.empty(len(present), np.int32)
        dense[used] = np.arange(len(used))
        self.ids, self.vocabulary = dense[ids], max(len(used), 1)
        self.counts, self.starts = counts, np.cumsum(counts) - counts
        self.candidates, self.references = candidates, references

    def shared_ngrams(self, orders: Sequence[int]) -> dict[int, np.ndarray]:
        """For each n, how many n-grams each pair shares, each counted as often as the poorer side has it."""
        pairs = len(self.candidates)
        texts = np.stack([self.candidates, self.references], 1).ravel()
        lengths = self.counts[texts]
        tokens = self.ids[gathered(self.starts[texts], lengths)]
        slot = np.repeat(np.arange(2 * pairs), lengths)  # 2 * pair, plus 1 for its reference
        grams, kinds, shared = tokens.astype(np.int64), self.vocabulary, {}
        for n in range(1, max(orders) + 1):
            if n > 1:
                if 2 * pairs * kinds * self.vocabulary >= 1 << 62:
                    used, grams = np.unique(grams, return_inverse=True)
                    kinds = len(used)
                grams, kinds = grams[:-1] * self.vocabulary + tokens[n - 1 :], kinds * self.vocabulary
            if n in orders:
                owner = slot[: len(grams)]
                keys = ((owner >> 1) * (2 * kinds) + 2 * grams + (owner & 1))[owner == slot[n - 1 :]]
                shared[n] = _clipped(
                    keys.astype(np.uint32) if pairs * kinds < 1 << 31 else keys, kinds, pairs
                )
        return shared

    def longest_common_subsequences(self) -> np.ndarray:
        """The length of each pair's longest common subsequence."""
        if self.vocabulary > 0x110000:
            raise ValueError("These texts have over a million different tokens. Split them.")
        # As strings of one character a token, rapidfuzz reads them without making Python integers.
        joined = self.ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        texts = np.array(
            [
                joined[a:b]
                for a, b in zip(self.starts.tolist(), (self.starts + self.counts).tolist(), strict=True)
            ],
            object,
        )
        return process.cpdist(
            texts[self.candidates], texts[self.references], scorer=LCSseq.similarity, workers=-1
        ).ravel()


def _clipped(keys: np.ndarray, kinds: int, pairs: int) -> np.ndarray:
    """Sorted, an n-gram's candidate occurrences (even keys) stand right before its reference ones."""
    keys.sort()
    bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    distinct = keys[bounds[: min(len(bounds) - 1, len(keys))]]
    both = np.flatnonzero((distinct[1:] ^ distinct[:-1]) == 1)
    middle = bounds[both + 1]
    fewer = np.minimum(middle - bounds[both], bounds[both + 2] - middle)
    return np.bincount(distinct[both] // (2 * kinds), fewer, pairs)


def union_lcs_hits(candidate: Sequence[list[int]], reference: Sequence[list[int]]) -> int:
    """ROUGE-Lsum's count for two lists of sentences: reference tokens that lie on a longest common
    subsequence with some candidate sentence, each used no more often than the candidate has it."""
    if max(map(len, [*candidate, *reference]), default=0) > MAX_SENTENCE:
        raise ValueError(
            f"ROUGE-Lsum takes sentences of up to {MAX_SENTENCE:,} tokens. Use rougeL for this text."
        )
    matched: Counter[int] = Counter()
    block: list[int] = []
    for at, sentence in enumerate(reference, 1):
        block += [-1, *sentence]
        if len(block) >= _BLOCK or at == len(reference):
            matched.update(_matched_tokens(candidate, [*block, -1]))
            block = []
    return (matched & Counter(token for sentence in candidate for token in sentence)).total()


def _matched_tokens(candidate: Sequence[list[int]], block: list[int]) -> Iterator[int]:
    """Bit-parallel LCS of each candidate sentence with all the block's sentences (parted by -1) at once.

    Bit i stands for block[i]. Of several longest subsequences it picks the one that rouge-score does: from
    the end, take a match, else step back in the reference unless that would shorten the subsequence.
    """
    size = (len(block) + 7) // 8

    def mirror(bits: int) -> int:  # the walk back runs on mirrored bits, since a borrow only travels upwards
        return int.from_bytes(bits.to_bytes(size, "little").translate(_REVERSED_BITS), "big")

    places: dict[int, int] = {}
    for at, token in enumerate(block):
        places[token] = places.get(token, 0) | 1 << at
    mirrored = {token: mirror(bits) for token, bits in places.items()}
    everything = (1 << len(block)) - 1
    inside, walls = everything ^ places[-1], mirrored[-1]
    last_tokens = (walls << 1) & mirror(everything)
    union = 0
    for sentence in candidate:
        flat, columns = inside, []  # a set bit in `flat`: the subsequence does not grow at this token
        for token in sentence:
            if equal := places.get(token, 0):
                grows = flat & equal
                flat = ((flat + grows) | (flat - grows)) & inside
            columns.append((mirrored.get(token, 0), equal | (inside ^ flat)))
        cursors = last_tokens
        for equal, stops in reversed(columns):
            stops = mirror(stops) | walls
            reached = stops & ~(stops - cursors)
            taken = reached & equal
            union |= taken
            cursors = (reached ^ taken) | taken << 1
    bits = np.unpackbits(np.frombuffer(union.to_bytes(size, "big"), np.uint8))
    return (block[at] for at in np.flatnonzero(bits))
