"""Jobs that may pull and run what is missing: cells, advice on a dataset, hard rows, qualities and measures."""
