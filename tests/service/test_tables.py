"""Reading CSV and TSV, and how columns and cells are understood in every format."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from firstsight import limits
from firstsight.errors import BadTableError, FirstsightError, TooLargeError
from firstsight.tables import read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
CLEAN = 'name,text,furry,size\nCafé cat,"small, soft",yes,0.25\nGrüner Frosch,green,no,1.5\n'
EXPECTED = [
    {"name": "Café cat", "text": "small, soft", "attributes": {"furry": True, "size": 0.25}},
    {"name": "Grüner Frosch", "text": "green", "attributes": {"furry": False, "size": 1.5}},
]


def read(content, attributes=None):
    return read_table(content.encode() if isinstance(content, str) else content, "t.csv", attributes)


def stated(content, attributes=None):
    return [described.model_dump(exclude_unset=True) for described in read(content, attributes).classes]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("yes,0.25", "WAHR, 25%").replace("no,1.5", "FALSE,150 %"),
        CLEAN.replace("name,text", " Class Name ,DESCRIPTION"),
        CLEAN.replace("\nGrüner", "\nname,text,furry,size\nGrüner"),
        "Product,spring list,,\n\n# made on Monday; by hand\n" + CLEAN,
        "```csv\n" + CLEAN + "```\n",
        ',name,,text,furry,size\n,Café cat,,"small, soft",y,.25\n,Grüner Frosch,,green,N,15e-1',
        'name,text,furry,size\nCafé cat,"small, soft",yes,0.25,\nGrüner Frosch,green,no,1.5,\n',
        "name;text;furry;size\nCafé cat;small, soft;yes;0,25\nGrüner Frosch;green;no;1,500\n",
        "name\ttext\tfurry\tsize\nCafé cat\tsmall, soft\tyes\t0.25\nGrüner Frosch\tgreen\tno\t1.5\n",
        "sep=^\nname^text^furry^size\nCafé cat^small, soft^yes^0.25\nGrüner Frosch^green^no^1.5\n",
        "|name|text|furry|size|\n|---|:--|--|--|\n| Café cat |small, soft|yes|0.25|\n|Grüner Frosch|green|no|1.5|",
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert stated(saved) == EXPECTED


@pytest.mark.parametrize(
    ("name", "code_page"),
    [
        *(
            (name, "cp1252")
            for name in [
                "Café",
                "naïve",
                "Straße",
                "Jalapeño",
                "Rødgrød",
                "Cooper\u2019s",
                "£5 gift box of English breakfast tea",
            ]
        ),
        *[("Яблоко", "cp1251"), ("Αχλάδι", "cp1253"), ("תפוח", "cp1255"), ("تفاح", "cp1256"), ("우유 한 병", "cp949")],
        ("私はりんごが好きです。これは日本の果物です。", "cp932"),
        ("红色的甜水果", "gbk"),
    ],
)
def test_a_short_file_keeps_its_letters(name, code_page):
    for encoding in (code_page, "utf-8"):
        assert stated(f"name\n{name}\n".encode(encoding)) == [{"name": name}]


def test_an_accent_late_in_a_long_file_is_kept():
    content = "name,text\n" + "".join(f"n{number},{'word ' * 200}\n" for number in range(400)) + "Café,\n"
    assert read(content.encode("cp1252")).classes[-1].name == "Café"


@pytest.mark.parametrize("header", ["", "Label\n", "My list\nname\n"])
def test_a_list_of_names_needs_no_header(header):
    names = ["cat", "label", "NA", "007", "'Ohi'a", "salt; pepper"]
    assert stated(header + "\n".join(names)) == [{"name": name} for name in names]


def test_places_are_the_rows_a_spreadsheet_shows():
    assert read('sep=,\nTitle\n\nname,text\ncat,"two\nlines"\n\ndog,\n').places == ["t.csv, row 4", "t.csv, row 6"]


def test_empty_and_not_known_cells_leave_fields_unset():
    content = "name,text,parent,reject,size\ncat,,, ,\ndog,,,,n/a\nelk,tall,Deer,1,0\n"
    elk = {"name": "elk", "text": "tall", "parent": "Deer", "reject": True, "attributes": {"size": 0}}
    assert stated(content) == [{"name": "cat"}, {"name": "dog"}, elk]


@pytest.mark.parametrize("header", ["id", "productId", "SKU", "Unit price (EUR)", "in_stock", "Year", "notes", "#"])
def test_a_bookkeeping_column_of_numbers_is_metadata(header):
    assert stated(f"name,{header}\ncat,12\n") == [{"name": "cat", "metadata": {header: "12"}}]


@pytest.mark.parametrize("header", ["has_wing_color::blue", "number of legs", "year_round", "has_barcode", "rigid"])
def test_other_columns_of_numbers_are_attributes(header):
    assert stated(f"name,{header}\ncat,12\n") == [{"name": "cat", "attributes": {header: 12}}]


@pytest.mark.parametrize("cells", [["007", "12"], ["7310865004703", "96385074"], list("34567"), ["red", "tan", "3"]])
def test_codes_numbering_and_words_are_metadata_and_stay_text(cells):
    table = read("name,x\n" + "".join(f"class {cell},{cell}\n" for cell in cells))
    assert [described.metadata for described in table.classes] == [{"x": cell} for cell in cells]


def test_the_role_of_each_column_is_reported_and_a_prefix_overrides_the_guess():
    table = read(",Name,class,attribute:price,Metadata: size,legs\n0,cat,Mammalia,3,4,4\n")
    assert list(table.columns.items()) == [
        ("Unnamed: 0", "metadata"),
        ("Name", "name"),
        ("class", "metadata"),
        ("attribute:price", "attribute"),
        ("Metadata: size", "metadata"),
        ("legs", "attribute"),
    ]
    assert table.classes[0].attributes == {"price": 3, "legs": 4}


def test_a_bundles_attributes_decide_the_columns():
    assert stated("name,FURRY,price,depth,year\ncat,yes,3,4,2020\n", ["furry", "price", "ears"]) == [
        {"name": "cat", "attributes": {"furry": True, "price": 3}, "metadata": {"depth": "4", "year": "2020"}}
    ]


def test_a_misspelt_attribute_is_refused_unless_the_table_has_the_real_one():
    with pytest.raises(BadTableError, match=r"row 1, column B \('wieght'\).*Did you mean 'weight'"):
        read("name,wieght\ncat,4\n", ["weight"])
    assert read("name,height,weight\ncat,3,4\n", ["weight"]).columns["height"] == "metadata"


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.234", 1.234),
        ("0,123", 0.123),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\xa0234,5", 1234.5),
        ("1,234,567", 1234567),
        ("\u22122", -2),
        ("1.1%", 0.011),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, number):
    assert read(f"name\tsize\ncat\t{cell}\n").classes[0].attributes == {"size": number}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no classes"),
        ("name,text\n", "has no classes"),
        ("Tier;Beine\nKatze;4\n", "row 1: no column is headed `name`.*'Tier'"),
        ("class,label\n1,cat\n", "column A.*column B.*both be the name"),
        ("name,size\ncat,1\n,2\n", "row 3, column A.*no name"),
        ("name\nBlue Jay\nblue  jay\n", "row 3.*also at t.csv, row 2"),
        ("name,size, Size\ncat,1,2\n", "row 1: column C.*repeats column B"),
        ("name,size,attribute:size\ncat,1,2\n", "row 1: column C.*repeats column B"),
        ("name,,size\ncat,1,2\n", "row 2, column B.*no header"),
        ("name,text,parent\ncat,small, soft,\ndog,,\n", "row 2 has 4 cells.*quotes"),
        ("name,legs,size\ncat,4,1\ndog,2\n", "row 3 ends before column C"),
        ('name,text\ncat,"small\ndog,big\n', "row 2.*quote"),
        ('name,size\ncat,"1,234"\n', "row 2, column B.*thousands"),
        ("name;size\ncat;1.234\n", "row 2, column B.*thousands"),
        ("name\tsize\ncat\t0,5\ndog\t1.234\n", "row 3, column B.*thousands"),
        ("name,size\ncat,50%\ndog,40\n", "row 3, column B.*percentages"),
        ("name,size\ncat,1\ndog,big\nelk,2\n", "row 3, column B.*'big'.*metadata:size"),
        ("name,size\ncat,1\ndog,NaN\n", "row 3, column B.*finite"),
        ("name,size\ncat,1e999\n", "row 2, column B.*finite"),
        ("name,size\ncat,1\ndog,2\nTotal,3\n", "row 4 is a row of totals"),
        ("name,reject\ncat,maybe\n", "row 2, column B.*yes or no"),
        ("name\n" + "x" * 301, "row 2: name.*300"),
        ("<html><table><tr><td>name", "is not a table"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"old \.xls"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place(content, message):
    with pytest.raises(BadTableError, match=f"^t.csv.*{message}"):
        read(content)


def test_a_class_may_be_called_total():
    assert read("name,size\ncat,1\ndog,2\nTotal,7\n").classes[-1].name == "Total"


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_photo_is_not_a_table(kind):
    photo = io.BytesIO()
    Image.new("RGB", (8, 8)).save(photo, kind)
    with pytest.raises(BadTableError, match="not a table"):
        read(photo.getvalue())


@pytest.mark.parametrize(
    ("piece", "times"), [(b"x", limits.TABLE_BYTES + 1), (b"x\n", limits.CLASSES_PER_COLLECTION + 99), (b"x,", 20_000)]
)
def test_a_table_past_a_limit_is_refused(piece, times):
    with pytest.raises(TooLargeError):
        read(piece * times)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from([*",;\t|\"\n\r.%-[{'\0 01é", "name", "text", "reject", "attribute:", "metadata"])))
def test_any_text_gives_classes_or_a_clear_error(pieces):
    try:
        table = read("name," + "".join(pieces))
    except FirstsightError as error:
        message = str(error)
        assert message.startswith("t.csv")
    else:
        assert len(table.classes) == len(table.places) > 0


@pytest.mark.skipif(not DATA.exists(), reason="needs the bird and grocery tables in ../shared/data")
@pytest.mark.parametrize("folder", ["birds", "grocery"])
def test_real_tables_agree_with_the_csv_module(folder):
    content = (DATA / folder / "classes.csv").read_bytes()
    for described, row in zip(read(content).classes, csv.DictReader(io.StringIO(content.decode())), strict=True):
        fields = [described.name, described.text or "", described.parent or ""]
        assert fields == [row.pop(field).strip() for field in ("name", "text", "parent")]
        assert (described.attributes or {}) == {name: float(value) for name, value in row.items()}
