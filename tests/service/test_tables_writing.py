import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from firstsight.classes import Description, name_key
from firstsight.tables import read_table, write_table

AWKWARD = [*"=+-@'\"/%,;|:[{ \t\r\n", "<script>", "name", "metadata", "attribute:", "007", "NA", '["a"]', "青", "ß"]


def texts(*excluded):
    letters = st.characters(exclude_categories=["Cs", *excluded], exclude_characters="\0")
    return st.lists(st.sampled_from(AWKWARD) | letters, max_size=4).map("".join)


names = texts("Cc").filter(lambda name: name.strip() not in ("", ".", ".."))
prose = texts("Cc").map(str.rstrip).filter(bool)
numbers = st.floats(-1e29, 1e29) | st.sampled_from([1.234, -1.234])
nested = st.recursive(
    st.none() | st.booleans() | st.integers() | numbers | texts("Cc"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts(), inner, max_size=2),
    max_leaves=3,
)
descriptions = st.builds(
    Description,
    name=names,
    text=st.none() | prose | st.lists(texts(), max_size=3),
    parent=st.none() | prose,
    attributes=st.lists(
        st.tuples(names, numbers | st.booleans()), max_size=3, unique_by=lambda pair: name_key(pair[0])
    ).map(lambda pairs: dict(pairs) or None),
    metadata=st.none() | st.dictionaries(texts(), nested, min_size=1, max_size=3),
    reject=st.booleans(),
)


def cells(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(descriptions, min_size=1, max_size=3, unique_by=lambda described: described.key))
def test_written_classes_hold_no_formula_and_read_back_the_same(classes):
    written = write_table(classes)
    assert read_table(written.encode(), "t.csv").classes == classes
    for cell in (cell for row in cells(written) for cell in row):
        assert not cell.startswith(("=", "+", "@", "\t", "\r"))
        assert not cell.startswith("-") or float(cell) <= 0


def test_a_sheet_has_a_column_for_each_attribute_and_text_of_metadata():
    described = Description(
        name="=1+1", text=["a", "b"], attributes={"furry": True, "depth": -2}, metadata={"sku": "007", "price": 3}
    )
    assert cells(write_table([described])) == [
        ["name", "text", "parent", "reject", "attribute:furry", "attribute:depth", "metadata:sku", "metadata"],
        ["'=1+1", '["a", "b"]', "", "no", "yes", "-2", "007", '{"price": 3}'],
    ]


def test_a_name_stays_one_cell_for_a_spreadsheet_that_splits_at_semicolons():
    assert len(cells(write_table([Description(name="a;=1+1")]), ";")[1]) == 1


def test_keys_that_few_classes_have_share_a_column():
    classes = [
        Description(name=f"c{n}", attributes={"size": n, f"a{n}": 1}, metadata={f"m{n}": "x"}) for n in range(200)
    ]
    written = write_table(classes)
    assert cells(written)[0][4:] == ["attribute:size", "attributes", "metadata"]
    assert read_table(written.encode(), "t.csv").classes == classes
