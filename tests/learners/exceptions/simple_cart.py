EXCEPTIONS = {
    "weight_equals_duplicate": "a weighted row is held out whole, while its copies may land in different folds",
}
