from playwright.sync_api import expect


def test_a_route_can_be_tried_from_the_reference(app, engine, visit):
    key = app.admin.headers["Authorization"].removeprefix("Bearer ")
    engine.script("Because of the air.")
    page = visit(app.url).page
    page.goto(f"{app.url}v1/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).click()
    page.get_by_text("Answer a conversation").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Because of the air.")
