"""What a home hands on: a frozen benchmark, training data for other trainers, merged weights."""
