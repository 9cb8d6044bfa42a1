"""One module for each family. Each has a tuple `OPERATORS`, and is found by being here."""
