"""What the API can do: functions of a context and a caller, which know nothing of HTTP."""
