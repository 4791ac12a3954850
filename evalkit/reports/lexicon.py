"""The lists of live figures and dead metaphors, and finding their entries in a sentence."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from evalkit.tables.columns import require
from evalkit.tables.read import PathLike, Table, read_table, read_text
from evalkit.tables.samples import digest
from evalkit.text.sentences import Span
from evalkit.text.tokens import HAN, token_spans

DATA = Path(__file__).parent / "data"
DOMAINS = [
    "nature",
    "machine",
    "war",
    "body",
    "game",
    "journey",
    "building",
    "commerce",
    "art",
    "food",
    "other",
]
USES = ["always", "context", "rare"]
_ROLES = {
    "figure": ["metaphor", "phrase", "隐喻", "比喻"],
    "literal": ["replacement", "直白替换", "替换"],
    "domain": ["source domain", "源域"],
    "use": [],
}
_HAN_RUN = re.compile(f"[{HAN}]+")
_BETWEEN_WORDS = re.compile(r"[\s\-‐‑–'’\"“”「」,&.]*")
Form = tuple[str, ...]
Dead = PathLike | Iterable[str] | None


class Figure(NamedTuple):
    """A lexicon entry, under its first form. `use` is one of USES, or own for one that the user added."""

    name: str
    literal: str
    domain: str
    use: str


class Hit(NamedTuple):
    """A place where a figure's words stand. Whether they are meant figuratively is still open."""

    start: int
    end: int
    figure: Figure


def _form(phrase: str) -> Form:
    return tuple(token for token, _, _ in _tokens(phrase))


def _tokens(text: str) -> list[tuple[str, int, int]]:
    """Tokens as the lists are matched on: case, width, hyphens and a possessive ending make no difference."""
    return [
        (token[:-2], start, end - 2) if token.endswith("'s") else (token, start, end)
        for token, start, end in token_spans(text)
    ]


def word_edges(text: str) -> set[int]:
    """The offsets that are not inside a word: 中心脏器 holds no 心脏."""
    import rjieba

    inside = {at for _, start, end in token_spans(text) for at in range(start + 1, end)}
    for run in _HAN_RUN.finditer(text):
        for _, start, end in rjieba.tokenize(run[0], hmm=False):
            inside.update(range(run.start() + start + 1, run.start() + end))
    return set(range(len(text) + 1)) - inside


@dataclass
class Lexicon:
    """Forms of live figures, and forms of dead ones (which map to None)."""

    entries: Mapping[Form, Figure | None]
    overruled: Mapping[str, list[str]] = field(
        default_factory=dict
    )  # the user's `dead` and `live`, for a judge
    version: str = field(init=False)
    _prefixes: set[Form] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.version = digest(sorted(self.entries.items(), key=lambda entry: entry[0]))
        self._prefixes = {form[:length] for form in self.entries for length in range(1, len(form) + 1)}

    def _matches(self, text: str) -> Iterator[tuple[int, int, Figure | None]]:
        tokens = _tokens(text)
        for first, (_, start, _) in enumerate(tokens):
            form: Form = ()
            for at in range(first, len(tokens)):
                token, left, end = tokens[at]
                form += (token,)
                if form not in self._prefixes:
                    break
                gap = (
                    text[tokens[at - 1][2] : left].removeprefix("'s").removeprefix("’s") if at > first else ""
                )
                if not _BETWEEN_WORDS.fullmatch(gap):
                    break
                if form in self.entries:
                    yield start, end, self.entries[form]

    def is_dead(self, phrase: str) -> bool:
        """Whether the phrase as a whole is on the dead list."""
        return self.entries.get(_form(phrase), True) is None

    def find(self, text: str) -> tuple[list[Hit], list[Span]]:
        """The figures in a sentence, none overlapping, and the spans of its dead metaphors.

        A dead entry cancels a figure that it covers: 搜索引擎 cancels 引擎, but 引擎 would not cancel 双引擎.
        """
        matches = list(self._matches(text))
        dead = [(start, end) for start, end, figure in matches if figure is None]
        buried = {
            (at, end) for start, last in dead for at in range(start, last) for end in range(at, last + 1)
        }
        live = [
            Hit(start, end, figure) for start, end, figure in matches if figure and (start, end) not in buried
        ]
        if live and not text.isascii():
            edges = word_edges(text)
            live = [hit for hit in live if hit.figure.use == "own" or _whole_words(hit, edges)]
        hits, taken = [], set[int]()
        for hit in sorted(live, key=lambda hit: (hit.start - hit.end, hit.start)):
            if taken.isdisjoint(range(hit.start, hit.end)):
                taken.update(range(hit.start, hit.end))
                hits.append(hit)
        return sorted(hits), dead


def _whole_words(hit: Hit, edges: set[int]) -> bool:
    """A short figure must not straddle two words. It may be part of one (催化剂般), and a long one is safe."""
    straddles = any(at in edges for at in range(hit.start + 1, hit.end))
    return hit.end - hit.start > 3 or not straddles or {hit.start, hit.end} <= edges


def _figures(table: Table, own: bool) -> dict[Form, Figure | None]:
    frame = read_table(table, _ROLES)
    require(frame, ["figure", "literal"], "table of figures")
    frame = frame.reindex(columns=list(_ROLES)).astype(object).fillna("").map(lambda cell: str(cell).strip())
    entries: dict[Form, Figure | None] = {}
    for forms, literal, domain, use in frame.to_numpy():
        if not _form(forms) or not literal:
            raise ValueError(
                f"The figure {forms or literal!r} needs both a figure and its literal replacement."
            )
        if use.lower() not in ("", *USES):
            raise ValueError(f"The figure {forms!r} has use {use!r}. Write one of {USES}, or leave it empty.")
        use = "own" if own and use.lower() in ("", "always") else use.lower()
        figure = Figure(forms.split("/")[0].strip(), literal, domain.lower() or "other", use)
        entries |= dict.fromkeys(filter(None, map(_form, forms.split("/"))), figure)
    return entries


def _dead(lines: Iterable[str]) -> dict[Form, Figure | None]:
    forms = (_form(form) for line in lines if not line.lstrip().startswith("#") for form in line.split("/"))
    return dict.fromkeys(filter(None, forms))


@cache
def _shipped() -> Lexicon:
    entries: dict[Form, Figure | None] = {}
    for language in ("zh", "en"):
        entries |= _figures(DATA / f"figures_{language}.tsv", own=False)
        entries |= _dead(read_text(DATA / f"dead_{language}.txt").splitlines())
    return Lexicon(entries)


def dead_phrases(dead: Dead) -> list[str]:
    """The user's dead metaphors: a list of phrases, or a text file with one a line."""
    if not isinstance(dead, str | Path):
        return [] if dead is None else [str(phrase) for phrase in dead]  # type: ignore[union-attr]
    if not Path(dead).expanduser().is_file():
        raise FileNotFoundError(
            f"There is no file {str(dead)!r}. For a single phrase, pass a list: dead=[{str(dead)!r}]."
        )
    return [phrase for line in read_text(Path(dead).expanduser()).splitlines() for phrase in _listed(line)]


def _listed(line: str) -> list[str]:
    """People also put several phrases on a line, and a spreadsheet leaves commas and quotes."""
    return [] if line.lstrip().startswith("#") else re.split("[,，、;；\t]", line)


def load_lexicon(dead: Dead = None, figures: Table | None = None) -> Lexicon:
    """The shipped lists, overruled by the user's. Calling one form of a figure dead buries all its forms."""
    if dead is None and figures is None:
        return _shipped()
    phrases = [phrase.strip() for phrase in dead_phrases(dead) if _dead([phrase])]
    buried, own = _dead(phrases), {} if figures is None else _figures(figures, own=True)
    entries = {**_shipped().entries, **own}
    gone = {entries.get(form) for form in buried}
    overruled = {"dead": phrases, "live": sorted({figure.name for figure in own.values() if figure})}
    return Lexicon(
        {form: None if figure in gone else figure for form, figure in entries.items()} | buried,
        {name: listed for name, listed in overruled.items() if listed},
    )


def figure_table() -> pd.DataFrame:
    """One row per shipped entry: `figure` (forms parted by /), `literal`, `domain`, `use` and `lang`.

    `use` says how often a figure is live (`always`, by `context`, or `rare`); it is `dead` for one that never counts.
    """
    parts = []
    for language in ("zh", "en"):
        dead = read_text(DATA / f"dead_{language}.txt").splitlines()
        parts.append(read_table(DATA / f"figures_{language}.tsv", _ROLES).assign(lang=language))
        parts.append(
            pd.DataFrame({"figure": dead, "literal": "", "domain": "", "use": "dead", "lang": language})
        )
    return pd.concat(parts, ignore_index=True)
