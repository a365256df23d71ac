"""Answers that break the rules of HTTP. In each, BODY stands for a page and SIZE or HEX for its length."""

from tests.website import html

OK, TYPE = "HTTP/1.1 200 OK\r\n", "Content-Type: text/html\r\n"
LENGTH, CHUNKED = "Content-Length: SIZE\r\n", "Transfer-Encoding: chunked\r\n"
CHUNKS = "HEX\r\nBODY\r\n0\r\n\r\n"


def with_status_line(line):
    return f"{line}\r\n{TYPE}{LENGTH}\r\nBODY"


def with_header(lines):
    return f"{OK}{lines}\r\n{TYPE}{LENGTH}\r\nBODY"


def with_length(value):
    return f"{OK}{TYPE}Content-Length: {value}\r\n\r\nBODY"


def in_chunks(chunks, headers=CHUNKED):
    return f"{OK}{TYPE}{headers}\r\n{chunks}"


READABLE = {
    "length-twice": with_header("Content-Length: SIZE"),
    "length-list": with_length("SIZE, SIZE"),
    "length-word": with_length("many"),
    "length-negative": with_length("-1"),
    "length-plus": with_length("+SIZE"),
    "length-empty": with_length(""),
    "length-huge": with_length("9" * 30),
    "length-padded": with_length("\t00SIZE  "),
    "length-name-spaced": f"{OK}{TYPE}Content-Length : SIZE\r\n\r\nBODYmore",
    "length-and-chunks": in_chunks(CHUNKS, f"Content-Length: 5\r\n{CHUNKED}"),
    "chunks-and-lengths": in_chunks(CHUNKS, f"{CHUNKED}Content-Length: 5\r\nContent-Length: 6\r\n"),
    "chunked-twice": in_chunks(CHUNKS, CHUNKED * 2),
    "chunked-first": in_chunks(CHUNKS, "Transfer-Encoding: Chunked, identity\r\n"),
    "identity": with_header("Transfer-Encoding: identity"),
    "no-colon": with_header("This is no header"),
    "no-name": with_header(": value"),
    "spaced-name": with_header("X Powered By: PHP"),
    "accented-name": with_header("X-Größe: 1"),
    "second-status-line": with_header("HTTP/1.1 200 OK"),
    "folded": with_header("X-Long: one\r\n two\r\n\tthree"),
    "folded-first": with_header(" X-Indented: 1"),
    "folded-length": f"{OK}{TYPE}Content-Length:\r\n SIZE\r\n\r\nBODYmore",
    "control-character": with_header("X-Odd: a\x01b\x7f"),
    "nul": with_header("X-Odd: a\0b"),
    "bare-cr": with_header("X-One: 1\rX-Two: 2"),
    "bare-lf": with_header("X-One: 1").replace("\r", ""),
    "long-header": with_header("X-Long: " + "a" * 200_000),
    "many-headers": with_header("\r\n".join(f"X-{number}: 1" for number in range(2000))),
    "no-reason": with_status_line("HTTP/1.1 200"),
    "no-status": with_status_line("HTTP/1.1 OK"),
    "glued-reason": with_status_line("HTTP/1.1 200OK"),
    "odd-reason": with_status_line("HTTP/1.1 200 Très\x01bien"),
    "wide-status": with_status_line("HTTP/1.1   200   OK"),
    "lower-case": with_status_line("http/1.1 200 ok"),
    "version-2": with_status_line("HTTP/2 200"),
    "version-1.2": with_status_line("HTTP/1.2 200 OK"),
    "no-version": with_status_line("HTTP 200 OK"),
    "blank-lines-first": with_status_line("\r\n\r\nHTTP/1.1 200 OK"),
    "bom-first": with_status_line("\ufeffHTTP/1.1 200 OK"),
    "interim": with_status_line(
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\nLink: </a>\n\nHTTP/1.1 200 OK"
    ),
    "surplus": with_length("SIZE") + "\r\n<!-- served in 3 ms -->",
    "surplus-answer": with_length("SIZE") + f"{OK}Content-Length: 5\r\n\r\nWrong",
    "surplus-after-chunks": in_chunks(CHUNKS + "0\r\n\r\n"),
    "chunk-padded": in_chunks("000HEX \t\r\nBODY\r\n0  \r\n\r\n"),
    "chunk-extension": in_chunks('HEX;a=b c;"\r\nBODY\r\n0;d\r\n\r\n'),
    "chunk-bare-lf": in_chunks(CHUNKS.replace("\r", "")),
    "chunk-odd-trailer": in_chunks("HEX\r\nBODY\r\n0\r\nno colon\r\n\r\n"),
    "chunk-no-last-line": in_chunks("HEX\r\nBODY\r\n0\r\n"),
}
MALFORMED = {
    "no-head": "BODY",
    "warning-first": with_status_line("PHP Warning: oops\r\nHTTP/1.1 200 OK"),
    "lengths-disagree": with_header("Content-Length: 5"),
    "status-too-long": with_status_line("HTTP/1.1 2000 OK"),
    "head-too-long": with_header("X-Long: " + "a" * 300_000),
    "not-in-chunks": in_chunks("BODY"),
    "chunk-0x": in_chunks("0x" + CHUNKS),
    "chunk-too-short": in_chunks("5\r\nBODY\r\n0\r\n\r\n"),
}


def page(name):
    return html(name, f"All of {name}, to its end.")


def as_bytes(answer, name):
    body = page(name)
    return (
        answer.replace("SIZE", str(len(body))).replace("HEX", f"{len(body):x}").replace("BODY", body).encode()
    )


def raw(data):
    """A route that sends just these bytes, and hangs up."""
    return lambda request: request.wfile.write(data) and None
