"""Pretrained image and text encoders, written as ONNX."""
