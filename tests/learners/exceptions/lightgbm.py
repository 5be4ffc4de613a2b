EXCEPTIONS = {
    "weight_equals_duplicate": "bins and the least size of a leaf count rows, not weights",
}
