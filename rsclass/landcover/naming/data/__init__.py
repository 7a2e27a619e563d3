"""The parameter tables of cover naming. This file makes setuptools package them."""
