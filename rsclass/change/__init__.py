"""Measure the spectral change between two dates, and name it by their classes."""
