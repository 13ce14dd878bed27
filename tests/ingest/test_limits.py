"""Small files that would unpack to huge ones."""

import gzip
import io
from zipfile import ZipFile

import openpyxl
import pytest

from tests.helpers.imports import zipped


def workbook_that_repeats(text, rows):
    """The text is stored once, as a shared string, which is how Excel stores it."""
    namespace = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    openpyxl.Workbook().save(blank := io.BytesIO())
    with ZipFile(blank) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    row = '<row><c t="s"><v>{}</v></c></row>'.format
    sheet = f"<worksheet {namespace}><sheetData>{row(0)}{row(1) * rows}</sheetData></worksheet>"
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    declared = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    files["[Content_Types].xml"] = files["[Content_Types].xml"].replace("</Types>", declared)
    files["xl/sharedStrings.xml"] = f"<sst {namespace}><si><t>item_id</t></si><si><t>{text}</t></si></sst>"
    return zipped(files | {"xl/worksheets/sheet1.xml": sheet})


@pytest.mark.parametrize(
    ("length", "rows", "cause"), [(1_000_000, 120, "over 200 times its size"), (17_000_000, 1, "row 2 is longer")]
)
def test_a_workbook_with_a_long_shared_string_is_refused(site, length, rows, cause):
    path = site.file(workbook_that_repeats("a" * length, rows), "items.xlsx")
    assert cause in site("import", "items", path, status=1).err


def test_a_gzip_bomb_is_refused_before_it_is_parsed(site):
    bomb = gzip.compress(b"\xff" * 2**20) * 4_000  # It is no UTF-8, which parsing would find first.
    assert "over 200 times its size" in site("import", "events", site.file(bomb, "events.csv.gz"), status=1).err
