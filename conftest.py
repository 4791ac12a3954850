"""Settings shared by the tests and the notebooks."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# An empty cache, so that the model really runs.
_cache = tempfile.TemporaryDirectory(prefix="evalkit-test-", ignore_cleanup_errors=True)
os.environ["EVALKIT_CACHE"] = _cache.name


def pytest_collectstart(collector):
    """Progress bars go to stderr, which nbval would otherwise compare."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and worked examples beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared (public data sets and worked examples) is not beside this checkout")
    return folder


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other tests must not meet
def chromium():
    program = os.environ.get("EVALKIT_CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not program:
        pytest.skip("no Chromium on PATH or in EVALKIT_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
