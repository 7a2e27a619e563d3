"""The package version, in a separate module so that any layer can import it."""

VERSION = "0.2.0"
