EXCEPTIONS = {
    "weight_equals_duplicate": "a committee draws one random weight for a row, and one for each of its copies",
}
