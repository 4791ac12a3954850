import pandas as pd
import pytest

from evalkit.models import calls
from tests.mock_server import MockServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.001)
    with MockServer(lambda request: f"About {request.text}") as mock:
        yield mock


@pytest.fixture
def documents():
    return pd.DataFrame(
        {"doc_id": ["007", "NA", "仓库"], "source": ["first text", "second text", "周五盘点。"]}
    )
