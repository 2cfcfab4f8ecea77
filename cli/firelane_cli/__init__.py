"""The firelane command."""
