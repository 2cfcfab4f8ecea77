"""Following IMAP folders."""
