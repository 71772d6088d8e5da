import json

from playwright.sync_api import expect

ROWS = [
    *({"id": f"port-{index}", "text": f"Tanker {index} left the port.", "labels": ["Money"]} for index in range(300)),
    {"id": "ships", "text": "A vessel sank.", "labels": ["Ships", "Grain"]},
]


def test_search_results_are_relabelled_by_hand_and_after_a_sample_check(site, admin_page):
    path = site.directory / "news.jsonl"
    path.write_text("\n".join(map(json.dumps, ROWS)))
    site.run_command("import", "News", path)
    page = admin_page()
    page.get_by_role("link", name="News").click()
    page.get_by_role("link", name="Documents", exact=True).click()
    page.get_by_label("Query").fill("tanker")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="300 of 301 documents")).to_be_visible()

    page.get_by_label("Topic", exact=True).fill("Ships")
    page.get_by_label("port-0", exact=True).check()
    page.get_by_role("button", name="Apply to the ticked").dblclick()
    expect(page.get_by_text("Saved 1 decision.")).to_be_visible()

    page.get_by_role("button", name="Check a sample of all 300").click()
    counts = page.locator("#sample-counts")
    expect(counts).to_have_text("0 of 0")
    page.wait_for_load_state()  # the shortcuts need the scripts
    for key, expected in [("n", "0 of 1"), ("u", "0 of 0"), *(("y", f"{count} of {count}") for count in range(1, 10))]:
        page.keyboard.press(key)
        expect(counts).to_have_text(expected)
    expect(page.get_by_role("button", name="Apply to the 290 unread documents")).to_be_disabled()
    page.keyboard.press("t")
    page.keyboard.type("grain")  # it contains a shortcut key, which must not fire
    page.keyboard.press("Enter")
    expect(counts).to_have_text("9 of 10")
    page.reload()
    expect(page.locator("#lower-bound")).to_have_text("47%")

    page.get_by_role("button", name="Apply to the 289 unread documents").click()
    expect(page.get_by_role("heading", name="289 documents were labelled automatically")).to_be_visible()
    cursor_path = site.directory / "cursor"
    export_arguments = "export", "News", "--what", "changes", "--cursor-file", cursor_path

    def export_changes():
        return [json.loads(line) for line in site.run_command(*export_arguments).stdout.splitlines()]

    assert sum(row["automatic"] == ["Ships"] for row in export_changes()) == 289
    page.get_by_role("button", name="Undo all").click()
    expect(page.get_by_role("heading", name="The automatic labels are undone")).to_be_visible()
    assert [row["new"] for row in export_changes()] == [["Money"]] * 289
