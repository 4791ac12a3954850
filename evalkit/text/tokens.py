"""The named tokenisers. A change in what one returns needs a new version in its name."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from itertools import chain

import numpy as np
import pandas as pd

Split = Callable[[str], Sequence[str]]

HAN = "\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\u3005\u3007\U00020000-\U000323af"
# Scripts written without spaces (Han, kana, Thai, Lao, Myanmar, Khmer) and emoji: one token a character.
_UNSPACED = (
    HAN + "\u3041-\u3096\u30a1-\u30fa\u30fc\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
    "\u2600-\u27bf\U0001f300-\U0001faff"
)
_END = "\x01"  # marks the end of a text in a batch
_FIRST_WORD_ID = 0x110000  # smaller ids are code points


@dataclass(frozen=True)
class Tokenizer:
    """A function from text to tokens, and the name under which scores record it."""

    name: str
    split: Split

    def number(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of all texts in one array, equal tokens as equal integers, and each text's count."""
        tokens = [self.split(text) for text in texts]
        if tokens and isinstance(tokens[0], str):
            raise TypeError("A tokenizer must return a list of tokens, not one string.")
        counts = np.fromiter(map(len, tokens), np.int64, len(tokens))
        return pd.factorize(np.fromiter(chain.from_iterable(tokens), object, counts.sum()))[0], counts


@dataclass(frozen=True)
class _Rule:
    """After `fold`, a token is a match of `word` or one character of the class `single`."""

    fold: Callable[[str], str]
    word: str
    single: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"[{self.single}]|{self.word}" if self.single else self.word)

    @cached_property
    def is_single(self) -> np.ndarray:
        table = np.zeros(_FIRST_WORD_ID, bool)
        for first, last in re.findall("(.)(?:-(.))?", self.single):
            table[ord(first) : ord(last or first) + 1] = True
        return table

    def __call__(self, text: str) -> list[str]:
        return self.pattern.findall(self.fold(text))


class _RuleTokenizer(Tokenizer):
    """Numbers single-character tokens by code point, without making a string of each."""

    split: _Rule

    def number(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        joined = f" {_END} ".join([*(self.split.fold(text).replace(_END, " ") for text in texts), ""])
        if len(joined[::61].encode(errors="replace")) > 1.5 * len(joined[::61]):  # mostly not Latin
            codes = self._codes(joined)
        else:  # no token spans a space, so only the distinct pieces need searching
            order, pieces = pd.factorize(np.array(joined.split(" "), object))
            codes = self._codes(" ".join(pieces) + " ", keep=" ")
            ends = np.flatnonzero(codes == ord(" "))
            sizes = np.diff(ends, prepend=-1) - 1
            codes = codes[gathered(ends[order] - sizes[order], sizes[order])]
        return codes[codes != ord(_END)], np.diff(np.flatnonzero(codes == ord(_END)), prepend=-1) - 1

    def _codes(self, text: str, keep: str = _END) -> np.ndarray:
        """The text's tokens as integers, with each _END and `keep` left among them."""
        word = "a"  # stands for a word: outside the words there is no "a"
        parts = re.split(f"({self.split.word})", text)
        codes = np.frombuffer(word.join(parts[::2]).encode("utf-32-le", "surrogatepass"), np.int32)
        codes = codes[
            self.split.is_single[codes] | (codes == ord(word)) | (codes == ord(_END)) | (codes == ord(keep))
        ]
        codes[codes == ord(word)] = pd.factorize(np.array(parts[1::2], object))[0] + _FIRST_WORD_ID
        return codes


def gathered(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The positions of several stretches of an array, one after the other."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def fold(text: str) -> str:
    """Text with width and case folded. Chinese punctuation becomes a space, so 18，200 stays two numbers."""
    if text.isascii():
        return text.lower()
    for mark in "，：；（）！？…":
        text = text.replace(mark, " ")
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("−", "-")


@cache
def _mixed_rule() -> _Rule:
    # Combining marks belong to their word (Hindi, Arabic), but \w leaves them out.
    combining = [c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M"]
    marks = re.sub(f"[{_UNSPACED}]", "", "".join(combining))
    letter = rf"[^\W_{_UNSPACED}]"
    run = rf"[a-z0-9]*+(?:(?=[^\0-\x7f]){letter}*+[{marks}]*+[a-z0-9]*+)*+"
    sign = r"(?<=[-+])(?<![a-z0-9%年月日号点时+-].)\d"
    inside = r"(?<=\d)(?:\.(?=\d)|,(?=\d{3}(?!\d)))|(?<=[a-z])'(?=[a-z])"
    # Starting with one character class lets the engine skip Han text and punctuation quickly.
    first = rf"[^\0-*,./:-`{{-\xa9{_UNSPACED}\u2000-\u206f\u3000-\u3004\u3008-\u3020]"
    word = rf"{first}(?:(?<=[^\W_])|{sign}){run}(?:(?=[.,'])(?:{inside}){run})*+"
    return _Rule(fold, word, _UNSPACED)


@cache
def _mixed() -> Tokenizer:
    return _RuleTokenizer("mixed-v1", _mixed_rule())


@cache
def _char() -> Tokenizer:
    return _RuleTokenizer("char-v1", _Rule(str, "[A-Za-z0-9]+", "\u4e00-\u9fff"))


@cache
def _word() -> Tokenizer:
    import rjieba

    pieces = re.compile(f"([{HAN}]+)|({_mixed_rule().pattern.pattern})")

    def split(text: str) -> list[str]:
        found = pieces.findall(fold(text))
        return [token for chinese, other in found for token in (rjieba.cut(chinese) if chinese else [other])]

    return Tokenizer("word-v1", split)


@cache
def _rouge_score() -> Tokenizer:
    return _RuleTokenizer("rouge-score-0.1.2", _Rule(str.lower, "[a-z0-9]+", ""))


_NAMED = {"mixed": _mixed, "char": _char, "word": _word, "rouge-score": _rouge_score}


def get_tokenizer(tokenizer: str | Split = "mixed", stem: bool = False) -> Tokenizer:
    """The tokeniser for a name, a function, or an object with a `tokenize` method."""
    if not isinstance(tokenizer, str):
        base = _custom(getattr(tokenizer, "tokenize", tokenizer))
    elif tokenizer in _NAMED:
        base = _NAMED[tokenizer]()
    else:
        raise ValueError(f"Unknown tokenizer {tokenizer!r}. Use one of {list(_NAMED)}, or pass a function.")
    return Tokenizer(base.name, lambda text: list(map(_stem, base.split(text)))) if stem else base


def _custom(split: Split) -> Tokenizer:
    """Two lambdas share a name, so the signature also hashes what the function does to a probe text."""
    if not callable(split):
        raise TypeError(f"tokenizer must be a name or a function, not {type(split).__name__}.")
    probe = "The ferries weren't LATE: -3.5%, 1,200 km; a-b|c/d_e. 仓库周五盘点，共１２箱。Café\tこんにちは"
    try:
        behaviour = repr(list(split(probe)))
    except (KeyError, ValueError):  # a function that knows only its own vocabulary
        behaviour = ""
    name = getattr(split, "__name__", type(split).__name__)
    return Tokenizer(f"custom:{name}:{sha256(behaviour.encode()).hexdigest()[:6]}", split)


@cache
def _porter() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer().stem


@lru_cache(maxsize=200_000)
def _stem(token: str) -> str:
    return _porter()(token) if len(token) > 3 else token  # rouge-score's own rule


def tokenize(text: str, tokenizer: str | Split = "mixed", stem: bool = False) -> list[str]:
    """The tokens that ROUGE would count: `mixed`, `char`, `word`, `rouge-score` or your own function."""
    if not isinstance(text, str):
        raise TypeError(f"tokenize takes one text, not {type(text).__name__}.")
    return list(get_tokenizer(tokenizer, stem).split(text))


def token_spans(text: str) -> list[tuple[str, int, int]]:
    """The `mixed` tokens with their offsets in `text`, folded one character at a time to keep offsets."""
    aligned = text.lower() if text.isascii() else "".join(map(_fold_character, text))
    return [(match[0], *match.span()) for match in _mixed_rule().pattern.finditer(aligned)]


@lru_cache(maxsize=20_000)
def _fold_character(character: str) -> str:
    folded = fold(character)
    return folded if len(folded) == 1 else character
