"""Scoring captions, ranking models, and auditing the benchmark that ranks them."""
