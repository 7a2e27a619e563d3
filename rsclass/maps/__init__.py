"""Finished class maps, their summaries and their sidecar files."""
