"""The experiment database and the files beside it."""
