"""Whether a graph would have ONNX Runtime open another file."""

from typing import Any

# ONNX names a tensor's file under this key, and ONNX Runtime has one operator that names a file. Protobuf stores text
# as it is, so a graph with neither word need not be parsed, and inspecting does not wait for the onnx package.
FILE_KEY, FILE_OPERATOR = "location", "EPContext"


def refers_outside(graph: bytes) -> bool:
    if FILE_KEY.encode() not in graph and FILE_OPERATOR.encode() not in graph:
        return False
    from onnx import ModelProto, NodeProto, TensorProto

    # Tensors also lie in attributes, subgraphs, functions and sparse tensors, so every message is visited.
    messages: list[Any] = [ModelProto.FromString(graph)]
    while messages:
        message = messages.pop()
        if isinstance(message, TensorProto):
            if message.external_data or message.data_location == TensorProto.EXTERNAL:
                return True
        elif isinstance(message, NodeProto) and message.op_type == FILE_OPERATOR:
            return True
        else:
            for field, value in message.ListFields():
                if field.message_type:
                    messages += value if field.is_repeated else [value]
    return False
