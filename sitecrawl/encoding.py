"""Choose the encoding of a sitemap or robots.txt. Their labels are often wrong, so the bytes come first."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Without a mark, the zero bytes of a few ASCII characters in a row give these away.
_WIDE = (
    ("utf-32-le", re.compile(rb"(?:....){0,64}?(?:[\t-~]\0\0\0){4}", re.DOTALL)),
    ("utf-32-be", re.compile(rb"(?:....){0,64}?(?:\0\0\0[\t-~]){4}", re.DOTALL)),
    ("utf-16-le", re.compile(rb"(?:..){0,64}?(?:[\t-~]\0){6}", re.DOTALL)),
    ("utf-16-be", re.compile(rb"(?:..){0,64}?(?:\0[\t-~]){6}", re.DOTALL)),
)
_DECLARATION = re.compile(rb"""<\?xml\s[^<>]{0,200}?encoding\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
# Python also has codecs that are not character sets, such as unicode_escape, and a site must not pick one.
_LEGACY = re.compile(r"cp(?:125\d|8\d\d|9\d\d|437)|iso8859|iso2022|koi8|mac-|euc_|gb|big5|shift_jis|tis-")
# What browsers read these labels as.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
}
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
_MIXED = "utf-8 with windows-1252"


class Encoding(NamedTuple):
    name: str
    declared: str = ""
    trusted: bool = True  # False when the file's own label, or UTF-8 for lack of one, does not fit


def choose_encoding(chunks: Callable[[], Iterator[bytes]], content_type: str = "") -> Encoding:
    """Decide from a byte order mark, then by trying UTF-8, then from the labels, then by detection."""
    head = next(chunks(), b"")
    if wide := _wide_encoding(head):
        return Encoding(wide)
    declaration, charset = _DECLARATION.search(head), _CHARSET.search(content_type)
    labels = [declaration[1].decode() if declaration else "", charset[1] if charset else ""]
    declared = labels[0] or labels[1]
    legacy = [codec for label in labels if (codec := _legacy_codec(label))]
    if legacy and legacy[0].startswith("iso2022") and not _misfit(chunks(), legacy[0]):
        return Encoding(legacy[0], declared)  # seven-bit, so it would pass for UTF-8
    sample = _misfit(chunks(), "utf-8")
    if not sample:
        mislabelled = labels[0].lower() not in ("", "utf-8", "utf8")
        return Encoding("utf-8", declared, not mislabelled or all(map(bytes.isascii, chunks())))
    for codec in legacy:
        if not _misfit(chunks(), codec):
            return Encoding(codec, declared)
    return Encoding(legacy[0] if legacy else _detect(sample), declared, trusted=False)


def decode(chunks: Iterable[bytes], encoding: Encoding) -> Iterator[str]:
    """The text, without byte order marks or a character that the end of the file cuts in two."""
    mixed = encoding.name == _MIXED
    decoder = codecs.getincrementaldecoder("utf-8" if mixed else encoding.name)
    convert = decoder("surrogateescape" if mixed else "replace").decode
    for chunk in chunks:
        text = convert(chunk).replace("\ufeff", "")
        yield text.translate(_STRAY_BYTES) if mixed else text
    if mixed:
        yield convert(b"", True).translate(_STRAY_BYTES)


def decode_whole(data: bytes) -> str:
    """The text of a small file in any encoding."""
    return "".join(decode([data], choose_encoding(lambda: iter([data]))))


def _wide_encoding(head: bytes) -> str | None:
    for mark, name in _BOMS:
        if head.startswith(mark):
            return name
    return next((name for name, pattern in _WIDE if pattern.match(head)), None)


def _legacy_codec(label: str) -> str | None:
    try:
        name = codecs.lookup(label.lower().replace("windows-", "cp").replace("cp31j", "cp932")).name
    except LookupError:
        return None
    return _SUPERSETS.get(name, name) if _LEGACY.match(name) and name != "cp875" else None


def _misfit(chunks: Iterable[bytes], codec: str) -> bytes:
    """The first chunk that the codec cannot decode, or nothing."""
    decoder = codecs.getincrementaldecoder(codec)()
    proven = False
    for chunk in chunks:
        try:
            proven |= not decoder.decode(chunk).isascii()
        except UnicodeError:
            return chunk
    # A last, unfinished character was cut off if the codec has read others, and is foreign if not.
    return b"" if proven else decoder.getstate()[0]


def _detect(sample: bytes) -> str:
    # Western text has an accent here and there, which misleads detectors. Other scripts come in runs.
    strays = re.findall("[\udc80-\udcff]+", sample.decode("utf-8", "surrogateescape"))
    if sum(len(run) for run in strays if len(run) > 2) <= sum(map(len, strays)) / 2:
        return _MIXED
    from charset_normalizer import from_bytes

    words = b" ".join(re.findall(rb"[\x80-\xff][\x40-\xff]*", sample)[:500])
    likely = ["cp1251", "cp932", "gb18030", "cp949", "big5", "euc_jp", "cp1253", "cp1255", "cp1256", "koi8_r"]
    best = from_bytes(words, cp_isolation=likely).best()
    return best.encoding if best else _MIXED
