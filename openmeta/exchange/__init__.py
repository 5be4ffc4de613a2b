"""Exchange with others: OpenML and files of results."""
