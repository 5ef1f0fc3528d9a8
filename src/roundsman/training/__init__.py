"""All that needs PyTorch. It hands back ONNX, and nothing imports it while inspecting."""
