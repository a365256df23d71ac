import pytest

from sitecrawl.convert.html import extract
from sitecrawl.text import decode

JAPANESE = "潮は一日に二度変わり、港長はその高さを帳簿に書き留めています。①"
RUSSIAN = "Прилив сменяется отливом два раза в сутки, и начальник порта записывает высоту воды."


@pytest.mark.parametrize(
    ("text", "codec", "content_type"),
    [
        (JAPANESE, "cp932", "text/html; charset=Shift_JIS"),
        (f'<meta charset="shift_jis">{JAPANESE}', "cp932", "text/html"),
        (f'<meta http-equiv=Content-Type content="text/html; charset=x-sjis">{JAPANESE}', "cp932", ""),
        (f"<script>{'a;' * 2000}'<meta charset=big5>'</script><meta charset=koi8-r>Да", "koi8-r", ""),
        ('<?xml version="1.0" encoding="koi8-r"?>Да', "koi8-r", ""),
        ("<!-- <meta charset=koi8-r> --><meta charset=utf-16>é", "utf-8", ""),
        ("<meta charset=koi8-r>é", "utf-8", 'text/html;CHARSET="UTF-8"'),
        ("<meta charset=koi8-r>Да", "koi8-r", "text/plain"),
        ("“é”", "cp1252", "text/html; charset=latin1"),
        ("潮汐𠀀", "gb18030", "text/html; charset=gb2312"),
        ("é", "utf-8", "text/html; charset=nonsense"),
        ("é", "utf-8-sig", "text/html; charset=latin1"),
        ("é", "utf-16", "text/html; charset=utf-8"),
        ("<p>é", "utf-16-le", ""),
        (JAPANESE, "cp932", ""),
        (RUSSIAN, "cp1251", "text/plain"),
        ("Un café très chaud à côté de la fenêtre", "cp1252", ""),
        ("", "utf-8", ""),
    ],
)
def test_decode(text, codec, content_type):
    assert decode(text.encode(codec), content_type) == text


def test_a_cut_off_character_does_not_change_the_encoding():
    assert decode(JAPANESE.encode()[:-1]) == JAPANESE[:-1] + "\ufffd"


def test_bytes_and_text_give_the_same_result():
    html = f'<meta charset="shift_jis"><title>潮</title><p>{JAPANESE}'
    assert extract(html.encode("cp932"), "https://example.com/") == extract(html, "https://example.com/")
