"""The variables that set libraries' numbers of threads. Dask's own processes read this, so it imports nothing."""

# Libraries read these as they load, so they reach those that a learner first imports in `fit`.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # what scikit-learn and LightGBM make of n_jobs=-1
)
