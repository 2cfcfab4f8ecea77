"""Whether a mail really comes from the domain in its From header."""
