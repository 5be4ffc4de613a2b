"""What a hub knows beyond the cache that it serves, and the queries behind its API and its pages."""
