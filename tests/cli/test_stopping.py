"""Progress and Ctrl-C, in a terminal. Each command is held where it is to be interrupted, so nothing is a race."""

import signal
import sqlite3
import zipfile
from contextlib import closing, nullcontext

import pytest

from roundsman.site.backup import back_up
from roundsman.site.store import Store
from tests.served import write_site
from tests.terminal import Terminal

# Runs the command with one function made to hang, as a slow disk or a long file would make it.
HELD = """
import pkgutil, sys, time
from roundsman.cli import main
owner, _, name = sys.argv.pop(1).rpartition(".")
def hang(*_, **__):
    print("held", file=sys.stderr)
    while True: time.sleep(0.01)
setattr(pkgutil.resolve_name(owner), name, hang)
main()
"""


@pytest.fixture(scope="module")
def given(tmp_path_factory, steel):
    folder = tmp_path_factory.mktemp("given")
    back_up(write_site(folder / "site"), folder / "site.zip")
    return {"teach": steel / "teach", "test": steel / "test", "model": steel / "steel.rmodel", "folder": folder}


def interrupted(terminal, number=signal.SIGINT):
    terminal.press_ctrl_c() if number == signal.SIGINT else terminal.process.send_signal(number)
    status = terminal.finish()
    assert "Traceback" not in terminal.text
    assert "error" not in terminal.text
    assert terminal.has_cursor
    return status


@pytest.mark.parametrize(
    ("command", "held_in", "shown", "number"),
    [
        ("teach classify {teach} -o m.rmodel", "roundsman.datasets.examples.digest", "Checking pictures", "SIGINT"),
        ("teach classify {test} -o m.rmodel", "os.fsync", "roundsman teach", "SIGTERM"),
        ("inspect {model} {test} --csv r.csv --draw .", "os.fsync", "Inspecting", "SIGINT"),
        ("evaluate {model} {test} --report r.html", "jinja2:Template.render", "Drawing the report", "SIGINT"),
        ("compare classify {test} --methods default", "roundsman.reports.comparison.load", "roundsman", "SIGINT"),
        ("backup {folder}/site b.zip", "roundsman.site.backup._pack", "Packing the database", "SIGHUP"),
        ("restore {folder}/site.zip new", "roundsman.site.backup._fill_database", "roundsman restore", "SIGINT"),
        ("serve {folder}/site --port 0", "roundsman.web.app.create_app", "Starting", "SIGINT"),
    ],
)
def test_a_command_shows_its_step_and_leaves_nothing_when_interrupted(given, tmp_path, command, held_in, shown, number):
    words, env = [word.format(**given) for word in command.split()], {"TMPDIR": str(tmp_path), "ROUNDSMAN_THREADS": "2"}
    with Terminal(held_in, *words, cwd=tmp_path, env=env, python=("-c", HELD)) as terminal:
        terminal.wait_for("held")
        terminal.wait_until(lambda: shown in terminal.text.rpartition("held")[2])
        assert interrupted(terminal, signal.Signals[number]) == -signal.Signals[number]
        assert "Interrupted." in terminal.text
    assert list(tmp_path.iterdir()) == []


def test_a_library_that_is_loading_never_meets_the_interrupt(tmp_path):
    (tmp_path / "stubborn.py").write_text(
        "import os, time\ntry:\n    print('held'); time.sleep(600)\nfinally:\n    os.abort()"
    )
    code = "import os; from roundsman.cli import main; os.fsync = lambda _: __import__('stubborn'); main()"
    with Terminal("init", "site", cwd=tmp_path, python=("-c", code)) as terminal:
        terminal.wait_for("held")
        assert interrupted(terminal) == -signal.SIGINT
    assert [path for path in (tmp_path / "site").rglob("*") if path.is_file()] == []


def test_a_site_that_has_started_stops_in_good_order(tmp_path):
    with Terminal("serve", write_site(tmp_path), "--port", 0, cwd=tmp_path) as terminal:
        terminal.wait_for("Create the first admin")
        assert interrupted(terminal) == 0
        assert "Warning" not in terminal.text


def test_progress_stays_out_of_a_pipe(run, given):
    assert run("inspect", given["model"], given["test"] / "good").err == "8 passed, 0 failed, 0 unknown\n"


def test_a_backup_in_steps_ends_though_the_site_never_stops_writing(tmp_path, monkeypatch):
    monkeypatch.setattr("roundsman.site.backup.PAGES_AT_ONCE", 1)
    Store(write_site(tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "data/site.db", isolation_level=None)) as site:
        site.execute("CREATE TABLE written (number)")
        steps = []

        def write(done):
            assert done not in steps, "it has begun again"
            steps.append(done)
            site.execute("INSERT INTO written VALUES (1)")

        monkeypatch.setattr("roundsman.site.backup.step", lambda *_: nullcontext(write))
        back_up(tmp_path, tmp_path / "b.zip")
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        copied = archive.extract("data/site.db", tmp_path / "copy")
    with closing(sqlite3.connect(copied)) as copy:
        assert (len(steps) > 5, copy.execute("SELECT count(*) FROM written").fetchone()) == (True, (0,))
