import pytest

from tests.teaching import EAGER


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    for name, value in EAGER.items():
        monkeypatch.setenv(name, value)
