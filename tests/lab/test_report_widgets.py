from playwright.sync_api import expect

BROWSER = r"""
import pandas as pd, evalkit as ek
text = "# Fees\nFees are $5 or $6 each [1]. 品牌是它的护城河。The rule is a corset."
reports = pd.DataFrame({"doc_id": "fees", "system": ["alpha", "beta"], "run": 1, "candidate": [text, "Nine boats left."]})
def marked(kind, words, **more):
    return reports[:1].drop(columns="candidate").assign(
        kind=kind, text=words, start=text.index(words), end=text.index(words) + len(words), **more)
found = [marked("fact", "$5 or $6", repeats=None), marked("metaphor", "护城河", literal="优势", domain="war")]
ek.browse_reports(reports, found, edits="report-clicks.jsonl")
"""


def test_strike_add_and_reopen(lab):
    page = lab.run(BROWSER)
    output = page.locator(".jp-OutputArea-output").first
    expect(output).to_contain_text("alpha · 1 fact · 1 metaphor")
    expect(output).to_contain_text("护城河 → 优势")
    expect(output).to_contain_text("Nine boats left.")
    assert output.locator("mjx-container").count() == 0
    output.get_by_role("button", name="Strike").click()
    expect(output).to_contain_text("alpha · 0 facts")
    output.get_by_placeholder("Words to add").fill("a corset")
    output.get_by_role("button", name="Add metaphor").click()
    expect(output).to_contain_text("[metaphor, suspected] a corset")
    output.get_by_placeholder("Literal replacement").fill("restrictive")
    output.get_by_role("button", name="Count it").click()
    expect(output).to_contain_text("a corset → restrictive")

    page = lab.run(BROWSER, dark=True)  # a new kernel
    expect(page.locator(".jp-OutputArea-output").first).to_contain_text("alpha · 0 facts · 2 metaphors")
