"""The graph type, and reading, writing and editing TFLite's flatbuffers."""
