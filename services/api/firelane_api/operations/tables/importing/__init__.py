"""Importing CSV. The whole file is checked before any of it is written."""
