"""The language roles played by rules, for models too small to play them. English only."""

VERSION = 7  # Raise it when a rule changes, so that the work done under the old one goes stale.
