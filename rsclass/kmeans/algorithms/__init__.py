"""The k-means variants. Each takes (points, initial_centres, settings, rng) and returns a Run."""
