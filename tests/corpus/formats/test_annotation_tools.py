"""The exports of annotation tools and the training files of other classifiers."""

import json

import pytest

from corpus.formats.loader import open_records
from corpus.formats.options import ReadOptions
from corpus.formats.record import Record


def make_annotation(cancelled=False, **answers):
    result = [{"from_name": name, "type": "choices", "value": value} for name, value in answers.items()]
    return {"was_cancelled": cancelled, "result": result}


def test_doccano_annotator_files_are_merged(load_labelled_texts, make_zip):
    def format_line(labels):
        return json.dumps({"id": 1, "text": "Rain", "label": labels, "Comments": []})

    content = make_zip({"anna.jsonl": format_line(["Weather"]), "boris.jsonl": format_line(["City"]), "idle.jsonl": ""})
    assert load_labelled_texts("export.zip", content) == [("Rain", ("Weather", "City"))]


def test_label_studio_ignores_cancelled_annotations_and_predictions(load_records):
    ignored_answer = {"choices": ["Sport"]}
    tasks = [
        {
            "id": 1,
            "data": {"story": "Rain all day", "by": "AP"},
            "annotations": [make_annotation(q={"choices": ["Sky"]})],
        },
        {"id": 2, "data": {"story": "Snow"}, "annotations": [make_annotation(q={"taxonomy": [["Sky", "Winter"]]})]},
        {"id": 3, "data": {"story": "Hello"}, "annotations": [make_annotation()]},
        {
            "id": 4,
            "data": {"story": "Goal"},
            "annotations": [make_annotation(True, q=ignored_answer)],
            "predictions": [ignored_answer],
        },
    ]
    assert load_records("a.json", tasks) == [
        Record("Rain all day", key="1", labels=("Sky",), metadata={"by": "AP"}),
        Record("Snow", key="2", labels=("Winter",)),
        Record("Hello", key="3", labels=()),
        Record("Goal", key="4"),
    ]


def test_label_studio_annotations_override_the_original_label(load_records):
    tasks = [{"data": {"text": "Rain", "label": "Sport"}, "annotations": [make_annotation(label={"choices": ["Sky"]})]}]
    assert load_records("a.json", tasks) == [Record("Rain", labels=("Sky",), metadata={"label": "Sport"})]


def test_label_question_is_inferred_by_name_or_selected(load_labelled_texts, get_error_message):
    def make_tasks(question):
        answers = {question: {"choices": ["Sky"]}, "mood": {"choices": ["Sad"]}}
        return [{"data": {"text": "Rain"}, "annotations": [make_annotation(**answers)]}]

    assert load_labelled_texts("a.json", make_tasks("topic")) == [("Rain", ("Sky",))]
    assert "labels are in “desk”, “mood”" in get_error_message("a.json", make_tasks("desk"))
    assert load_labelled_texts("a.json", make_tasks("desk"), label_column="desk") == [("Rain", ("Sky",))]


def test_malformed_task_is_rejected_with_its_location(get_error_message):
    assert "a.json, item 1: this does not have the shape" in get_error_message(
        "a.json", [{"data": {}, "annotations": [1]}]
    )


def test_label_studio_min_merges_the_annotations_of_a_task(load_labelled_texts):
    rows = [
        {"story": "Rain", "id": 1, "desk": "Oil, gas", "annotator": 1, "annotation_id": 1},
        {"story": "Rain", "id": 1, "desk": {"choices": ["Oil", "Sky"]}, "annotator": 2, "annotation_id": 2},
        {"story": "Hello there", "id": 2, "annotator": 1, "annotation_id": 3},
    ]
    assert load_labelled_texts("a.json", rows) == [("Rain", ("Oil, gas", "Oil", "Sky")), ("Hello there", ())]
    assert load_labelled_texts("a.json", rows[:1]) == [("Rain", ("Oil, gas",))]


def test_argilla_reads_responses_and_ignores_suggestions(load_records):
    suggestions = {"desk": {"value": ["Sport"]}}
    rows = [
        {"id": "a", "fields": {"text": "Rain"}, "metadata": {"by": "AP"}, "responses": {"desk": [{"value": "Sky"}]}},
        {"id": "b", "fields": {"text": "Goal"}, "suggestions": suggestions, "responses": {}},
    ]
    assert load_records("a.json", rows) == [
        Record("Rain", "", "a", ("Sky",), metadata={"by": "AP"}),
        Record("Goal", key="b"),
    ]


def test_flattened_argilla_skips_discarded_responses(load_records):
    responses = {"desk.responses": [["Sky"], ["Sport"]], "desk.responses.status": ["submitted", "discarded"]}
    assert load_records("a.json", [{"text": "Rain", "desk.suggestion": "Art"} | responses]) == [
        Record("Rain", labels=("Sky",))
    ]


def test_prodigy_reads_only_accepted_choices(load_labelled_texts):
    options = [{"id": 0, "text": "Sky"}, {"id": "art", "text": "The arts"}]
    rows = [
        {"text": answer, "options": options, "accept": [0, "art"], "answer": answer}
        for answer in ("accept", "reject", "ignore")
    ]
    assert load_labelled_texts("a.jsonl", rows) == [("accept", ("Sky", "art")), ("reject", None), ("ignore", None)]


def test_prodigy_binary_reject_means_no_topic_only_with_a_single_label(load_labelled_texts):
    answers = [("Rain", "Sky", "accept"), ("Goal", "Sky", "reject"), ("Rain", "Art", "reject")]
    rows = [{"text": text, "label": label, "answer": answer} for text, label, answer in answers]
    assert load_labelled_texts("a.jsonl", rows) == [("Goal", None), ("Rain", ("Sky",))]
    assert load_labelled_texts("a.jsonl", rows[:2]) == [("Rain", ("Sky",)), ("Goal", ())]


def test_fasttext_labels_may_occur_anywhere_in_a_line(load_labelled_texts):
    content = "__label__sky __label__city Rain, all day\n\nGoal __label__sport\nHello\n"
    assert load_labelled_texts("a.train", content) == [
        ("Rain, all day", ("sky", "city")),
        ("Goal", ("sport",)),
        ("Hello", None),
    ]


def test_annif_lines_have_no_header_and_no_quoting(load_labelled_texts):
    content = 'Hello\t\n"Dawn" wins\t<http://example.org/a> <http://example.org/b>\n'
    assert load_labelled_texts("a.tsv", content) == [
        ("Hello", None),
        ('"Dawn" wins', ("http://example.org/a", "http://example.org/b")),
    ]


def test_annif_subject_files_label_texts_with_the_same_stem(load_labelled_texts, make_zip):
    files = {"a.txt": "Rain", "a.tsv": "<http://example.org/1>\tsky\n<http://example.org/2>\n", "b.txt": "Goal"}
    assert load_labelled_texts("a.zip", make_zip(files)) == [("Rain", ("sky", "http://example.org/2")), ("Goal", None)]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"id": 1, "text": "Rain", "label": [], "Comments": []}, None),
        ({"id": 1, "data": "Rain", "label": []}, None),
        ({"id": 1, "text": "Rain", "labels": [], "annotation_approver": None}, None),
        ({"id": "1", "title": "", "text": "Rain", "split": "train", "label": []}, ()),  # our earlier export
        ({"id": 1, "text": "Rain", "labels": []}, ()),
    ],
)
def test_unannotated_doccano_example_is_unlabelled(load_labelled_texts, row, expected):
    assert load_labelled_texts("a.jsonl", [row]) == [("Rain", expected)]


def test_a_pending_argilla_record_is_unlabelled(load_labelled_texts):
    rows = [
        {"id": status, "fields": {"text": status}, "status": status, "responses": {"desk": [{"value": "Sky"}]}}
        for status in ("pending", "completed")
    ]
    assert load_labelled_texts("a.json", rows) == [("pending", None), ("completed", ("Sky",))]


@pytest.mark.parametrize("kind", ["taxonomy", "choices"])
@pytest.mark.parametrize("export", ["json", "min", "csv"])
def test_label_studio_leaves_with_equal_names_are_distinct(load_records, kind, export):
    answers = [{kind: [path]} for path in (["Sport", "Other"], ["Finance", "Other"], ["Sport", "Chess"])]
    if export == "json":
        content = [{"data": {"text": "a"}, "annotations": [make_annotation(desk=answer)]} for answer in answers]
    elif export == "min":
        content = [{"text": "a", "desk": [answer], "annotator": 1, "annotation_id": 1} for answer in answers]
    else:
        cells = (json.dumps([answer]).replace('"', '""') for answer in answers)
        content = "annotation_id,annotator,text,desk\n" + "".join(f'1,1,a,"{cell}"\n' for cell in cells)
    assert [record.labels for record in load_records("export", content)] == [
        ("Sport/Other",),
        ("Finance/Other",),
        ("Chess",),
    ]


def test_label_studio_leaves_are_distinct_across_imports(write_file):
    def save_tasks(*roots):
        answers = [make_annotation(desk={"taxonomy": [[root, "Other"]]}) for root in roots]
        return write_file("a.json", [{"data": {"text": "a"}, "annotations": [answer]} for answer in answers])

    with open_records(save_tasks("Sport"), None, ReadOptions()) as (known, records):
        assert [record.labels for record in records] == [("Other",)]
    with open_records(save_tasks("Sport", "Finance"), None, ReadOptions(), known_files=[known]) as (_, records):
        assert [record.labels for record in records] == [("Other",), ("Finance/Other",)]


SPAN = {"start": 0, "end": 4, "labels": ["Sky"]}


@pytest.mark.parametrize(
    "row",
    [
        {"data": {"text": "Rain"}, "annotations": [make_annotation(label=SPAN)]},
        {"text": "Rain", "id": 1, "ner": [SPAN], "annotator": 1, "annotation_id": 1},
        {"text": "Rain", "spans": [SPAN], "answer": "accept"},
    ],
    ids=["Label Studio", "JSON-MIN", "Prodigy"],
)
def test_span_annotations_are_rejected_unless_labels_are_disabled(get_error_message, load_labelled_texts, row):
    assert "spans" in get_error_message("a.json", [row])
    assert load_labelled_texts("a.json", [row], label_column="") == [("Rain", None)]


def test_label_sleuth_rows_are_merged_by_text(load_labelled_texts):
    answers = ["Sky,d1,Rain,True", "Sky,d1,Goal,False", "Sky,d2,Hello,False", "Art,d1,Rain,True", "Art,d2,Hello,False"]
    content = "category_name,document_id,text,label\n" + "\n".join(answers)
    assert load_labelled_texts("a.csv", content) == [("Goal", None), ("Rain", ("Sky", "Art")), ("Hello", ())]
