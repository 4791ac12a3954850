"""Words that show what kind of fact a sentence states."""

import re

from evalkit.text.quantities import DATE_KINDS, quantities

_CUES = {
    "condition": r"如果|若|一旦|只有|只要|除非|前提|才|方可|否则|后再|\b(?:if|unless|until|once|only|provided|subject to)\b",
    "causality": r"因为|由于|导致|造成|原因|因此|\b(?:because|caused?|due to|led to|result)\b",
    "negation": r"不予|不会|不得|不再|没有|未|暂不|取消|拒绝|\b(?:not|no|never|cancell?ed|rejected)\b|n't\b",
    "person": r"负责|由.{1,8}(?:完成|承担|跟进)|\b(?:responsible|assigned|in charge)\b",
}


def fact_type(fact: str) -> str:
    """A first guess at a fact's type, for a person to correct."""
    for kind, cue in _CUES.items():
        if re.search(cue, fact, re.IGNORECASE):
            return kind
    kinds = {quantity.kind for quantity in quantities(fact)}
    return "number" if kinds - DATE_KINDS else "time" if kinds else "other"
