"""The fitted model, its file format, and labelling pixels with it."""

from rsclass.model.model import Model

__all__ = ["Model"]
