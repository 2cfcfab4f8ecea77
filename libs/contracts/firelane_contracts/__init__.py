"""Events, definitions and the pure rules on them. No I/O."""
