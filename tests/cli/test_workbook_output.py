"""Labels in a copy of a workbook: inside its tables and filters, visible, and as plain numbers."""

import datetime
import re
import zipfile

import openpyxl
import pyarrow.parquet as pq
import pytest
from openpyxl.worksheet.table import Table

MACROS = b"ms-excel.sheet.macroEnabled.main"
PLAIN = b"openxmlformats-officedocument.spreadsheetml.sheet.main"


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [["name", "x", "y"], ["a", 1.5, 2], ["b", 3, 7], ["c", 9, 4]]:
        sheet.append(row)
    return sheet


@pytest.fixture
def labelled(run, sheet):
    def labelled(*flags):
        sheet.parent.save("a.xlsx")
        outcome = run("fit", "a.xlsx", "-k", 1, "-o", "b.xlsx", *flags)
        assert outcome.code == 0, outcome.err
        return openpyxl.load_workbook("b.xlsx").active

    return labelled


def part(path, name):
    with zipfile.ZipFile(path) as archive:
        return archive.read(name)


def save_edited(sheet, path, edit):
    sheet.parent.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, edit(source.read(name)))


def test_a_filter_takes_in_the_labels(sheet, labelled):
    sheet.auto_filter.ref = "A1:C4"
    sheet.auto_filter.add_sort_condition("B2:B4")
    sheet.parent.create_sheet("other").auto_filter.ref = "A1:C4"
    result = labelled()
    assert result.auto_filter.ref == result.auto_filter.sortState.ref == "A1:D4"
    names = re.findall(rb"\$A\$1:\$(\w)\$4", part("b.xlsx", "xl/workbook.xml"))
    assert names == [b"D", b"C"]


def test_a_table_takes_in_the_labels_and_notes_beside_it_stay_outside(sheet, labelled):
    sheet.add_table(Table(displayName="T", ref="A1:C4"))
    sheet["F3"] = "a note"
    result = labelled()
    table = result.tables["T"]
    assert table.ref == table.autoFilter.ref == "A1:D4"
    assert [(c.id, c.name) for c in table.tableColumns][2:] == [(3, "y"), (4, "cluster")]
    assert b'count="4"' in part("b.xlsx", "xl/tables/table1.xml")
    assert [cell.value for cell in result["D"]] == ["cluster", 0, 0, 0]
    assert result["F3"].value == "a note"


def test_a_table_without_room_for_the_labels_is_refused(run, sheet):
    sheet.add_table(Table(displayName="T", ref="A1:B4"))
    sheet.parent.save("a.xlsx")
    run("fit", "a.xlsx", "-k", 1, "-o", "b.xlsx").refused("'T'", "to its right")


def test_labels_are_visible_and_no_dates(sheet, labelled):
    sheet.column_dimensions.group("C", "XFD", hidden=True)
    sheet["D2"].number_format = "yyyy-mm-dd"
    result = labelled()
    assert [cell.value for cell in result["D"]] == ["cluster", 0, 0, 0]
    spans = [(c.min, c.max, c.hidden) for c in result.column_dimensions.values()]
    assert spans == [(3, 3, True), (4, 4, False), (5, 16384, True)]


@pytest.mark.parametrize("number_format", [b"31", b"58"])
def test_east_asian_dates_are_no_measurements(run, sheet, number_format):
    for row, day in zip((2, 3, 4), (5, 9, 28), strict=True):
        sheet[f"A{row}"] = datetime.date(2024, 1, day)
        sheet[f"A{row}"].number_format = "mm-dd-yy"
    save_edited(sheet, "a.xlsx", lambda xml: xml.replace(b'Id="14"', b'Id="%s"' % number_format))
    outcome = run("fit", "a.xlsx", "-k", 1)
    assert "columns: x, y\n" in outcome.err
    assert b"\n2024-01-05" in outcome.out


def test_escapes_in_text_are_decoded_once(run, sheet):
    sheet["A2"], sheet["A3"] = "one_x000D_two", "_x005F_x000D_"
    sheet.parent.save("a.xlsx")
    run("fit", "a.xlsx", "-k", 1, "-o", "b.parquet")
    run("fit", "b.parquet", "-k", 1, "-o", "c.xlsx")
    run("fit", "c.xlsx", "-k", 1, "-o", "d.parquet")
    for path in ("b.parquet", "d.parquet"):
        assert pq.read_table(path)["name"].to_pylist() == ["one\rtwo", "_x000D_", "c"]


def test_characters_that_xml_lacks_are_refused(run):
    run("fit", "-k", 1, "-o", "a.xlsx", stdin="n,x\na\ufffe,1.5\n").refused("cannot hold")


def test_the_content_type_follows_the_ending(run, sheet):
    save_edited(sheet, "a.xlsm", lambda xml: xml.replace(PLAIN, MACROS))
    for path, kind in (("b.xlsx", PLAIN), ("b.xlsm", MACROS)):
        run("fit", "a.xlsm", "-k", 1, "-o", path)
        assert kind in part(path, "[Content_Types].xml")


def test_macros_are_not_dropped(run, sheet):
    def edit(xml):
        xml = xml.replace(b'relationships/theme"', b'relationships/vbaProject"')
        return xml.replace(PLAIN, MACROS)

    save_edited(sheet, "a.xlsm", edit)
    run("fit", "a.xlsm", "-k", 1, "-o", "b.xlsx").refused("macros")


def test_strict_workbooks_are_refused_by_name(run, sheet):
    usual, strict = (
        b"schemas.openxmlformats.org/spreadsheetml/2006",
        b"purl.oclc.org/ooxml/spreadsheetml",
    )
    save_edited(sheet, "a.xlsx", lambda xml: xml.replace(usual, strict))
    run("fit", "a.xlsx", "-k", 1).refused("Strict Open XML")
