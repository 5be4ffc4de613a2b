EXCEPTIONS = {
    "weight_equals_duplicate": "its random permutations are of rows, not of weights",
}
