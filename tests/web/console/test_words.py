# ruff: noqa: RUF001
import ast
import re
from datetime import UTC
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import roundsman
from roundsman.web.console.words import LANGUAGES, LOCALES, PLACEHOLDER, Words, catalogue, number

SOURCE = Path(roundsman.__file__).parent
TRANSLATED = [code for code in LANGUAGES if code != "en"]


def messages():
    """Each literal in a call of `t` or `message`, with its file."""
    for path in (*SOURCE.glob("web/**/*.py"), *SOURCE.glob("demo/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            called = getattr(node, "func", None)
            if getattr(called, "id", getattr(called, "attr", None)) in ("t", "message") and node.args:
                first = node.args[0]
                assert not isinstance(first, ast.JoinedStr), f"{path}:{node.lineno}: an f-string cannot be translated"
                choices = (first.body, first.orelse) if isinstance(first, ast.IfExp) else (first,)
                yield from ((each.value, path) for each in choices if isinstance(each, ast.Constant))
    for path in SOURCE.glob("web/**/*.html"):
        yield from ((text, path) for text in re.findall(r'\bt\("([^"]+)"', path.read_text(encoding="utf-8")))


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_message_is_translated(language):
    known, found = catalogue(language, said=False), list(messages())
    assert len(found) > 50
    missing = sorted({f"{path.relative_to(SOURCE)}: {text}" for text, path in found if text not in known})
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("path", sorted(LOCALES.glob("*/*.po")), ids=lambda path: path.name)
def test_translations_keep_their_placeholders(path):
    with path.open("rb") as file:
        entries = [each for each in read_po(file, abort_invalid=True) if each.id]
    assert entries
    assert [e.id for e in entries if set(PLACEHOLDER.findall(e.id)) != set(PLACEHOLDER.findall(e.string))] == []


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("the picture is too dark", "图像过暗"),
        ("7.01 bar is above 6 bar", "7.01 bar 高于限值 6 bar"),
        ("left: -1.5 °C is below 0 °C; and 2 more", "left：-1.5 °C 低于限值 0 °C; 另有 2 项"),
        ("3 cameras are lost together: dry, wet, normal", "3 台相机同时失联：dry, wet, normal"),
        ("2 of the last 3 failed; the latest: scratches 0.97", "最近 3 件中有 2 件不合格; 最近一件：scratches 0.97"),
        ("b: component 60 °C [repair now]", "b：部件 60 °C［立即检修］"),
        ("wet (the leak seems to be gone; waiting to be sure)", "有积液（泄漏似乎已消失; 等待确认）"),
        ("east: wet over 3.1% of the zone", "east：积液占该区域的 3.1%"),
        ("edge: unlike the good parts (anomaly 1.27)", "edge：与合格件不符（异常 1.27）"),
        ("a {reason} that nobody foresaw", "a {reason} that nobody foresaw"),
        ("x: " * 5000, "x: " * 5000),
    ],
    ids=range(11),
)
def test_what_the_site_says_is_translated_by_pattern(english, chinese):
    assert Words("zh", UTC).said(english) == chinese
    assert Words("en", UTC).said(english) == english


def test_the_patterns_still_match_what_the_site_says():
    """A pattern with no placeholder is a whole clause of the source, which a rewording would leave behind."""
    files = (path for path in SOURCE.rglob("*.py") if path.name != "words.py")
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    source = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    with (LOCALES / "zh" / "said.po").open("rb") as file:
        fixed = [each.id for each in read_po(file) if "{" not in each.id]
    assert [text for text in fixed if text not in source] == ["connection refused"]  # the system's own words


def test_numbers_and_durations():
    assert [number(each) for each in (4.23456, 12345.6, 0.0001234, -0.0)] == ["4.235", "12346", "0.0001234", "0"]
    durations = [Words("en", UTC).duration(each) for each in (0.05, 90, 3599, 5400, 3 * 86400)]
    assert durations == ["0.05 s", "90 s", "1 h", "1 h 30 min", "3 d"]
