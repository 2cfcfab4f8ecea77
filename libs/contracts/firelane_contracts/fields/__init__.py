"""Records, and the pure rules on the values of their fields."""
