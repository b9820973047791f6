"""The certificate with which the gateway answers for the hosts whose logins it adds."""

import contextlib
import ipaddress
import ssl
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

_PEM = serialization.Encoding.PEM
_LIFETIME = timedelta(days=30)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=True,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)
JAVA_PASSWORD = "changeit"  # Java reads no store without one. The store holds nothing secret.


@dataclass(frozen=True)
class Certificate:
    context: ssl.SSLContext
    authority: bytes  # For one sandbox to trust, as DER. Its key is gone once it has signed.


def issue(hosts: Collection[str]) -> Certificate:
    signing_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signer = signing_key.public_key()
    # Through a proxy, npm checks the certificate of a numeric address against this name.
    names = map(_name, {*hosts, "localhost"})
    authority = (
        _builder("Daedalus gateway authority", signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(signing_key, hashes.SHA256())
    )
    certificate = (
        _builder("Daedalus gateway", key.public_key())
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:  # The ssl module loads only files.
        plain = serialization.NoEncryption()
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain))
        file.write(certificate.public_bytes(_PEM))
        context.load_cert_chain(file.name)
    return Certificate(context, authority.public_bytes(serialization.Encoding.DER))


def java_trust_store(authorities: Iterable[bytes]) -> bytes:
    """Certificates in DER, as one file that Java reads."""
    entries = []
    for number, authority in enumerate(authorities):
        with contextlib.suppress(ValueError):  # OpenSSL takes some old ones that break the rules.
            certificate = x509.load_der_x509_certificate(authority)
            entries.append(pkcs12.PKCS12Certificate(certificate, str(number).encode()))
    protection = serialization.BestAvailableEncryption(JAVA_PASSWORD.encode())
    return pkcs12.serialize_java_truststore(entries, protection)


def _builder(name: str, key: ec.EllipticCurvePublicKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Daedalus gateway authority"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key,
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + _LIFETIME,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
