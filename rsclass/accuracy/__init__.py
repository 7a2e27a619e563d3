"""Accuracy metrics, area estimates and sampling designs."""
