EXCEPTIONS = {
    "weight_equals_duplicate": "a weight scales one step, where a duplicate takes two steps at different times",
}
