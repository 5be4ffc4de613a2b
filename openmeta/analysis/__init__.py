"""Questions to the experiment database. Each answer is a table, a figure and a sentence."""
