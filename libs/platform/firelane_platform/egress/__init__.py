"""Connections to addresses that users choose."""
