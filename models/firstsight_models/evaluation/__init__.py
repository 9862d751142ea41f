"""Measuring a bundle or a server on labelled photos."""
