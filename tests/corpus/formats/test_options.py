"""The JSON keys that `Import.options` and `Import.preview` store."""

from corpus.formats.options import FileDescription, ReadOptions

REQUIRED_DESCRIPTION = {
    "name": "news.csv",
    "format": "CSV",
    "rows": 7,
    "encoding": "utf-8",
    "separator": ",",
    "columns": ["a", "b", "c", "d", "e"],
    "id_column": "a",
    "title_column": "b",
    "text_column": "c",
    "label_column": ["d"],
    "label_separator": "|",
}


def test_read_options_round_trip_through_stored_keys():
    stored = {
        "encoding": "cp1251",
        "separator": ";",
        "label_separator": "|",
        "id_column": "a",
        "title_column": "b",
        "text_column": "c",
        "label_column": ["d"],
        "labels": False,
        "split_column": "e",
        "format": "table",
        "header": True,
        "path_separator": ">",
        "probability_column": "prob_*",
    }
    assert ReadOptions.from_json(stored).to_json() == stored


def test_missing_read_option_keys_take_their_defaults():
    assert ReadOptions.from_json({}) == ReadOptions()


def test_description_round_trips_through_stored_keys():
    stored = REQUIRED_DESCRIPTION | {
        "split_column": "e",
        "header": True,
        "skipped_rows": 2,
        "label_candidates": ["d", "e"],
        "path_names": {"food\\ngrain": "Grain"},
        "path_separator": ">",
        "parent_names": {"Grain": "Food"},
        "probability_column": "prob_*",
        "probability_topics": ["Grain"],
        "probability_candidates": ["prob_*", "p_*"],
    }
    assert FileDescription.from_json(stored).to_json() == stored


def test_missing_description_keys_take_their_defaults():
    assert FileDescription.from_json(REQUIRED_DESCRIPTION) == FileDescription(*REQUIRED_DESCRIPTION.values())
