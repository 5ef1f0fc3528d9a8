"""Whether a graph from a model file is safe to hand to ONNX Runtime: a plain network that runs once through.

The graph is walked as bare protobuf, by the field numbers of onnx.proto, since importing onnx would hold up every
`inspect`. A field that is repeated to hide an earlier value is looked at each time.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from roundsman.limits import MAX_GRAPH_NODES

OTHER_FILE = "refers to another file"
SPARSE = "has a sparse tensor, which could unpack without bound"
# For each kind of message, the fields that hold further messages, and those that are refused.
INNER = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
    "tensor": {},
}
REFUSED = {
    ("model", 25): "defines functions, which could expand without bound",
    ("graph", 15): SPARSE,
    ("attribute", 22): SPARSE,
    ("attribute", 23): SPARSE,
    ("tensor", 13): OTHER_FILE,
}
OPERATOR, DOMAIN, DATA_LOCATION = 4, 7, 14
STANDARD_DOMAINS = frozenset({b"", b"ai.onnx"})
RUNTIME_OPERATORS = frozenset({b"DynamicQuantizeMatMul", b"MultiHeadAttention"})  # that the backbones use
# Names that begin so: these loop, or hold text and lists, whose memory the runtime does not count.
UNBOUNDED = (b"Loop", b"Scan", b"Sequence", b"SplitToSequence", b"String", b"Regex", b"TfIdf", b"ImageDecoder")


def objection(graph: bytes) -> str | None:
    """What the graph does that a model's may not, if anything."""
    nodes = 0
    for kind, fields in _messages("model", graph):
        for number, value in fields:
            if cause := REFUSED.get((kind, number)):
                return cause
            if (kind, number) == ("tensor", DATA_LOCATION) and value:
                return OTHER_FILE
        if kind == "node":
            nodes += 1
            if nodes > MAX_GRAPH_NODES:
                return f"has over {MAX_GRAPH_NODES:,} steps"
            foreign = {value for number, value in fields if number == DOMAIN} - STANDARD_DOMAINS
            for name in (value for number, value in fields if number == OPERATOR):
                if name.startswith(UNBOUNDED) or name == b"EPContext" or (foreign and name not in RUNTIME_OPERATORS):
                    return f"uses the operator {name[:40].decode(errors='replace')!r}"
    return None


def _messages(kind: str, data: bytes) -> Iterator[tuple[str, list[tuple[int, Any]]]]:
    fields = [(field.field_number, field.data) for field in UnknownFieldSet(Empty.FromString(data))]
    yield kind, fields
    for number, value in fields:
        if number in INNER[kind]:
            yield from _messages(INNER[kind][number], value)
