"""Words that show what kind of fact a sentence states, and which kind of error a faulty one may hold."""

import re

from evalkit.summaries.evidence import stems
from evalkit.text.quantities import DATE_KINDS, quantities
from evalkit.text.sentences import clause_spans

_CONDITION = re.compile(
    r"如果|若(?!干)|如未|如遇|如有|如需|一旦|只有|只要|除非|前提|(?<![人刚])才(?![华艺])|方可|方能|否则|后再|[^原规准细]则(?!是)|"
    r"\b(?:if|unless|once|provided(?! by| for| to| with)|as long as|subject to|on condition|only (?:after|when))\b",
    re.IGNORECASE,
)
_CAUSE = re.compile(
    r"因为|由于|导致|造成|原因|因此|\b(?:because|caused?|due to|led to|result)\b", re.IGNORECASE
)
_TYPES = {
    "condition": _CONDITION,
    "causality": _CAUSE,
    "negation": re.compile(
        r"不予|不会|不得|不再|没有|未|暂不|取消|拒绝|\b(?:not|no|never|cancell?ed|rejected)\b|n't\b",
        re.IGNORECASE,
    ),
    "person": re.compile(
        r"负责|由.{1,8}(?:完成|承担|跟进)|\b(?:responsible|assigned|in charge)\b", re.IGNORECASE
    ),
}
_PLANNED = re.compile(
    r"将|计划|拟|预计|打算|准备|下周|下月|明[天年]|尚未|还没|\b(?:will|plans?|planned|expects?|expected|due|next|yet|intends?)\b",
    re.IGNORECASE,
)
_DONE = re.compile(r"已|\b(?:already|has|have)\b", re.IGNORECASE)


def fact_type(fact: str) -> str:
    """A first guess at a fact's type, for a person to correct."""
    for kind, cue in _TYPES.items():
        if cue.search(fact):
            return kind
    kinds = {quantity.kind for quantity in quantities(fact)}
    return "number" if kinds - DATE_KINDS else "time" if kinds else "other"


def is_conditional(text: str) -> bool:
    """Whether the text sets a condition in so many words."""
    return _CONDITION.search(text) is not None


def without_conditions(sentence: str) -> str:
    """The sentence's other clauses, if some of its clauses set a condition; otherwise nothing."""
    clauses = [sentence[start:end] for start, end in clause_spans(sentence, 0, len(sentence))]
    kept = [clause for clause in clauses if not is_conditional(clause)]
    return ", ".join(kept) if len(kept) < len(clauses) else ""


def _rests_on(clause: str, evidence: str) -> bool:
    words = set(stems(clause))
    return len(words & set(stems(evidence))) >= max(2, 0.45 * len(words))


def drops_condition(statement: str, clause: str, evidence: str) -> bool:
    """Whether a clause takes its words from a conditional sentence, in a statement that sets no condition."""
    return not is_conditional(statement) and is_conditional(evidence) and _rests_on(clause, evidence)


def claims_done(clause: str, evidence: str) -> bool:
    """Whether a clause reports as done what its evidence only plans."""
    shifted = (
        _DONE.search(clause)
        and not _PLANNED.search(clause)
        and _PLANNED.search(evidence)
        and not _DONE.search(evidence)
    )
    return bool(shifted) and _rests_on(clause, evidence)
