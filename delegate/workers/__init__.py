"""The fork server and its workers. Nothing here knows of tensors."""
