"""Whatever a file holds, reading it ends in a result or a message: soon, and in bounded memory."""

import pytest

from tests.hostile.capped import faults_of

COUNTS = {"pictures": 400, "videos": 200, "thermal": 600, "labels": 300, "readings": 500, "models": 150}


@pytest.mark.parametrize("reader", COUNTS)
def test_damaged_files(reader):
    assert faults_of(f"tests.hostile.mutations:{reader}", COUNTS[reader]) == []


@pytest.mark.parametrize("reader", ["frames", "labels", "models"])
def test_files_that_ask_for_too_much(reader):
    assert faults_of(f"tests.hostile.bombs:{reader}") == []
