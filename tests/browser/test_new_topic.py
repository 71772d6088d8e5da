"""Introducing a topic over a labelled archive, by keyboard and without a run."""

from django.conf import settings
from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.test_accessibility import iter_violations
from tests.support.factories import get_topic, import_rows
from tests.support.new_topics import COFFEE_ROWS


def test_a_new_topic_is_found_checked_and_completed(collection, editor, signed_in, live_server, new_page):
    import_rows(collection, COFFEE_ROWS)
    page, session = new_page(), signed_in(editor).cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
    page.goto(live_server.url + reverse("documents", args=[collection.pk], query={"q": "coffee"}))
    page.get_by_role("link", name="from this search").click()
    page.get_by_label("Name").fill("Coffee")
    page.get_by_label("Examples").fill("coffee-1")
    assert list(iter_violations(page)) == []
    page.get_by_role("button", name="Add the topic").click()
    expect(page.locator("#candidates .card mark").first).to_have_text("coffee")
    assert list(iter_violations(page)) == []

    page.get_by_role("link", name="Answer yes or no").click()
    counts = {"y": 1, "n": 0}
    for _ in range(8):
        key = "y" if page.locator("#reading").get_attribute("data-document").startswith("coffee") else "n"
        page.keyboard.press(key)
        counts[key] += 1
        expect(page.locator("#accepted-count, #rejected-count")).to_have_text(list(map(str, counts.values())))
    page.keyboard.press("u")
    counts[key] -= 1
    expect(page.locator("#accepted-count, #rejected-count")).to_have_text(list(map(str, counts.values())))
    expect(page.locator("#expected-count")).to_contain_text("≈")
    assert list(iter_violations(page)) == []

    page.get_by_role("button", name="Check and label").click()
    for count in range(1, 11):
        page.get_by_role("button", name="Right").click()
        expect(page.locator("#sample-counts")).to_have_text(f"{count} of {count}")
    page.get_by_role("button", name="Apply to the").click()
    page.get_by_role("link", name="Go back").click()

    page.get_by_role("button", name="Mark as complete").click()
    expect(page.get_by_text("Coffee is complete.")).to_be_visible()
    topic = get_topic(collection, "Coffee")
    assert topic.is_complete
    assert set(topic.labels.values_list("document__key", flat=True)) == {row["id"] for row in COFFEE_ROWS}
    page.goto("about:blank")
