"""Reading a camera's XML. Makes differ in their namespaces, so names are matched without them."""

import math
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from roundsman.cameras.camera import CameraError

MAX_DOCUMENT_BYTES = 2**20  # 300 presets take 100 kB


class _Builder(TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ParseError  # no camera needs one, and entities can only be declared in it


def parse(data: bytes) -> Element:
    parser = XMLParser(target=_Builder())
    try:
        parser.feed(data.lstrip())
        root: Element = parser.close()
    except (ParseError, ValueError, LookupError):
        raise CameraError("the camera's answer is not the XML that was expected") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def number(typed: str | None) -> float | None:
    try:
        return value if math.isfinite(value := float(typed or "")) else None
    except ValueError:
        return None
