"""Time and memory of both report measures with an empty cache: python benchmarks/report_speed.py [--longest]"""

import argparse
import os
import resource
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import report_sets

import evalkit as ek


def seconds(markdown: str) -> float:
    report, began = pd.DataFrame({"candidate": [markdown]}), time.perf_counter()
    ek.information(report), ek.metaphor_rate(report)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--longest", action="store_true", help="also score the longest report")
    parser.add_argument(
        "--reports", type=int, default=9, help="how many reports of about median length to time"
    )
    options = parser.parse_args()
    reports = sorted(report_sets.reports().values(), key=len)
    first = (len(reports) - options.reports) // 2
    middle = reports[first : first + options.reports]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["EVALKIT_CACHE"] = cache
        print(
            f"first call, which loads the model: {seconds('The quay opened in 2019. 码头于2019年启用。'):.1f} s"
        )
        times = [seconds(report) for report in middle]
        print(
            f"median report ({len(middle[len(middle) // 2]):,} characters): {np.median(times):.2f} s, at most {max(times):.2f} s"
        )
        print(f"the same from the cache: {np.median([seconds(report) for report in middle]):.2f} s")
        if options.longest:
            print(f"longest report ({len(reports[-1]):,} characters): {seconds(reports[-1]):.0f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 30 if sys.platform == "darwin" else 1 << 20
    )
    print(f"peak memory: {peak:.2f} GB")


if __name__ == "__main__":
    main()
