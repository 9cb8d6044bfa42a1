"""Backends that run in this process: an interpreter, or LiteRT's CompiledModel."""
