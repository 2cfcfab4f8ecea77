"""Incidents, the inbox and alerts on their way out."""
