import datetime
import io
import zipfile

import openpyxl
import pytest

from firstsight.errors import BadTableError, TooLargeError
from firstsight.tables import read_table


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def edited(content, old, new):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(saved, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return saved.getvalue()


def test_a_workbook_is_known_by_content_and_keeps_its_types():
    header = ["name", "furry", "size", "sku", "price", "added"]
    rows = [["Stock"], [], header, [1037, True, 1.234, "007", 2.5, datetime.date(2024, 2, 1)], ["dog", None, "0,5"]]
    table = read_table(workbook(only=rows), "t.csv")
    assert [described.model_dump(exclude_unset=True) for described in table.classes] == [
        {
            "name": "1037",
            "attributes": {"furry": True, "size": 1.234},
            "metadata": {"sku": "007", "price": 2.5, "added": "2024-02-01"},
        },
        {"name": "dog", "attributes": {"size": 0.5}},
    ]
    assert table.places == ["t.csv, row 4", "t.csv, row 5"]


def test_the_first_visible_sheet_with_a_name_column_is_read():
    content = workbook(cover=[["Read me"]], hidden=[["name"], ["old"]], birds=[["name"], ["jay"]])
    assert read_table(content, "t.xlsx").places == ["t.xlsx, sheet 'birds', row 2"]


def test_a_wrong_stated_size_loses_no_rows():
    content = edited(workbook(only=[["name"], ["cat"], ["dog"]]), b'ref="A1:A3"', b'ref="A1:A2"')
    assert len(read_table(content, "t.xlsx").classes) == 2


def test_a_formula_gives_its_saved_result_and_is_refused_without_one():
    content = workbook(only=[["name", "size"], ["cat", 1], ["dog", "=B2*2"]])
    with pytest.raises(BadTableError, match="row 3, column B: a formula"):
        read_table(content, "t.xlsx")
    calculated = edited(content, b"</f><v />", b"</f><v>2</v>")
    assert read_table(calculated, "t.xlsx").classes[1].attributes == {"size": 2}


def test_a_damaged_workbook_is_refused():
    content = workbook(only=[["name"], ["cat"]])
    for damaged in (content[:-100], edited(content, b"</row>", b"</wor>")):
        with pytest.raises(BadTableError, match="is damaged"):
            read_table(damaged, "t.xlsx")


def test_a_workbook_that_claims_to_unpack_to_gigabytes_is_refused():
    content = bytearray(workbook(only=[["name"], ["cat"]]))
    size_field = content.index(b"PK\x01\x02") + 24
    content[size_field : size_field + 4] = (2**31).to_bytes(4, "little")
    with pytest.raises(TooLargeError, match="unpacks"):
        read_table(bytes(content), "t.xlsx")
