"""Running services: the one place that chooses the parts and wires them together."""
