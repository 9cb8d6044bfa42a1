"""The working part of the pytest plugin.

The controller reads the user's files and concludes the run. Each node runs items. Without
pytest-xdist, one process is both.
"""
