"""From past results to advice: selectors, the knowledge that they learn from, and warm starts."""
