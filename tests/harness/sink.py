from firelane_testing.sink import Sink

__all__ = ["Sink"]
