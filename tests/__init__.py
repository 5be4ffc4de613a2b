"""A regular package, or the stray `tests` that some published wheels install would hide it from the benchmarks."""
