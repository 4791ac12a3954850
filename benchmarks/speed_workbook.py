"""Time what users call, on small and large input: python benchmarks/speed_workbook.py [functions|scale|pages]

Large tables are made by recombining sentences of public sets, half Chinese and half English. Their findings are
made up, with a third failing: only the tables and views are timed on them, not the model.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fact_sets
import numpy as np
import pandas as pd

import evalkit as ek
from evalkit import workbook
from evalkit.views.export import read_notebook, run_notebook, to_html


def seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def made_up(rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples from four systems, and two findings for each."""
    draw, halves = np.random.default_rng(0), []
    for name in ("citecheck", "frank"):
        pool = fact_sets.public(name)["candidate"].str[:160].to_numpy(object)
        source, reference = (np.repeat(draw.choice(pool, (rows // 8, n)).sum(1), 4) for n in (6, 2))
        halves.append(
            pd.DataFrame(
                {
                    "source": source,
                    "reference": reference,
                    "candidate": draw.choice(pool, (len(source), 2)).sum(1),
                }
            )
        )
    samples = pd.concat(halves, ignore_index=True)
    samples = samples.assign(
        doc_id=(samples.index // 4).astype(str), system=(samples.index % 4).astype(str), run=1
    )
    clauses = [
        samples[["doc_id", "system", "run"]].assign(
            text=samples["candidate"].str[at : at + 10], start=at, end=at + 10
        )
        for at in (0, 10)
    ]
    found = pd.concat(clauses, ignore_index=True).assign(
        kind="statement", error_type="number", evidence_start=0, evidence_end=40
    )
    support = draw.random(len(found)) ** 0.4
    found = found.assign(support=support, verdict=np.where(support < 0.5, "contradicted", "supported"))
    return samples.assign(human=draw.random(len(samples)) < 0.6), found


def function_times(rows: int, folder: Path) -> dict[str, float]:
    samples, found = made_up(rows)
    table = ek.join(samples, ek.rouge(samples), ek.faithfulness(samples, found=found))
    work: dict[str, Callable[[], Any]] = {}
    for ending in ("csv", "jsonl", "xlsx"):
        work[f"save .{ending}"] = lambda path=folder / f"{rows}.{ending}": ek.save(samples, path)
        work[f"load .{ending}"] = lambda path=folder / f"{rows}.{ending}": ek.load(path)
    work |= {
        "audit": lambda: ek.audit(samples),
        "tokenize, each candidate": lambda: list(map(ek.tokenize, samples["candidate"])),
        "rouge": lambda: ek.rouge(samples),
        "rouge, word tokeniser": lambda: ek.rouge(samples, "word"),
        "extract, lead": lambda: ek.extract(samples),
        "draft_facts": lambda: ek.load_facts(ek.draft_facts(samples, "reference")),
        "faithfulness": lambda: ek.faithfulness(samples, found=found),
        "save and load_findings": lambda: (
            ek.save(found, folder / f"f{rows}.csv"),
            ek.load_findings(folder / f"f{rows}.csv"),
        ),
        "join": lambda: ek.join(
            samples, table[["doc_id", "system", "run", "support"]].assign(signature="x")[::-1]
        ),
        "summarize": lambda: ek.summarize(table, ["rouge1_f", "faithful"]),
        "compare": lambda: ek.compare(table, "0", "1", "rouge1_f"),
        "calibrate": lambda: ek.calibrate(table, "rouge1_f"),
        "judges.error_rate": lambda: ek.judges.error_rate(table),
        "plots.score_by_verdict": lambda: ek.plots.score_by_verdict(table, "rouge1_f")._repr_png_(),
        "show": lambda: ek.show(table),
        "playground": lambda: ek.playground().widget,
        "browse, opening": lambda: ek.browse(table, found, edits=None).widget,
    }
    times = {name: seconds(call) for name, call in work.items()}
    browser = ek.browse(table, found, edits=folder / f"{rows}.edits").widget
    changes = [
        ("status", "all"),
        ("order", "uncertain"),
        ("order", "disagreement"),
        ("error", "number"),
        ("system", "1"),
        ("verdict", "added"),
    ]
    clicks = [
        browser.next.click,
        *(lambda c=control, v=value: setattr(getattr(browser, c), "value", v) for control, value in changes),
    ]
    return times | {
        "browse, slowest click": max(map(seconds, clicks)),
        "corrected": seconds(lambda: ek.corrected(found, folder / f"{rows}.edits")),
    }


def functions(folder: Path) -> None:
    function_times(96, folder)  # so that imports are not timed
    small, large = (function_times(rows, folder) for rows in (104, 100_000))
    print("| call | 100 samples | 100,000 samples |\n|---|--:|--:|")
    for name in small:
        print(f"| {name} | {1000 * small[name]:,.0f} ms | {large[name]:.2f} s |")


def scale(folder: Path) -> None:
    program = "import time, pandas; t = time.perf_counter(); import evalkit; print(time.perf_counter() - t)"
    print(
        f"import: {min(float(subprocess.check_output([sys.executable, '-c', program])) for _ in range(5)):.2f} s over pandas"
    )
    for rows in (10_000, 100_000):
        ek.save(made_up(rows)[0], path := folder / f"scale{rows}.csv")
        program = (
            "import sys, time, evalkit as ek; t = time.perf_counter(); ek.summarize(ek.rouge(ek.load(sys.argv[1])));"
            "print(f'{time.perf_counter() - t:.1f} s,', *[l for l in open('/proc/self/status') if 'VmHWM' in l], end='')"
        )
        print(
            f"load, ROUGE and summary of {rows:,}:",
            subprocess.check_output([sys.executable, "-c", program, path], text=True),
            end="",
        )
    samples, found = made_up(10_000)
    notebook = read_notebook(workbook.notebooks()[-2])
    ek.save(found, folder / "found.jsonl")
    ek.save(samples, folder / "page.csv")
    for cell in notebook.cells:
        cell.source = cell.source.replace("PATH = None", "PATH = 'page.csv'").replace(
            "ek.check_facts(samples, FACTS)", "ek.load_findings('found.jsonl')"
        )
    print(
        f"page for 10,000 samples: {len(to_html(run_notebook(notebook, folder), 'page', code=False).encode()) / 1e6:.1f} MB"
    )


def pages(folder: Path) -> None:
    workbook.copy_workbook(folder)
    for path in workbook.notebooks():
        os.environ["EVALKIT_CACHE"] = str(folder / path.stem)
        print(
            f"{path.stem}: {seconds(lambda path=path: run_notebook(read_notebook(path), folder / 'notebooks')):.0f} s",
            flush=True,
        )
    data = folder / "data" / "summaries"
    command = [
        sys.executable,
        "-m",
        "evalkit",
        "report",
        data / "candidates.csv",
        "--sources",
        data / "documents.csv",
    ]
    for state in ("empty", "full"):
        took = seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
        print(f"evalkit report, {state} cache: {took:.0f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["functions", "scale", "pages"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"functions": functions, "scale": scale, "pages": pages}[part](Path(scratch))
