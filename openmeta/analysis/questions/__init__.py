"""Each module here is an analysis, named after it; `catalogue` says what it must hold."""
