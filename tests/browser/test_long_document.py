import json
import re

from playwright.sync_api import expect

from tests.support.factories import NEWS

FILLER = "The council met in the spring, and its report on the region took a week.\n" * 45_000


def test_ten_megabyte_document_is_paginated_on_every_screen(site, admin_page):
    text = f"{FILLER}Wheat, once. {FILLER}Farmers harvest wheat and more wheat. {FILLER}The very end."
    rows = [*NEWS[:60], {"id": "long", "title": "Annual report", "text": text, "labels": [], "split": "train"}]
    (site.directory / "news.jsonl").write_text("\n".join(map(json.dumps, rows)))
    site.run_command("import", "News", "news.jsonl")
    site.run_command("train", "News")
    page = admin_page()
    page.get_by_role("link", name="News").click()
    overview_url, current_highlight = page.url, page.locator("mark.current")
    page.goto(f"{overview_url}topics/1/formula/")
    page.locator("textarea[name=formula]").fill("wheat")
    with page.expect_response("**/save/"):
        page.get_by_role("button", name="Save").first.click()

    def go_to_last_page():
        pagination = page.get_by_role("navigation", name="Parts of this long text")
        assert len(page.content()) < 500_000
        pagination.get_by_label("Part", exact=True).select_option(index=pagination.locator("option").count() - 2)
        expect(pagination.locator("option[selected]")).to_have_text(re.compile("Part 197 of 198"))
        pagination.get_by_role("button", name="Next →").click()
        expect(page.locator(".text.whole")).to_contain_text("The very end.")
        expect(pagination).to_be_in_viewport()

    def step_through_highlights():
        expect(page.locator(".text.whole")).to_contain_text("Farmers harvest wheat")
        go_to_last_page()
        page.get_by_role("button", name="Next term").click()
        expect(current_highlight).to_have_text("Wheat")
        expect(current_highlight).to_be_in_viewport()
        page.get_by_role("button", name="Next term").click()
        expect(page.locator(".text.whole")).to_contain_text("Farmers harvest wheat")
        expect(current_highlight).to_be_in_viewport()

    page.goto(f"{overview_url}review/?topic=Grain")
    expect(page.locator("#reading .text mark").first).to_be_in_viewport()
    step_through_highlights()
    document_url = page.get_by_role("link", name="page and history").get_attribute("href")

    for path in ("documents/?q=wheat+and+title:annual", "topics/1/"):
        page.goto(overview_url + path)
        card = page.locator(".card", has_text="Annual report")
        expect(card).to_contain_text("Farmers harvest wheat")
        card.get_by_role("button", name="Whole text").click()
        step_through_highlights()

    page.goto(f"{overview_url}documents/{document_url.split('/')[-2]}/?topic=1")
    expect(page.locator("#words")).to_be_visible()
    step_through_highlights()
