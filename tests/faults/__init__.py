"""Steady traffic through a whole deployment while things break, and a check of the guarantees afterwards."""
