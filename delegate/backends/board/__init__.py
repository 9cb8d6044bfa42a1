"""A backend on another machine, behind a small agent that is reached through ssh or adb."""
