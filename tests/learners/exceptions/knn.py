EXCEPTIONS = {
    "weight_equals_duplicate": "a weight scales a neighbour's vote, but the row still fills only one of the k places",
}
