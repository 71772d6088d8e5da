import json

from playwright.sync_api import expect

from tests.support.browser import get_document_key
from tests.support.metadata import NEWS_WITH_METADATA, list_desk_keys


def test_an_editor_assigns_a_filter_and_the_task_counts_answers(site, snapshots, admin_page):
    (site.directory / "news.jsonl").write_text("\n".join(map(json.dumps, NEWS_WITH_METADATA)))
    snapshots.prepare_site(site, ("import", "News", "news.jsonl"), ("train", "News"))
    page = admin_page()
    for link_name in ("News", "Documents", "London", "Save as a filter"):
        page.get_by_role("link", name=link_name, exact=True).first.click()
    page.get_by_label("Name").fill("London desk")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Assign to people").click()
    page.get_by_role("button", name="+ Topic").click()
    page.keyboard.type("gra")
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox", name="Grain")).to_be_checked()
    page.get_by_role("checkbox", name="ada").check()
    page.get_by_label("Documents for each person").fill("2")
    page.get_by_role("button", name="Assign").click()
    expect(page.locator("#tasks")).to_contain_text("0 / 2")

    page.get_by_role("link", name="Suspects").click()
    expect(page.locator("#reading")).to_be_focused()
    page.keyboard.press("s")
    expect(page.locator("#last")).to_contain_text("Skipped")
    page.locator("#own-tasks").get_by_role("link", name="London desk, Grain").click()
    for key, expected_count in (("k", "1 / 2"), ("k", "✓ 2 / 2"), ("u", "1 / 2")):
        expect(page.locator("#reading")).to_be_focused()
        page.keyboard.press(key)
        expect(page.locator("#task-count")).to_have_text(expected_count)
        assert get_document_key(page) in list_desk_keys("London")
    document_key = get_document_key(page)
    page.get_by_role("link", name="Team").click()
    expect(page.locator("#tasks")).to_contain_text("1 / 2")
    page.go_back()
    expect(page.locator("#task-count")).to_have_text("1 / 2")
    assert get_document_key(page) == document_key

    page.get_by_role("link", name="Leave the task").click()
    page.get_by_label("Filter by words or metadata").fill("pages:7")
    page.keyboard.press("Enter")
    expect(page.locator("#queue-filter")).to_contain_text("1 document")
    assert get_document_key(page) == "grain-7"
