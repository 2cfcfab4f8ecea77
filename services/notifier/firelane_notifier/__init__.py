"""Turns run outcomes into incidents and delivers their alerts."""
