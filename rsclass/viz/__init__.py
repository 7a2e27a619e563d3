"""Figures, plots, notebook tables and the HTML report."""
