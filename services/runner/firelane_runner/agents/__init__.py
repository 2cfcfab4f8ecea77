"""Conversations with a model, and the tools that it is given."""
