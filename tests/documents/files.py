"""Makes small PDF, Office and OpenDocument files, good and bad."""

import io
import zipfile
import zlib
from typing import NamedTuple
from xml.sax.saxutils import escape

FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}
IMAGE = b"/Subtype/Image/Width %d/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray"
SCANNED_PAGE = [b"q 612 0 0 792 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \x20\xf0\xf0\x20 EI Q"]
OFFICE = "http://schemas.openxmlformats.org"
RELATIONS = f"{OFFICE}/officeDocument/2006/relationships"
OPEN_DOCUMENT = "urn:oasis:names:tc:opendocument:xmlns"


class Text(NamedTuple):
    """A line on a page of 612 by 792 points, with `y` counted from the top."""

    y: float
    text: str
    x: float = 72
    size: float = 10
    font: str = "plain"

    def __bytes__(self):
        text = self.text.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
        return f"BT /{self.font} {self.size} Tf {self.x} {792 - self.y} Td ({text}) Tj ET\n".encode("cp1252")


def lines(*texts, y=150):
    return [Text(y + 12 * number, text) for number, text in enumerate(texts)]


def character_map(texts):
    pairs = [f"<{ord(key):02X}> <{text.encode('utf-16-be').hex()}>" for key, text in texts.items()]
    start = ["begincmap", "1 begincodespacerange", "<00> <FF>", "endcodespacerange"]
    return "\n".join([*start, f"{len(pairs)} beginbfchar", *pairs, "endbfchar", "endcmap"]).encode()


def pdf(pages, info="", catalog="", picture=b"", width=612, to_unicode=None):
    """Each page is a sentence, or a list of Text and drawing operators. `picture` is a row of gray pixels.

    `to_unicode` gives the text that some characters stand for.
    """
    stream = character_map(to_unicode) if to_unicode else picture
    encoding = "/Encoding/WinAnsiEncoding" + "/ToUnicode 4 0 R" * bool(to_unicode)
    fonts = "".join(
        f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}{encoding}>>" for key, name in FONTS.items()
    )
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    inherited = f"/MediaBox[0 0 {width} 792]/Resources<</Font<<{fonts}>>>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]{inherited}>>".encode(),
        f"<<{info}>>".encode("cp1252"),
        b"<<%s/Length %d>>stream\n%s\nendstream"
        % (IMAGE % len(picture) if picture else b"", len(stream), stream),
    ]
    for page in pages:
        content = zlib.compress(b"".join(map(bytes, lines(page) if isinstance(page, str) else page)))
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(content), content))
    body, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    count = len(objects) + 1
    trailer = b"trailer<</Size %d/Root 1 0 R/Info 3 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (count, len(body))
    return bytes(body + b"xref\n0 %d\n%s%s" % (count, table, trailer))


def scan():
    return pdf([SCANNED_PAGE])


def encrypted_pdf(password="secret"):
    import pypdf

    writer, file = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(["Only for members."]))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def archive(entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in entries.items():
            zipped.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return file.getvalue()


def relations(**targets):
    rows = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{rows}</Relationships>'


def office(main, entries, title=""):
    core = f"""<coreProperties xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:t="http://purl.org/dc/terms/">
        <dc:title>{escape(title)}</dc:title><dc:creator>Finance</dc:creator><dc:language>en-GB</dc:language>
        <t:created>2024-01-02T03:04:05Z</t:created><t:modified>1601-01-01T00:00:00Z</t:modified></coreProperties>"""
    types = f'<Types xmlns="{OFFICE}/package/2006/content-types"/>'
    package = {"[Content_Types].xml": types, "_rels/.rels": relations(officeDocument=main)}
    return archive(package | entries | {"docProps/core.xml": core})


def docx(*paragraphs, heading="", rows=(), title="", markup="", entries=None):
    def paragraph(text, style=""):
        return f"<w:p>{style}<w:r><w:t>{escape(text)}</w:t></w:r></w:p>"

    body = paragraph(heading, '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>') if heading else ""
    body += "".join(map(paragraph, paragraphs)) + markup
    if rows:
        cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
        body += f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"
    document = (
        f'<w:document xmlns:w="{OFFICE}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    )
    return office("word/document.xml", {"word/document.xml": document, **(entries or {})}, title)


def xlsx(rows, merged=()):
    """An empty cell is "", and a merged range is like "A1:B2"."""

    def cell(value):
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    spaces = f'xmlns="{OFFICE}/spreadsheetml/2006/main" xmlns:r="{RELATIONS}"'
    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    data = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
    sheets = '<sheets><sheet name="Prices" sheetId="1" r:id="worksheet"/></sheets>'
    entries = {
        "xl/workbook.xml": f"<workbook {spaces}>{sheets}</workbook>",
        "xl/_rels/workbook.xml.rels": relations(worksheet="worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet {spaces}>{data}</worksheet>",
    }
    return office("xl/workbook.xml", entries)


def shape(text, top=None, left=0, is_title=False):
    """A text box of 100 by 100. Without `top`, its place is the layout's."""
    role = '<nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr>' * is_title
    place = f'<spPr><a:xfrm><a:off x="{left}" y="{top}"/><a:ext cx="100" cy="100"/></a:xfrm></spPr>'
    return (
        f"<sp>{role}{place * (top is not None)}<txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></txBody></sp>"
    )


def pptx(text="", shapes="", links=""):
    spaces = f'xmlns="{OFFICE}/presentationml/2006/main" xmlns:r="{RELATIONS}"'
    spaces += f' xmlns:a="{OFFICE}/drawingml/2006/main"'
    slides = '<sldIdLst><sldId id="256" r:id="slide"/></sldIdLst>'
    entries = {
        "ppt/presentation.xml": f"<presentation {spaces}>{slides}</presentation>",
        "ppt/_rels/presentation.xml.rels": relations(slide="slides/slide1.xml"),
        "ppt/slides/slide1.xml": f"<sld {spaces}><cSld><spTree>{shapes or shape(text)}</spTree></cSld></sld>",
        "ppt/slides/_rels/slide1.xml.rels": links or relations(),
    }
    return office("ppt/presentation.xml", entries)


def odt(text, title="", entries=None):
    spaces = " ".join(f'xmlns:{name}="{OPEN_DOCUMENT}:{name}:1.0"' for name in ("office", "text"))
    body = f"<office:body><office:text><text:p>{text}</text:p></office:text></office:body>"
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        "meta.xml": f'<meta xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{title}</dc:title></meta>',
    }
    return archive(parts | (entries or {}))


def encrypted_odt():
    entry = '<m:file-entry m:full-path="content.xml"><m:encryption-data/></m:file-entry>'
    manifest = f'<m:manifest xmlns:m="{OPEN_DOCUMENT}:manifest:1.0">{entry}</m:manifest>'
    return odt("", entries={"content.xml": bytes(range(256)), "META-INF/manifest.xml": manifest})


def ole(*streams):
    """The outline of an OLE file: its header, and a directory that names these streams."""
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(30, b"\0") + b"\x09"
    names = [name.encode("utf-16-le").ljust(128, b"\0") for name in ("Root Entry", *streams)]
    return header.ljust(512, b"\0") + b"".join(names)


def cut_off(body):
    return body[: len(body) * 2 // 3]


def bomb():
    return docx("A small file.", markup="<w:p/>" * 1_100_000)
