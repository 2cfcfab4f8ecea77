"""People: who they are, how they sign in, and their tokens and groups."""
