"""What runtimes print that says nothing about a case."""

import re

# The lines that LiteRT prints whatever happens, its traces, and the time in front of a message.
LITERT_CHATTER = re.compile(
    r"^(INFO: \[\w+\.\w+:\d+\]|I\d{4} |WARNING: (Logging before|\[npu_registry|\[compiler_plugin)"
    r"|Warning: maxDynamic|└.*libLiteRtCompilerPlugin|=== Source Location|\.?/?third_party/\S+$"
    r"|\*\*\* Check failure| *@ +0x).*\n?"
    r"|^[WEF]\d{4} [\d:.]+ +\d+ \S+\] ",
    re.MULTILINE,
)
