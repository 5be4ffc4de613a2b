"""Looking after a cache: merging another into it, exporting, checking and repairing it, and deleting runs."""
