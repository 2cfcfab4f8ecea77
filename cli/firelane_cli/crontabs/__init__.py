"""Turning a crontab into draft schedules."""
