"""Running an action of another app through a connection."""
