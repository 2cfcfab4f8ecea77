"""Turning HTML into PDF. Only `typesetting` needs the `pdf` extra, and it runs in a process of its own."""
