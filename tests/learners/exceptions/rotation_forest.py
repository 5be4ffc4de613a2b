EXCEPTIONS = {
    "weight_equals_duplicate": "the components come from a sample of rows, whatever their weights",
}
