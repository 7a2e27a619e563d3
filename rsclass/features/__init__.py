"""Features that k-means clusters."""
