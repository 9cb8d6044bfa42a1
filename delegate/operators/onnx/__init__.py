"""ONNX's operators as TFLite's."""
