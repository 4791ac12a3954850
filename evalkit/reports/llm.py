"""Facts and metaphors found by an LLM judge. It only quotes; offsets, repeats and counts are made here."""

import random
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.models.endpoint import Endpoint
from evalkit.models.judge import INVENTED_QUOTE, ask_judge, batches, by_number, judge_settings, numbered
from evalkit.models.prompts import Prompt, read_prompt
from evalkit.models.redaction import Redacted
from evalkit.reports.lexicon import DOMAINS, Lexicon
from evalkit.reports.reading import Finding, Places, Reports
from evalkit.tables.samples import digest, id_text
from evalkit.text.markdown import Passage
from evalkit.text.sentences import Span, cut_to_length

# The reply quotes much of what it is asked about, and has to fit the endpoint's max_tokens.
FACT_CHARACTERS, FACT_SENTENCES = 4_000, 40
_SHORTEST_PIECE = 100


@cache
def prompt(name: str) -> Prompt:
    """The shipped prompt for `facts` or `metaphors`."""
    return read_prompt(Path(__file__).with_name("prompts") / f"{name}.toml")


def settings(judge: Endpoint, name: str) -> dict[str, str]:
    """The judge and its prompt, for a signature."""
    return judge_settings(judge, prompt(name))


class _Piece(NamedTuple):
    """A passage, or part of a long one, as it is sent. Without `passage`, its offsets are the Markdown's."""

    sent: Redacted
    span: Span
    passage: Passage | None

    def locate(self, quote: str, after: int = 0) -> Span | None:
        """Where the quote first stands in the Markdown, from the offset `after` on."""
        if self.passage and after:
            after = self.passage.within(after, after + 1)[0]
        found = self.sent.part(after, 1 << 30).locate(quote) if after else self.sent.locate(quote)
        return self.passage.span(*found) if found and self.passage else found


def _pieces(judge: Endpoint, markdown: str, passages: list[Passage], longest: int) -> list[_Piece]:
    """Passages without their markup, unless secrets were removed near them: only the whole text shows those."""
    whole, pieces = judge.redacted(markdown), []
    for passage in passages:
        if whole.part(*passage.span()).removals or (passage.cells and whole.removals):
            pieces += [
                _Piece(whole.part(*span), span, None)
                for span in cut_to_length(markdown, passage.span(), longest)
            ]
        else:
            clean = judge.redacted(passage.text)
            spans = cut_to_length(passage.text, (0, len(passage.text)), longest)
            pieces += [_Piece(clean.part(*span), passage.span(*span), passage) for span in spans]
    return pieces


def _failed(places: Places, pieces: list[_Piece], reason: str) -> Finding:
    return places.finding(pieces[0].span[0], pieces[-1].span[1], verdict="unchecked", reason=reason)


def _quoted(places: Places, piece: _Piece | None, quote: str, taken: set[Span], **more: Any) -> list[Finding]:
    """The finding for a quote. One given twice must stand in the sentence twice."""
    span = piece.locate(quote) if piece else None
    if not piece or not span:
        return [
            {"text": quote, "verdict": "unchecked", "reason": f"{INVENTED_QUOTE}: it is not in that sentence"}
        ]
    while span in taken:
        span = piece.locate(quote, span[1]) if span[1] < piece.span[1] else None
        if not span:
            return []
    taken.add(span)
    return [places.finding(*span, **more)]


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.get("start", 1 << 30))


def facts(read: Reports, judge: Endpoint) -> list[list[Finding]]:
    """Each report's facts. A request holds consecutive sentences and table rows of one report."""
    longest, requests = min(judge.max_characters, FACT_CHARACTERS), []
    for row, (markdown, report) in enumerate(zip(read.markdown, read.parts, strict=True)):
        pieces = _pieces(judge, markdown or "", report.passages, longest)
        places = Places(markdown or "", report)
        groups = batches([piece.sent for piece in pieces], longest, FACT_SENTENCES)
        requests += [(row, places, pieces[group.start : group.stop]) for group in groups]
    items = [{"sentences": numbered(piece.sent for piece in pieces)} for *_, pieces in requests]
    found: list[list[Finding]] = [[] for _ in read.parts]
    for (row, places, pieces), answer in zip(requests, ask_judge(judge, prompt("facts"), items), strict=True):
        results, reason = by_number(answer, "sentences", len(pieces))
        if reason:
            found[row].append(_failed(places, pieces, reason))
        for piece, result in zip(pieces, results, strict=False):
            taken: set[Span] = set()
            for quote in result["facts"]:
                found[row] += _quoted(places, piece, quote, taken, verdict="counted")
    return list(map(_in_order, found))


def _mixed(reports: list[list[_Piece]], characters: int) -> list[list[tuple[list[_Piece], bool]]]:
    """Requests that each hold a stretch of every report, and whether that stretch is new.

    A report with fewer sentences than there are requests shows some again, for comparison only.
    """
    most = max(map(len, reports))
    count = min(most, -(-sum(len(piece.sent.text) for report in reports for piece in report) // characters))
    while True:
        requests: list[list[tuple[list[_Piece], bool]]] = [[] for _ in range(count)]
        for report in reports:
            done = 0
            for number, request in enumerate(requests):
                first = number * len(report) // count
                last = max(first + 1, (number + 1) * len(report) // count)
                request.append((report[first:last], first >= done))
                done = last
        sizes = (
            sum(len(piece.sent.text) for stretch, _ in request for piece in stretch) for request in requests
        )
        if count == most or max(sizes) <= characters:
            return requests
        count = min(most, count + 1 + count // 8)


def metaphors(read: Reports, judge: Endpoint, lexicon: Lexicon) -> list[list[Finding]]:
    """Each report's metaphors. The reports on a topic are judged together, unnamed and in shuffled order."""
    topics, requests = defaultdict(list), []
    for row, topic in enumerate(read.samples["doc_id"]):
        if read.parts[row].sentences:
            topics[id_text(topic)].append(row)
    for topic, rows in topics.items():
        if (longest := judge.max_characters // len(rows)) < _SHORTEST_PIECE:
            raise ValueError(
                f"Topic {topic!r} has {len(rows):,} reports, too many to show together in {judge.max_characters:,} "
                "characters. Raise the endpoint's max_characters, or give them separate doc_ids."
            )
        rows.sort(key=lambda row: digest(read.markdown[row]))  # the order then owes nothing to the file's
        pieces = [
            _pieces(judge, read.markdown[row] or "", read.parts[row].sentences, longest) for row in rows
        ]
        for number, mixed in enumerate(_mixed(pieces, judge.max_characters)):
            shown = [(row, *stretch) for row, stretch in zip(rows, mixed, strict=True)]
            requests.append(random.Random(f"{topic} {number}").sample(shown, len(shown)))
    items = [
        {
            **lexicon.overruled,
            "reports": [
                {"id": number, "sentences": numbered(piece.sent for piece in stretch)}
                for number, (_, stretch, _) in enumerate(request, 1)
            ],
        }
        for request in requests
    ]
    places = [
        Places(markdown or "", report) for markdown, report in zip(read.markdown, read.parts, strict=True)
    ]
    found: list[list[Finding]] = [[] for _ in read.parts]
    for request, answer in zip(requests, ask_judge(judge, prompt("metaphors"), items), strict=True):
        results, reason = by_number(answer, "reports", len(request))
        for at, (row, stretch, new) in enumerate(request):
            if new and reason:
                found[row].append(_failed(places[row], stretch, reason))
            elif new:
                found[row] += _metaphors_of(places[row], stretch, results[at]["metaphors"], lexicon)
    return list(map(_in_order, found))


def _metaphors_of(
    places: Places, pieces: list[_Piece], results: list[dict], lexicon: Lexicon
) -> list[Finding]:
    found, taken = [], set[Span]()
    for result in results:
        quote, number = result["quote"].strip(), int(result["sentence"])
        if lexicon.is_dead(quote):
            continue
        literal, domain = ((result.get(name) or "").strip() for name in ("literal", "domain"))
        hits = lexicon.find(quote)[0]
        found += _quoted(
            places,
            pieces[number - 1] if 1 <= number <= len(pieces) else None,
            quote,
            taken,
            literal="" if literal.casefold() == quote.casefold() else literal,
            domain=domain.lower() if domain.lower() in DOMAINS else "other",
            figure=hits[0].figure.name if hits else quote.lower(),
        )
    return found
