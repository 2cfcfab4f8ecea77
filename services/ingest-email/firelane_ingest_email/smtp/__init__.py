"""The SMTP server: aiosmtpd, with limits and with a DATA command that reads in bulk."""
