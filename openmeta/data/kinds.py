"""The kinds of task."""

CLASSIFICATION, REGRESSION = "classification", "regression"
TASK_KINDS = (CLASSIFICATION, REGRESSION)
