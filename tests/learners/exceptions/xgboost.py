EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "bins and single precision depend on the number of rows",
}
