"""Classify many scenes into one resumable output directory."""
