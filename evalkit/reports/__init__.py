"""Measures of research reports. The lesser ones are reached as `evalkit.reports`."""

from evalkit.reports.further import evidence, signals
from evalkit.reports.lexicon import figure_table
from evalkit.reports.metaphors import pooled_rates, style
from evalkit.reports.ratings import correlate
from evalkit.reports.steps import follow_facts, survival

__all__ = [
    "correlate",
    "evidence",
    "figure_table",
    "follow_facts",
    "pooled_rates",
    "signals",
    "style",
    "survival",
]
