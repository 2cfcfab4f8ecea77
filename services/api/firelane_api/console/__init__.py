"""The web console. Its pages call `operations` and hold no rules of their own."""
