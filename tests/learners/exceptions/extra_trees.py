EXCEPTIONS = {
    "weight_equals_duplicate": "the least size of a node counts rows, which shifts the random draws",
}
