"""Atomic writes, threads, memory and text."""
