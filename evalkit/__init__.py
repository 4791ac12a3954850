"""The helper under the workbook: DataFrames in and out, and every score opens into the text behind it."""

from evalkit.models.endpoint import Endpoint
from evalkit.stats import judges
from evalkit.stats.summary import compare, summarize
from evalkit.stats.thresholds import calibrate
from evalkit.tables.findings import corrected, load_findings, save
from evalkit.tables.load import audit, load
from evalkit.tables.samples import join
from evalkit.text.tokens import tokenize
from evalkit.views import plots
from evalkit.views.html import show

__all__ = [
    "Endpoint",
    "audit",
    "calibrate",
    "compare",
    "corrected",
    "join",
    "judges",
    "load",
    "load_findings",
    "plots",
    "save",
    "show",
    "summarize",
    "tokenize",
]
