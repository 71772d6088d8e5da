"""The formula editor, with a real server and worker."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def page(trained_site, admin_page):
    """The editor of Grain, whose learned formula is about wheat."""
    page = admin_page()
    for link in ("News", "Grain", "Edit the formula"):
        page.get_by_role("link", name=link, exact=True).first.click()
    wait_for_preview(page)
    return page


def wait_for_preview(page):
    expect(page.locator("[data-live][aria-busy=false]")).to_have_count(3)


def enter_formula(page, formula):
    page.locator("#formula").fill(formula)
    wait_for_preview(page)


def click_save(page):
    page.get_by_role("button", name="Save", exact=True).click()


def test_a_formula_is_previewed_edited_saved_and_kept_through_retraining(page):
    textarea, preview = page.locator("#formula"), page.locator("#preview")
    enter_formula(page, "vessel or wheet")
    page.locator("#problems").get_by_role("button", name="wheat").click()
    expect(preview).to_contain_text("It finds 16 of the 17 documents with the label")
    expect(page.locator("#wrong h2")).to_contain_text("Found wrongly 17")
    expect(page.locator("#gained h2")).to_contain_text("Gained 1")

    page.get_by_role("button", name="Remove vessel").click()
    expect(textarea).to_have_value("wheat")
    page.get_by_role("button", name="Undo").click()
    expect(textarea).to_have_value("vessel\nor wheat")
    page.locator("#lengths").get_by_role("link", name="1 term,").click()
    expect(textarea).to_have_value("wheat")

    enter_formula(page, "(week or plan) and (wheat or bank or port) or loan")
    page.get_by_role("button", name="Remove bank").click()
    expect(textarea).to_have_value("(wheat or port) and (week or plan)\nor loan")

    enter_formula(page, "barley")
    page.locator("#suggestions button").first.click()
    expect(preview.locator("[data-conjunct]")).to_have_count(2)
    edited_formula = textarea.input_value()
    textarea.press("Control+Enter")
    expect(page.locator("#outcome")).to_contain_text("Saved. F1 on the test part is")
    expect(page.locator("#gained")).to_be_hidden()

    page.get_by_label("Words to ban").fill("wheat")
    page.get_by_role("button", name="Ban", exact=True).click()
    expect(page.get_by_role("button", name="Allow wheat")).to_be_visible()
    editor_url = page.url
    page.get_by_role("button", name="Retrain").click()
    page.wait_for_url(lambda url: url != editor_url)
    expect(page.locator("progress")).to_have_count(0)
    page.goto(editor_url)
    expect(textarea).to_have_value(edited_formula)
    expect(page.locator("#offered")).to_contain_text("Learned by run 2")

    page.get_by_role("button", name="Follow the learned one instead").click()
    expect(page.locator("#standing")).to_contain_text("the next run replaces it")
    assert "wheat" not in textarea.input_value()


def test_keyboard_focus_is_restored_after_a_panel_swap(page):
    textarea = page.locator("#formula")
    enter_formula(page, "wheat or vessel or bank")
    page.get_by_role("button", name="Remove vessel").press("Enter")
    expect(textarea).to_have_value("wheat\nor bank")
    expect(page.get_by_role("button", name="Remove bank")).to_be_focused()
    page.get_by_role("button", name="Undo").press("Enter")
    expect(textarea).to_be_focused()

    enter_formula(page, "wheet")
    page.locator("#problems").get_by_role("button", name="wheat").press("Enter")
    expect(textarea).to_be_focused()

    enter_formula(page, "")
    page.get_by_role("button", name="Ban wheat").press("Enter")
    expect(page.get_by_role("button", name="Ban wheat")).to_have_count(0)
    expect(page.locator("#suggestions button:focus")).to_have_count(1)
    page.get_by_role("button", name="Allow wheat").press("Enter")
    expect(page.get_by_label("Words to ban")).to_be_focused()
    expect(page.get_by_role("button", name="Ban wheat")).to_be_visible()


def test_metrics_and_save_button_stay_visible_when_scrolling(page):
    enter_formula(page, " or ".join(["vessel", *(f"wheat*{count}" for count in range(2, 40))]))
    page.locator("#wrong .card").last.scroll_into_view_if_needed()
    expect(page.locator("#formula")).not_to_be_in_viewport()
    expect(page.locator("#figures")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_in_viewport()
    click_save(page)
    expect(page.locator("#outcome .saved")).to_be_in_viewport()


def test_delayed_response_is_marked_stale_and_discards_no_input(page):
    delayed_routes = []
    page.route("**/preview/", lambda route: route.continue_() if delayed_routes else delayed_routes.append(route))
    textarea = page.locator("#formula")
    with page.expect_request("**/preview/"):
        textarea.fill("vessel")
    textarea.press_sequentially(" or bank")
    expect(page.locator("#preview")).to_have_attribute("aria-busy", "true")
    page.locator("[data-remove]").first.press("Enter")

    delayed_routes[0].continue_()
    wait_for_preview(page)
    expect(textarea).to_have_value("vessel or bank")
    expect(page.locator("[data-conjunct] .formula")).to_have_text(["vessel", "bank"])


def test_the_second_of_two_saves_is_a_conflict_that_keeps_the_text(page):
    other_page = page.context.new_page()
    other_page.goto(page.url)
    enter_formula(other_page, "barley")
    click_save(other_page)
    expect(other_page.locator("#outcome")).to_contain_text("Saved.")

    enter_formula(page, "harvest")
    click_save(page)
    expect(page.locator("#outcome del")).to_have_text("barley")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    page.get_by_role("button", name="Replace theirs").click()
    expect(page.locator("#outcome")).to_contain_text("Saved.")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".entry ins").first).to_have_text("harvest")


def test_a_query_is_copied_and_never_outlives_its_formula(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    enter_formula(page, "wheat*9")
    page.get_by_text("Copy for a search engine").click()
    page.get_by_role("button", name="PostgreSQL").click()
    expect(page.locator("#query")).to_contain_text(
        "The query cannot express these, so they are replaced: wheat*9 → wheat."
    )
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.locator("#query")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "('wheat' | 'wheats' | 'wheated' | 'wheating')"

    enter_formula(page, "vessel")
    expect(page.locator("#query")).to_be_empty()
