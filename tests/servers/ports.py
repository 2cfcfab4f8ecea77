from firelane_testing.servers.ports import exchange, free_port

__all__ = ["exchange", "free_port"]
