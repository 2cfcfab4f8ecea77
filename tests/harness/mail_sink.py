from firelane_testing.mail_sink import MailSink

__all__ = ["MailSink"]
