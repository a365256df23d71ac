"""Which authorities a crawl trusts, and what is wrong with a certificate, in plain words."""

import logging
import os
import re
import ssl
from pathlib import Path

logger = logging.getLogger(__name__)

PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")
IF_PRIVATE = "name that authority's certificate in SSL_CERT_FILE"
UNKNOWN_ISSUER = (
    "has an unknown issuer: the server must send its intermediate certificate too, "
    f"or, if a private authority issued it, {IF_PRIVATE}"
)
# By OpenSSL's X509_V_ERR codes.
FAULTS = {
    2: UNKNOWN_ISSUER,
    9: "is not valid yet, by this machine's clock",
    10: "has expired",
    18: "is self-signed: to trust it, name it in SSL_CERT_FILE",
    19: f"comes from an authority that is not trusted: to trust it, {IF_PRIVATE}",
    20: UNKNOWN_ISSUER,
    21: UNKNOWN_ISSUER,
    62: "is for another host",
    64: "is for another host",
}


def add_authorities(context: ssl.SSLContext) -> None:
    """Trust certifi's roots, as some systems have none, and those in SSL_CERT_FILE."""
    import certifi

    context.load_verify_locations(certifi.where())
    if path := os.environ.get("SSL_CERT_FILE"):
        try:  # OpenSSL reads this variable too, but says nothing if it cannot use the file
            saved = Path(path).read_bytes()
            context.load_verify_locations(cadata=b"\n".join(PEM.findall(saved)).decode() or saved)
        except (OSError, ValueError):
            logger.warning("SSL_CERT_FILE is ignored: no certificate could be read from %s", path)


def certificate_fault(error: BaseException | None) -> str:
    """What was wrong with the certificate, if one caused this error. It always has the word "certificate"."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError) and hasattr(error, "verify_code"):
            fault = FAULTS.get(error.verify_code, f"is not valid ({error.verify_message})")
            return f"the server's certificate {fault}"
        error = error.__cause__
    return ""
