"""Turns time and events into fires."""
