"""Which certificates are trusted, by the crawl and by every other client, and why one was not."""

import logging
import os
import re
import ssl
from functools import cache
from pathlib import Path

logger = logging.getLogger(__name__)

CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")
HOW_TO_TRUST = "name that authority's certificate in SSL_CERT_FILE"
UNKNOWN_ISSUER = (
    "has an unknown issuer: the server must send its intermediate certificate too, "
    f"or, if a private authority issued it, {HOW_TO_TRUST}"
)
FAULTS = {  # by OpenSSL's X509_V_ERR code
    2: UNKNOWN_ISSUER,
    9: "is not valid yet, by this machine's clock",
    10: "has expired",
    18: "is self-signed: to trust it, name it in SSL_CERT_FILE",
    19: f"comes from an authority that is not trusted: to trust it, {HOW_TO_TRUST}",
    20: UNKNOWN_ISSUER,
    21: UNKNOWN_ISSUER,
    62: "is for another host",
    64: "is for another host",
}


def ssl_context() -> ssl.SSLContext:
    """The context for every client but the crawler, whose own also has Scrapy's TLS settings."""
    return _context_for(*map(os.environ.get, ("SSL_CERT_DIR", *CA_FILE_VARIABLES)))


@cache
def _context_for(*_variables: str | None) -> ssl.SSLContext:
    """Loading the certificates is slow, so it is done again only if the variables that name them change."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    add_ca_certificates(context)
    return context


def add_ca_certificates(context: ssl.SSLContext) -> None:
    """Beside the system's CAs, trust certifi's, as some systems have none, and those in the user's files."""
    import certifi

    context.load_verify_locations(certifi.where())
    variables_by_path = {os.environ.get(variable): variable for variable in reversed(CA_FILE_VARIABLES)}
    for path, variable in variables_by_path.items():
        if not path:
            continue
        try:  # OpenSSL reads SSL_CERT_FILE too, but silently ignores a file that it cannot use
            content = Path(path).read_bytes()
            context.load_verify_locations(cadata=b"\n".join(PEM.findall(content)).decode() or content)
        except (OSError, ValueError):
            logger.warning("%s is ignored: no certificate could be read from %s", variable, path)


def certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """The failed check of a certificate that led to this error, if one did."""
    seen = set()  # a chain of causes can loop
    while error and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, ssl.SSLCertVerificationError) and hasattr(error, "verify_code"):
            return error
        wrapped = (each for each in error.args if isinstance(each, BaseException))  # as urllib3 passes it on
        error = error.__cause__ or error.__context__ or next(wrapped, None)
    return None


def certificate_fault(error: BaseException | None) -> str:
    """What was wrong with the certificate, in plain words. Empty if the error has another cause."""
    if not (found := certificate_error(error)):
        return ""
    fault = FAULTS.get(found.verify_code, f"is not valid ({found.verify_message})")
    return f"the server's certificate {fault}"
