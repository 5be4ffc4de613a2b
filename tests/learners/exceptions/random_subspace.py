EXCEPTIONS = {
    "weight_equals_duplicate": "its default base holds a weighted row out whole",
}
