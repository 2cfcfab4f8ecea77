"""Dovecot on loopback, with a certificate authority of its own. Any username signs in with PASSWORD."""

import grp
import os
import pwd
import ssl
import uuid

import trustme
from imapclient import IMAPClient

from firelane_testing.servers.ports import exchange, free_port
from firelane_testing.servers.server import Server
from tests.servers.hosts import Process
from tests.servers.requirements import find_program, missing

PASSWORD = "correct-horse-battery"

_CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
default_login_user = {login_user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
mail_max_userip_connections = 100
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {folder}/passwords
  result_failure = continue
}}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot(Server):
    """Written for Dovecot 2.3. `extra` is appended to its configuration."""

    def __init__(self, extra=""):
        program = find_program("dovecot") or missing("Dovecot", "the dovecot-imapd package")
        host = Process("dovecot")
        self.folder = host.folder
        self.port, self.starttls_port = free_port(), free_port()
        self.authority = trustme.CA()
        self.ca = self.authority.cert_pem.bytes().decode()
        self.certificate = self.authority.issue_cert("127.0.0.1")
        self.certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        # Dovecot will not touch mail as root.
        self._user = pwd.getpwnam("dovecot") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._configure(extra)
        host.command = [program, "-F", "-c", self.folder / "dovecot.conf"]
        super().__init__(host)

    def answers(self):
        return exchange(self.starttls_port, b"").startswith(b"* OK")

    def server_tls(self):
        """Its certificate, for another server that the same mailbox must trust."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.certificate.configure_cert(context)
        return context

    def client(self, username):
        context = ssl.create_default_context(cadata=self.ca)
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.login(username, PASSWORD)
        return client

    def new_account(self):
        username = f"{uuid.uuid4().hex[:12]}@example.com"
        with self.client(username) as client:
            client.select_folder("INBOX")
        return username

    def add_password(self, username, password):
        """One that works besides PASSWORD."""
        with (self.folder / "passwords").open("a", encoding="utf-8") as file:
            file.write(f"{username}:{{PLAIN}}{password}\n")

    def deliver(self, username, *mails, folder="INBOX", arrived=None):
        with self.client(username) as client:
            for mail in mails:
                client.append(folder, mail, msg_time=arrived)

    def files(self, username):
        """The inbox's mail, which must not be in use."""
        inbox = self.folder / "mail" / username
        return sorted([*inbox.glob("new/*"), *inbox.glob("cur/*")])

    def renumber(self, username):
        """Lose the inbox's indexes, as a restore does, so that it gets a new UIDVALIDITY and new UIDs."""
        inbox = self.folder / "mail" / username
        for index in [*inbox.glob("dovecot.*"), inbox / "dovecot-uidlist"]:
            index.unlink()

    def _configure(self, extra):
        user = self._user
        (self.folder / "mail").mkdir()
        (self.folder / "passwords").touch()
        os.chown(self.folder / "mail", user.pw_uid, user.pw_gid)
        self.folder.chmod(0o755)
        configuration = _CONFIGURATION.format(
            folder=self.folder,
            user=user.pw_name,
            login_user="dovenull" if os.geteuid() == 0 else user.pw_name,
            group=grp.getgrgid(user.pw_gid).gr_name,
            password=PASSWORD,
            port=self.port,
            starttls_port=self.starttls_port,
        )
        (self.folder / "dovecot.conf").write_text(configuration + extra)
