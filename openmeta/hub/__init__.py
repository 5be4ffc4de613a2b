"""A server for a cache that speaks OpenML's v1 API."""
