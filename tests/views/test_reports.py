import io
import warnings

import pandas as pd
import pytest

import evalkit as ek

REPORTS = pd.DataFrame(
    {
        "doc_id": "<i>depot",
        "system": ["_甲$", "beta"],
        "candidate": [
            "# <script>\nIt has 40 buses <script>x</script>. Brand is the company's moat.",
            "Fine words. " * 90 + "It opened in 2019.",
        ],
    }
)


def test_static_page_escapes_text_and_says_what_it_leaves_out():
    page = ek.browse_reports(REPORTS, edits=None).html
    assert "<script" not in page and "<i>" not in page
    assert "→ competitive advantage" in page and "11 more sentences" in page


def test_edits_reach_the_scores_and_a_new_browser(tmp_path):
    edits, found = tmp_path / "edits.jsonl", [ek.find_facts(REPORTS), ek.find_metaphors(REPORTS)]
    browser = ek.browse_reports(REPORTS, found, edits=edits).widget
    browser.finding.value = len(browser.finding.options) - 1
    browser.strike.click()
    browser.side.value, browser.quote.value, browser.new_literal.value = "right", "opened", "began"
    browser.add["metaphor"].click()
    assert browser.page.value == 1 and "→ began" in browser.text.value
    browser.quote.value = "not there"
    browser.add["fact"].click()
    assert "NOT SAVED" in browser.message.value
    assert list(ek.metaphor_rate(REPORTS, ek.corrected(found[1], edits))["metaphors"]) == [0, 1]
    assert len(ek.corrected(found[0], edits)) == len(found[0])
    assert "line-through" in ek.browse_reports(REPORTS, pd.concat(found), edits=edits).html


def test_a_failed_save_changes_nothing(tmp_path):
    browser = ek.browse_reports(REPORTS, edits=tmp_path / "edits.jsonl").widget
    (tmp_path / "edits.jsonl").mkdir()
    browser.strike.click()
    assert "NOT SAVED" in browser.message.value and "line-through" not in browser.text.value


@pytest.mark.parametrize("rows", [REPORTS, REPORTS[1:], REPORTS.assign(candidate=None), REPORTS[:0]])
def test_plots_draw_any_table(rows):
    with warnings.catch_warnings(action="error"):
        plots = [
            ek.plots.length_against_facts(ek.information(rows)),
            ek.plots.metaphor_rates(ek.metaphor_rate(rows)),
            ek.plots.domains(ek.find_metaphors(rows)),
        ]
        for plot in plots:
            plot.savefig(io.BytesIO())
