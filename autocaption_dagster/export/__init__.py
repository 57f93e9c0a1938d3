"""What a home hands on: a frozen benchmark, a captioned dataset, training data, merged weights."""
