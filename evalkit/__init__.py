"""The helper under the workbook: DataFrames in and out, and every score opens into the text behind it."""

from evalkit import reports, trials
from evalkit.models.endpoint import Endpoint
from evalkit.reports.facts import find_facts, information
from evalkit.reports.metaphors import find_metaphors, metaphor_rate
from evalkit.stats import judges
from evalkit.stats.summary import compare, summarize
from evalkit.stats.thresholds import calibrate
from evalkit.summaries.baseline import extract
from evalkit.summaries.check import check_facts
from evalkit.summaries.facts import draft_facts, load_facts
from evalkit.summaries.faithfulness import faithfulness
from evalkit.summaries.rouge import rouge
from evalkit.tables.findings import corrected, load_findings, save
from evalkit.tables.load import audit, load
from evalkit.tables.samples import join
from evalkit.text.markdown import split_sentences
from evalkit.text.tokens import tokenize
from evalkit.trials.run import run_models
from evalkit.views import plots
from evalkit.views.browse import browse
from evalkit.views.html import show
from evalkit.views.playground import playground
from evalkit.views.reports import browse_reports
from evalkit.views.review import review

__all__ = [
    "Endpoint",
    "audit",
    "browse",
    "browse_reports",
    "calibrate",
    "check_facts",
    "compare",
    "corrected",
    "draft_facts",
    "extract",
    "faithfulness",
    "find_facts",
    "find_metaphors",
    "information",
    "join",
    "judges",
    "load",
    "load_facts",
    "load_findings",
    "metaphor_rate",
    "playground",
    "plots",
    "reports",
    "review",
    "rouge",
    "run_models",
    "save",
    "show",
    "split_sentences",
    "summarize",
    "tokenize",
    "trials",
]
