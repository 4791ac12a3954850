from playwright.sync_api import expect

import evalkit as ek
from tests.mock_server import MockServer

TRIAL = """
import pandas as pd, evalkit as ek
documents = pd.DataFrame({{"source": ["Fees rose by $5 and $6 <b>each</b>. 仓库周五盘点。"]}})
samples = ek.run_models(documents, [ek.Endpoint("{url}", "heron")], ek.trials.NOTE, "review-trial", repeats=2)
ek.trials.review_sheets(samples, "sheets", ["first"], "key.json")
ek.review("sheets", "first")
"""
NOTE = {
    "title": "Heron on $5 and $6 <i>fees</i>",
    "summary": "盘点",
    "key_conclusions": ["a", "b"],
    "code_snippets": [],
    "tags": [],
}


def test_run_in_a_cell_then_grade_and_reopen(lab):
    with MockServer(lambda request: NOTE) as server:
        page = lab.run(TRIAL.format(url=server.url))
        output = page.locator(".jp-OutputArea-output", has_text="fields graded")
        expect(output).to_contain_text("Fees rose by $5 and $6 <b>each</b>.")
        expect(output).to_contain_text("[model] on $5 and $6 <i>fees</i>")
        assert output.locator("mjx-container").count() == 0
        output.locator("select").first.select_option(label="partly meets 部分符合")
        expect(output).to_contain_text("no quote")
        quote = output.get_by_placeholder("Quote from the transcript").first
        quote.fill("周一盘点")
        quote.press("Enter")
        expect(output).to_contain_text("quote not in the transcript")
        quote.fill("周五盘点")
        output.get_by_role(
            "button", name="Next"
        ).click()  # leaving the box saves it, to the item that was open
        expect(output).to_contain_text("Item 2 of 2")
        expect(quote).to_have_value("")

        page = lab.run(TRIAL.format(url=server.url), dark=True)  # a new kernel
        output = page.locator(".jp-OutputArea-output", has_text="fields graded")
        expect(output).to_contain_text("1 of 10 fields graded")
        expect(output.get_by_placeholder("Quote from the transcript").first).to_have_value("周五盘点")
    assert len(server.requests) == 2
    graded = ek.trials.load_reviews(lab.folder / "sheets").dropna(subset="points")
    assert graded[["field", "points", "quote", "problem"]].to_numpy().tolist() == [
        ["title", 0.5, "周五盘点", ""]
    ]
