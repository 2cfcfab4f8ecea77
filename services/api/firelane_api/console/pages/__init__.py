"""The console's pages, a `router` in each module."""
