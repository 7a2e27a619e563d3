"""Land covers, legends, and the naming of clusters."""
