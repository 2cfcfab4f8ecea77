from firelane_testing.waiting import eventually, stays

__all__ = ["eventually", "stays"]
