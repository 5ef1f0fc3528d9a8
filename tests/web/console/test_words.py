import ast
import re
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import roundsman
from roundsman.web.console.words import LANGUAGES, LOCALES, PLACEHOLDER, catalogue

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
