"""From texts and topic names to labels, without starting a run by hand."""

import json

from playwright.sync_api import expect

from tests.support.cold_start import UNLABELLED_NEWS

TOPIC_NAMES = ("Wheat", "Vessel", "Bank")


def test_texts_and_topic_names_lead_to_a_queue_that_learns_from_answers(site, admin_page):
    (site.directory / "news.jsonl").write_text("\n".join(map(json.dumps, UNLABELLED_NEWS)))
    (site.directory / "topics.csv").write_text("\n".join(["name", *TOPIC_NAMES]))
    site.run_command("import", "News", "news.jsonl", "--label-mode", "single")
    site.run_command("topics", "News", "topics.csv")
    page = admin_page()
    page.get_by_role("link", name="News").click()
    page.get_by_role("link", name="Label documents").click()
    expect(page.locator("#labelling")).to_contain_text("The suggestions rest on the topics’ names")

    text, card = page.locator("#reading .text").inner_text(), page.locator("#choice").inner_text()
    assert next(name for name in TOPIC_NAMES if name.lower() in text) in card
    page.keyboard.press("a")
    expect(page.locator("#labelling")).to_contain_text("1 document is labelled")
    expect(page.locator("#unlabelled-count")).to_have_text(str(len(UNLABELLED_NEWS) - 1))
    page.keyboard.press("u")
    expect(page.locator("#today")).to_contain_text("0 done today")
    page.reload()
    expect(page.locator("#reading .text")).to_have_text(text)
    assert page.locator("#choice").inner_text() == card
