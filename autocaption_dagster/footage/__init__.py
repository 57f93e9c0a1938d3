"""What is worked out before any model sees a video: its near-copies, and whether it is junk."""
