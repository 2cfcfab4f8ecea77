"""Every way that a person or a script has of asking Firelane something."""
