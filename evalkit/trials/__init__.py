"""Comparing models, as `evalkit.trials`: freezing inputs, running, blind review, cost and the choice."""

from evalkit.models.judge import judge_ledger
from evalkit.models.ledger import read_ledger
from evalkit.models.prompts import Prompt, read_prompt
from evalkit.models.redaction import redact, redaction_rules
from evalkit.trials.conversations import load_conversations
from evalkit.trials.costs import cost, load_prices
from evalkit.trials.folder import manifest, verify
from evalkit.trials.imported import import_run
from evalkit.trials.measures import choice, differences, side_by_side
from evalkit.trials.notes import GATE, NOTE, check_notes, trace_notes
from evalkit.trials.results import inputs, load_trial, score_gate
from evalkit.trials.reviews import load_reviews
from evalkit.trials.rulings import agreement, disagreements, unblind
from evalkit.trials.sheets import QUESTIONS, review_sheets

__all__ = [
    "GATE",
    "NOTE",
    "QUESTIONS",
    "Prompt",
    "agreement",
    "check_notes",
    "choice",
    "cost",
    "differences",
    "disagreements",
    "import_run",
    "inputs",
    "judge_ledger",
    "load_conversations",
    "load_prices",
    "load_reviews",
    "load_trial",
    "manifest",
    "read_ledger",
    "read_prompt",
    "redact",
    "redaction_rules",
    "review_sheets",
    "score_gate",
    "side_by_side",
    "trace_notes",
    "unblind",
    "verify",
]
