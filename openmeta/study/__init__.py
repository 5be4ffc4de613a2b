"""Study files: what to pull, run and ask; and their reports."""
