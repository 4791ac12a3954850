"""What a report cites, read from the report alone. No address is ever opened."""

import re
from typing import NamedTuple

from evalkit.text.inline import Citation
from evalkit.text.markdown import Report


class Citing(NamedTuple):
    """The distinct sources that passages cite, the marks that lead nowhere, and the passages that cite."""

    sources: set[str]
    dangling: list[Citation]
    cited: set[int]


def _source_key(source: str) -> str:
    """One page is one source, whatever its scheme, fragment or tracking parameters."""
    address = re.sub(r"(?i)^https?://(?:www\.)?|^www\.|#.*|[?&]utm_\w+=[^&#]*", "", source.strip())
    return address.rstrip("/").casefold()


def _leads_somewhere(citation: Citation) -> bool:
    """A link needs a host, or a file's name. An author and year is taken on trust."""
    return bool(re.search(r"\w\.\w|^\w+://\w|\s\d{4}[a-z]?$|^doi:", citation.source))


def citing(report: Report) -> Citing:
    """A numbered mark leads to the reference entry with its label. Only marks that lead somewhere cite."""
    listed: dict[str, str] = {}
    for reference in report.references:
        if reference.label and reference.source:
            listed.setdefault(reference.label, reference.source)
    result = Citing(set(), [], set())
    for at, passage in enumerate(report.passages):
        for citation in passage.citations:
            source = (
                listed.get(citation.label, "")
                if citation.label
                else citation.source * _leads_somewhere(citation)
            )
            if source:
                result.sources.add(_source_key(source))
                result.cited.add(at)
            else:
                result.dangling.append(citation)
    return result
