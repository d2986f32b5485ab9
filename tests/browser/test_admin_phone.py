"""The panel at a phone's width, and under a finger that taps twice."""

import pytest
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}

# What sticks out of the screen with no way to scroll to it, or is too small for a finger.
FAULTS = """() => {
  const found = [];
  const say = (what, each) => found.push(`${what}: ${each.outerHTML.slice(0, 160)}`);
  const scrolls = (each) => each.id !== "main" && each.parentElement &&
    (getComputedStyle(each).overflowX === "auto" || scrolls(each.parentElement));
  if (document.documentElement.scrollWidth > 390) found.push("The page is too wide.");
  const controls = "a[href], button, input, select, textarea, summary, " +
    ".select2-selection, [x-on\\\\:click]";
  for (const each of document.querySelectorAll(controls)) {
    const box = each.getBoundingClientRect();
    if (box.width <= 1 || !each.checkVisibility({ visibilityProperty: true })) continue;
    if (box.right > 390.5 && !(each.matches("a") && scrolls(each))) say("Off the edge", each);
    const isPart = each.matches("p a, .select2-selection *, #changelist-filter-close");
    if (!isPart && Math.min(box.width, box.height) < 43.5) {
      say(`${Math.round(box.width)} by ${Math.round(box.height)}`, each);
    }
  }
  return found;
}"""


def faults(tab):
    tab.page.wait_for_load_state()
    expect(tab.page.locator("#content")).to_be_visible()
    return tab.page.evaluate(FAULTS)


@pytest.fixture
def phone(app, name, visit, new_person):
    return visit(app.url, new_person(name, admin=True), **PHONE)


def test_lists_and_forms_fit_the_screen_and_a_finger(phone, name):
    phone.open("admin/auth/group/add/").page.fill("#id_name", name + "long" * 30)
    phone.click("Save")
    expect(phone.page.locator("#result_list")).to_contain_text(name)
    assert faults(phone) == []
    for path in ("dashboard/", "mail/", "accounts/provider/add/"):
        assert faults(phone.open(f"admin/{path}")) == [], path
    phone.page.locator(".add-row").last.click()
    assert faults(phone) == []
    phone.open("admin/plans/plan/add/").page.locator("#content .select2-selection").click()
    phone.page.locator("li[role=option]", has_text=f"{name}long").click()
    assert faults(phone) == []


def test_a_double_click_and_a_reload_leave_one_link_that_works(phone, app, name):
    page = phone.open("admin/invite/").page
    page.get_by_label("Name").fill(f"{name}-guest")
    phone.button("Make the link").dblclick()
    link = page.locator("#secret").inner_text()
    page.reload()
    expect(page.locator("#secret")).to_have_text(link)
    answer = app.client().post("api/links/inspect", json={"token": link.partition("#")[2]})
    assert answer.json() == {"username": f"{name}-guest"}


def test_settings_invites_once_and_does_not_make_the_next_person_an_admin_too(phone, app, name):
    phone.open().settings("Admin")
    phone.fill("Invite someone", f"{name}-guest")
    tick = phone.page.get_by_label("Make them an admin")
    tick.check()
    phone.button("Create invitation").dblclick()
    link = phone.text("/welcome#").inner_text()
    expect(tick).not_to_be_checked()
    expect(phone.page.get_by_label("Invite someone")).to_have_value("")
    answer = app.client().post("api/links/inspect", json={"token": link.partition("#")[2]})
    assert answer.json() == {"username": f"{name}-guest"}


def test_a_typed_secret_outlasts_a_mistake(phone):
    page = phone.open("admin/tools/mcpserver/add/").page
    page.fill("#id_token", "t0ps3cret")
    phone.click("Save")
    expect(page.locator(".errornote").first).to_be_visible()
    expect(page.locator("#id_token")).not_to_have_value("")
    assert "t0ps3cret" not in page.content()
