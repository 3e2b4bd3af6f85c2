"""A certificate authority that lasts for one test."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM
_ONLY_SIGNING = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    """`path` is the file that a client has to trust."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self.path = folder / "ca.pem"
        self.path.write_bytes(
            self._sign(folder.name, self._key, x509.BasicConstraints(True, 0), _ONLY_SIGNING)
        )

    def issue(self, host):
        """Returns a file with a certificate for that name or address, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
        secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path = self._folder / f"{host}.pem"
        path.write_bytes(self._sign(host, key, x509.SubjectAlternativeName([name])) + secret)
        return path

    def server_context(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(host))
        return context

    def _sign(self, subject, key, *extensions):
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            _name(self._folder.name),
            _name(subject),
            key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=True)
        for identifier in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(identifier, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
