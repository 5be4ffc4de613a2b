EXCEPTIONS = {
    "weight_equals_duplicate": "a bootstrap sample has as many draws as there are rows, whatever their weights",
}
