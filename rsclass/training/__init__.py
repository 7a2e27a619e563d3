"""Fit a class model to labelled training data."""
