"""Running models. Only this package touches an interpreter, and only in a worker."""
