"""Labelling many files, in this process or on a server."""
