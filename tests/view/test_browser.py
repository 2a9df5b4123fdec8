import re

import pytest

import nn
from bigram import NeuralModel
from engine import Value, explain
from tests.view.reading import AWKWARD_LABELS, used_twice

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(page, tmp_path):
    """Open some HTML as a file. The test fails if the page logs or requests anything."""
    file, noise = tmp_path / "page.html", []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("request", lambda request: noise.append(request.url))

    def open_page(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())

    yield open_page
    assert [x for x in noise if x != file.as_uri() and not str(x).startswith("data:")] == []


def node(page, name):
    return page.get_by_role("button", name=re.compile(f"^{name}, "))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_buttons_step_and_rewind_while_the_layout_stays(page, visit, expect):
    visit(explain(used_twice()).html)
    expect(node(page, "c")).to_have_accessible_name("c, not computed yet")
    page.click("#next")
    expect(page.locator("#sentence")).to_have_text("c = a*b = 2*(-3) = -6")
    expect(page.locator(".edge.active")).to_have_count(2)
    place = node(page, "b").locator("text").first.bounding_box()
    for _ in range(5):
        page.click("#next")
    expect(page.locator("#why")).to_contain_text("Why +=?")
    expect(page.locator(".edge.active")).to_have_count(1)
    expect(node(page, "a")).to_contain_text("grad -2")
    page.click("#back")
    expect(node(page, "a")).to_contain_text("grad 1")
    assert node(page, "b").locator("text").first.bounding_box() == place


def test_keys_and_the_scrubber(page, visit, expect):
    visit(explain(used_twice()).html)
    keys = {"ArrowRight": 1, "End": 8, "ArrowLeft": 7, "b": 3, "Home": 0}
    for key, position in keys.items():
        press(page, key)
        expect(page.locator("#counter")).to_have_text(f"{position} / 8")
    page.get_by_role("slider").fill("7")
    expect(node(page, "b")).to_contain_text("grad 2")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator("#counter")).to_have_text("6 / 8")


def test_play_runs_to_the_end(page, visit, expect):
    page.clock.install()
    visit(explain(used_twice()).html)
    page.click("#play")
    page.clock.run_for(60_000)
    expect(page.locator("#counter")).to_have_text("8 / 8")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_node_lists_what_adds_up_to_its_gradient(page, visit, expect):
    visit(explain(used_twice()).html)
    press(page, "End")
    node(page, "a").click()
    expect(page.locator("#gifts li")).to_have_text(["from L: 1 × 1 = 1", "from c: -3 × 1 = -3"])
    expect(page.locator("#total")).to_have_text("sum: -2")
    page.get_by_role("button", name="from L").click()
    expect(page.locator("#total")).to_have_text("so far: 1")
    node(page, "b").press("Enter")
    expect(page.locator("#inspected")).to_have_text("Gradient of b")


def test_the_quiz_hides_a_gradient_until_a_guess_is_typed(page, visit, expect):
    visit(explain(used_twice()).html)
    page.get_by_role("slider").fill("6")
    page.click("#quiz")
    expect(page.locator("#ask")).to_have_text("What is a.grad after this step?")
    expect(node(page, "a")).to_contain_text("grad ?")
    assert "-2" not in page.locator("main").inner_text() + page.locator("main").aria_snapshot()
    press(page, "Enter", "ArrowRight")
    expect(page.locator("#counter")).to_have_text("6 / 8")
    page.keyboard.type("-4/2\n")
    expect(page.locator("#verdict")).to_contain_text("Right")
    expect(node(page, "a")).to_contain_text("grad -2")
    press(page, "ArrowRight")
    page.keyboard.type("7\n")
    expect(page.locator("#verdict")).to_contain_text("Not 7")


def test_a_flag_leads_to_its_note(page, visit, expect):
    visit(explain(Value(0.0).sqrt() ** 2).html)
    page.get_by_role("button", name="Not finite").click()
    expect(page.locator("#notes")).to_contain_text("stops being finite here")


def test_pan_zoom_and_fit(page, visit, expect):
    visit(explain(used_twice()).html)
    page.click("#fit")
    fitted = node(page, "a").bounding_box()
    page.click("#zoom-in")
    zoomed = node(page, "a").bounding_box()
    assert zoomed["width"] == pytest.approx(1.3 * fitted["width"], rel=0.01)
    page.mouse.move(20, 100)
    page.mouse.down()
    page.mouse.move(120, 100, steps=4)
    page.mouse.up()
    assert node(page, "a").bounding_box()["x"] == pytest.approx(zoomed["x"] + 100, abs=1)
    page.click("#fit")
    assert node(page, "a").bounding_box() == pytest.approx(fitted)


def test_the_theme_follows_the_system_and_the_button(page, visit, expect):
    page.emulate_media(color_scheme="dark")
    visit(explain(used_twice()).html)
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 31)")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_theme_follows_a_dark_notebook(page, visit, expect):
    visit(f'<meta charset="utf-8"><body style="color: #eee">{explain(used_twice())._repr_html_()}')
    body = page.locator("iframe").content_frame.locator("body")
    expect(body).to_have_css("background-color", "rgb(21, 25, 31)")


def test_two_steppers_on_one_page_keep_apart(page, visit, expect):
    visit('<meta charset="utf-8">' + explain(used_twice())._repr_html_() * 2)
    first, second = (page.locator("iframe").nth(index).content_frame for index in range(2))
    second.locator("#next").click()
    press(page, "ArrowRight")
    expect(second.locator("#counter")).to_have_text("2 / 8")
    expect(first.locator("#counter")).to_have_text("0 / 8")


def test_labels_are_text_in_the_browser(page, visit, expect):
    y = sum(Value(1.0, label) for label in AWKWARD_LABELS)
    visit(explain(y).html)
    shown = page.locator(".input > text[font-weight]").all_text_contents()
    assert sorted(text.replace("\xa0", " ") for text in shown) == sorted(AWKWARD_LABELS)


@pytest.mark.parametrize("name", ["mlp", "bigram"])
def test_every_frame_of_a_model_fits_its_panel(page, visit, name):
    mlp, model = nn.MLP(2, [16, 16, 1]), NeuralModel(["alex", "bcdfghijk"], seed=0)
    visit(explain(mlp([1.0, 2.0]) if name == "mlp" else model.literal_loss(["alex"])).html)
    for _ in range(int(page.get_by_role("slider").get_attribute("max"))):
        press(page, "ArrowRight")
        assert page.locator("#narration").evaluate("x => x.scrollHeight <= x.clientHeight")
