"""The inbox and the failure queue."""
