"""Running tests on workers, confirming what fails, and shrinking it."""
