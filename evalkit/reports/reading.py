"""What every measure of reports starts from: parsed reports, and findings sorted to their reports."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from evalkit.models.judge import INVENTED_QUOTE
from evalkit.tables.columns import require
from evalkit.tables.findings import sample_rows
from evalkit.tables.samples import as_samples, texts, unique_keys
from evalkit.text.markdown import Passage, Report, read_report
from evalkit.text.sentences import Span

if TYPE_CHECKING:
    from evalkit.models.tagger import Tags

Finding = dict[str, Any]
COLUMNS = {
    "fact": ["sentence", "verdict", "repeats"],
    "metaphor": ["sentence", "verdict", "literal", "domain", "figure", "confidence"],
}
VERDICTS = ["counted", "repeated", "suspected", "struck", "unchecked"]

parsed = lru_cache(maxsize=512)(read_report)  # a page asks several measures about the same reports


class Reports(NamedTuple):
    """Samples with their keys filled in, their Markdown (None where absent), and its parts."""

    samples: pd.DataFrame
    markdown: list[str | None]
    parts: list[Report]


def read(reports: pd.DataFrame) -> Reports:
    """The reports in the column `candidate`."""
    samples = as_samples(reports)
    unique_keys(samples)
    markdown = texts(samples, "candidate")
    return Reports(samples, markdown, [parsed(text or "") for text in markdown])


def local_model() -> str:
    """The local model and its fitted weights, as signatures name them."""
    from evalkit.models.tagger import tagger

    return tagger().name


def tagged(passages: Sequence[Sequence[Passage]]) -> Iterator[list["Tags"]]:
    """The local model's tags for each report's passages. Reports without any never load the model."""
    tags: Iterator[Tags] = iter(())
    if any(passages):
        from evalkit.models.tagger import tagger

        tags = iter(tagger().tag([passage.text for report in passages for passage in report]))
    return ([next(tags) for _ in report] for report in passages)


class Places:
    """From offsets into a report's Markdown to its passages, and back to findings."""

    def __init__(self, markdown: str, report: Report) -> None:
        self.markdown, self.passages = markdown, report.passages
        self._starts = [passage.offsets[0] for passage in report.passages]
        prose = [at for at, passage in enumerate(report.passages) if not passage.cells]
        self._numbers = {at: number for number, at in enumerate(prose)}

    def find(self, start: int, end: int) -> tuple[int, Span] | None:
        """The position of the passage that markdown[start:end] starts in, and that part of its text."""
        at = bisect_right(self._starts, start) - 1
        for near in (at, at + 1):
            if 0 <= near < len(self.passages):
                first, last = self.passages[near].within(start, end)
                if first < last:
                    return near, (first, last)
        return None

    def finding(self, start: int, end: int, **more: Any) -> Finding:
        """The finding for markdown[start:end]. `sentence` indexes `split_sentences`, and a table row has none."""
        place = self.find(start, end)
        sentence = self._numbers.get(place[0]) if place else None
        return {"text": self.markdown[start:end], "start": start, "end": end, "sentence": sentence, **more}


def by_report(samples: pd.DataFrame, found: pd.DataFrame, kind: str) -> tuple[list[list[Finding]], list[str]]:
    """Each sample's findings of one kind, and the reason ("" if none) why they cannot score it."""
    require(found, ["kind"], "findings")
    if len(found) and kind not in set(found["kind"]) and COLUMNS[kind][-1] not in found:
        kinds = sorted(set(map(str, found["kind"])))
        raise ValueError(
            f"These findings are of kind {kinds}, not {kind!r}. Pass the result of find_{kind}s."
        )
    if kind == "metaphor" and len(found):
        require(found, ["literal"], "findings")
    own, reasons = sample_rows(samples, found.reindex(columns=found.columns.union(COLUMNS[kind], sort=False)))
    grouped: list[list[Finding]] = [[] for _ in reasons]
    for finding in own[own["kind"] == kind].to_dict("records"):
        if finding["verdict"] not in ("", *VERDICTS):
            raise ValueError(
                f"The finding {finding['text'][:40]!r} has the verdict {finding['verdict']!r}. "
                "Write struck to strike it out, or counted to keep it."
            )
        grouped[finding["row"]].append(finding)
    return grouped, [reason or _failure(findings) for reason, findings in zip(reasons, grouped, strict=True)]


def _failure(findings: list[Finding]) -> str:
    """A request that failed leaves a report unscored, and so does a judge that mostly quotes what is not there."""
    unchecked = [
        finding["reason"] or "unchecked" for finding in findings if finding["verdict"] == "unchecked"
    ]
    failed = [reason for reason in unchecked if not reason.startswith(INVENTED_QUOTE)]
    if not failed and 2 * len(unchecked) > len(findings):
        return f"{INVENTED_QUOTE}s: {len(unchecked)} of the judge's {len(findings)} findings are not in the report"
    return failed[0] if failed else ""


def standing(findings: Iterable[Finding]) -> list[Finding]:
    """The findings that nobody struck and that could be checked."""
    return [finding for finding in findings if finding["verdict"] not in ("struck", "unchecked")]


def finders(grouped: list[list[Finding]], default: str) -> list[str]:
    """The signature of the finder behind each sample. A sample without findings takes the table's."""
    own = [next(filter(None, (finding["signature"] for finding in findings)), "") for findings in grouped]
    usual = next(filter(None, own), default)
    return [(name or usual).replace("|", ",") for name in own]


def counts(values: Iterable[int], reasons: Sequence[str]) -> Any:
    """Whole numbers, missing wherever there is a reason. Without a gap they are plain integers."""
    column = pd.array(
        [None if reason else value for value, reason in zip(values, reasons, strict=True)], "Int64"
    )
    return column.to_numpy(float, na_value=float("nan")) if any(reasons) else column.to_numpy(int)
