"""Curriculum DPO and supervised fine-tuning on video."""
