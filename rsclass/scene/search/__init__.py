"""Find scenes in a STAC API, and select enough of them for a cloud-free composite."""
