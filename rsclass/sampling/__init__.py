"""Drawing and filtering the pixel sample."""
