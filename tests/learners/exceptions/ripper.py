EXCEPTIONS = {
    "weight_equals_duplicate": "a weighted row either grows or prunes a rule, while its copies may do both",
}
