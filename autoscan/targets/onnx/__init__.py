"""What the targets that go through ONNX share."""
