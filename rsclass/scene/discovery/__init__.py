"""Group input paths into scenes."""
