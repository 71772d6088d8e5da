"""Labels and topic names in scripts other than Latin and Cyrillic."""

from importlib import import_module

import pytest
from django.apps import apps

from corpus.formats.record import make_name_key
from corpus.models import TopicName
from corpus.selectors.collections import find_collection_by_name
from corpus.services.topics import create_topic
from tests.support.factories import get_label_names, get_topic, import_file


def import_label_cells(collection, cells):
    rows = "".join(f"{index}\ttext {index}\t{cell}\n" for index, cell in enumerate(cells))
    import_file(collection, "rows.tsv", f"id\ttext\tlabels\n{rows}".encode())
    return [get_label_names(collection, str(index)) for index in range(len(cells))]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Eğitim", "EĞİTİM"), ("Sağlık", "SAĞLIK"), ("İç", "iç"), ("Fußball", "FUSSBALL"), ("رياضة", "\u200fرياضة")],
)
def test_spellings_of_one_name_are_one_topic(empty, first, second):
    assert import_label_cells(empty, [first, second]) == [[first], [first]]


def test_dotted_and_dotless_i_are_different_letters():
    assert make_name_key("Sınır") != make_name_key("Sinir")


@pytest.mark.parametrize("separator", "，、；،؛")
def test_separators_of_other_scripts_split_cells(empty, separator):
    cells = [f"体育{separator}科技", "体育", f"科技{separator}政治"]
    assert import_label_cells(empty, cells) == [["体育", "科技"], ["体育"], ["科技", "政治"]]


def test_comma_inside_a_recurring_name_does_not_split_it(empty):
    cells = ["农、林、渔业", "农、林、渔业", "体育"]
    assert import_label_cells(empty, cells) == [[cell] for cell in cells]


def test_migration_adds_the_keys_of_stored_names(empty):
    topic = create_topic(empty, "İç")
    TopicName.objects.filter(topic=topic).update(key="İç".casefold())
    empty.save_fields(name="İzmir", key="İzmir".casefold())

    import_module("corpus.migrations.0013_name_keys").update_name_keys(apps, None)

    assert get_topic(empty, "İç") == topic
    assert find_collection_by_name("izmir") == empty
