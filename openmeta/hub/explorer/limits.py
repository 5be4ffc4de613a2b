"""What one visitor's request may cost."""

PAGE_ROWS = 50
SHOWN_ROWS = 1_000
CSV_ROWS = 100_000
RESULT_CHARACTERS = 16_000_000
VALUE_BYTES = 1_000_000
TEXT_CHARACTERS = 10_000

QUERY_SECONDS: float = 10
QUERY_MEBIBYTES = 512
ANALYSIS_SECONDS: float = 900
ANALYSIS_MEBIBYTES = 2048
PROCESSES = 4  # for each of the two
WAITING_REQUESTS = 8
PATIENCE_SECONDS: float = 2  # After these, a browser is shown how far an analysis has come.
