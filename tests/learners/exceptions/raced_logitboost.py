EXCEPTIONS = {
    "weight_equals_duplicate": "chunks and the validation set are counted in rows, whatever their weights",
}
