"""Comparing models: freezing inputs, running, blind review, cost and the choice."""

from evalkit.trials.conversations import load_conversations
from evalkit.trials.notes import NOTE

__all__ = ["NOTE", "load_conversations"]
