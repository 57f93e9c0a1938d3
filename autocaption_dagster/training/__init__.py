"""Curriculum DPO and supervised fine-tuning on video, and their data for other trainers."""
