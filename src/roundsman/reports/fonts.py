"""Finding an installed font that can write a given text."""

from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from PIL import ImageFont


@cache
def _installed() -> list[str]:
    """Regular weights first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("regular" not in path.lower(), path))


@lru_cache(256)
def _covering(characters: frozenset[str]) -> str:
    def missing(path: str) -> int:
        with suppress(OSError, RuntimeError):  # an installed font may be damaged, or of bitmaps only
            ImageFont.truetype(path, 15)
            font = FT2Font(path)
            return sum(not font.get_char_index(ord(character)) for character in characters)
        return len(characters) + 1

    usual = str(font_manager.findfont("DejaVu Sans"))  # comes with matplotlib
    return min([usual, *_installed()], key=missing) if missing(usual) else usual


def can_write(text: str) -> bool:
    font = FT2Font(_covering(frozenset(text)))
    return all(font.get_char_index(ord(character)) for character in text)


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """The font that has most of the text's characters."""
    return ImageFont.truetype(_covering(frozenset(c for c in text if not c.isascii() or c.isalpha()) | {"0"}), size)
