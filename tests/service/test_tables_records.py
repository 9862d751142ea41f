import json

import pytest

from firstsight.errors import BadTableError
from firstsight.tables import read_table

CAT = {"name": "cat", "text": ["small", "soft"], "attributes": {"price": 1.0}, "parent": None}
DOG = {"name": "dog", "metadata": {"shelf": {"row": 2}}, "reject": True}


def stated(text):
    return [described.model_dump(exclude_unset=True) for described in read_table(text.encode(), "upload").classes]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([CAT, DOG]),
        "\ufeff" + json.dumps({"revision": 3, "classes": [CAT, DOG]}, indent=2),
        f"{json.dumps(CAT)}\r\n\r\n{json.dumps(DOG)}\r\n",
    ],
)
def test_class_objects_are_read_as_given_with_their_nulls(text):
    assert stated(text) == [CAT, DOG]


def test_one_class_and_a_list_of_names_are_read():
    assert stated(json.dumps(CAT)) == [CAT]
    assert stated('["cat", "label"]') == [{"name": "cat"}, {"name": "label"}]


def test_flat_records_are_read_as_rows():
    records = [{"Label": "cat", "id": 7, "furry": True, "text": ["a", "b"]}, {"Label": "dog", "furry": None, "legs": 4}]
    assert stated(json.dumps(records)) == [
        {"name": "cat", "text": ["a", "b"], "attributes": {"furry": True}, "metadata": {"id": 7}},
        {"name": "dog", "attributes": {"legs": 4}},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"name": "cat"', "line 2, column 15: not valid JSON"),
        ('{"name": "cat", "name": "dog"}', "'name' twice"),
        ('["cat", 3]', "item 2 is not a class"),
        ('["cat", "Cat"]', "item 2.*also at t.json, item 1"),
        ('[{"name": "cat"}, {"text": "big"}]', "item 2: name"),
        ('[{"name": "cat", "size": NaN}]', "item 1.*'size'.*finite"),
        ('[{"animal": "cat"}]', "no key is `name`"),
        (r'[{"name": "cat", "\ud800": null}]', "a key holds"),
        ("[]", "no classes"),
        pytest.param("[" * 100_000, "cannot be read as JSON", id="nested without end"),
    ],
)
def test_bad_json_is_refused_with_its_place(text, message):
    with pytest.raises(BadTableError, match=message):
        read_table(text.encode(), "t.json")
