from playwright.sync_api import expect

BROWSER = r"""
import pandas as pd, evalkit as ek
samples = pd.DataFrame({
    "doc_id": ["ferry", "ferry", "fees"], "system": ["alpha", "beta", "beta"], "run": 1,
    "source": ["Nine boats left.", "Nine boats left.", "Fees rose by $5 and $6 <b>each</b>. 仓库周五盘点。"],
    "reference": ["Nine boats left.", "Nine boats left.", "Fees rose."],
    "candidate": ["Nine boats left.", "Five boats left.", "Prices fell by $5 and $6 <b>each</b>."],
})
found = samples[["doc_id", "system", "run"]].assign(
    kind="statement", text=samples.candidate, start=0, end=samples.candidate.str.len(),
    verdict=["supported", "contradicted", "contradicted"], support=[0.9, 0.1, 0.45],
    error_type=["", "number", "negation"], evidence_start=0, evidence_end=16,
)
ek.browse(samples, found, edits="clicks.jsonl")
"""


def test_filter_overrule_and_reopen(lab):
    page = lab.run(BROWSER)
    output = page.locator(".jp-OutputArea-output").first
    expect(output).to_contain_text("1 of 2")
    expect(output).to_contain_text("Five boats left.")  # the higher ROUGE comes first
    output.get_by_role("button", name="Next").click()
    expect(output).to_contain_text("Prices fell by $5 and $6 <b>each</b>.")
    assert output.locator("mjx-container").count() == 0
    output.get_by_label("Error").select_option(label="number")
    expect(output).to_contain_text("1 of 1")
    output.get_by_label("Your verdict").select_option(label="supported")
    expect(output).to_contain_text("Saved to clicks.jsonl")
    output.get_by_placeholder("Note").fill("five were ours")
    output.get_by_placeholder("Note").press("Enter")
    expect(output).to_contain_text("a person's verdict · five were ours")

    page = lab.run(BROWSER, dark=True)  # a new kernel
    output = page.locator(".jp-OutputArea-output").first
    expect(output).to_contain_text("1 of 1")
    output.get_by_label("Verdict", exact=True).select_option(label="passed")
    output.get_by_label("System").select_option(label="beta")
    expect(output).to_contain_text("five were ours")


def test_playground_scores_what_is_typed(lab):
    page = lab.run("import evalkit as ek\nek.playground('仓库周五盘点', '仓库周五盘点')", dark=True)
    output = page.locator(".jp-OutputArea-output").first
    output.get_by_label("Candidate").fill("仓库周一盘点")
    expect(output.locator("tr", has_text="mixed")).to_contain_text("0.83")
