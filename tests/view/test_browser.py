import html
import io
import random
import re

import pytest

import engine
import nn
from engine import Value, draw, explain, steps
from engine.graph import number
from tests.learners.corpus import Slip, build
from tests.view.programs import mlp, neuron, recurrent, transformer, two_neurons, view
from tests.view.reading import AWKWARD_LABELS, used_twice

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}
READY = "main[aria-busy=false]"

# Steps through the whole backward pass, into every box. Gives what each step says, and what of it
# could not be seen: an end of its arrow out of view, small text, or words cut off.
WALK = """(smallest) => {
  const $ = (query) => document.querySelector(query);
  const found = { sentences: [], faults: [] };
  $("#to-backward").click();
  for (;;) {
    $("#next").click();
    if ($("#next").ariaDisabled === "true") return found;
    while ($("#into").ariaDisabled === "false") $("#into").click();
    const sentence = $("#sentence").textContent;
    if (!sentence.includes("+=")) continue;
    found.sentences.push(sentence);
    const layer = $("#pinned").children.length ? $("#pinned") : $("#drawing");
    const stage = $("#canvas").getBoundingClientRect();
    const isSeen = (end) => {
      const { left, right, top, bottom } = layer.querySelector(end).getBoundingClientRect();
      const across = left >= stage.left && right <= stage.right;
      return across && top >= stage.top && bottom <= stage.bottom;
    };
    const faults = {
      hidden: ![".box.active", ".receiving", ".arrow.active"].every(isSeen),
      small: 12 * $("#canvas").getScreenCTM().a < smallest - 0.01,
      cut: $("#narration").scrollHeight > $("#narration").clientHeight + 1,
    };
    for (const fault in faults) if (faults[fault]) found.faults.push(`${fault}: ${sentence}`);
  }
}"""


@pytest.fixture
def visit(page, tmp_path):
    """Open a stepper, or some HTML, as a file. The test fails if it logs or requests anything."""
    file, noise = tmp_path / "page.html", []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("request", lambda request: noise.append(request.url))

    def open_page(shown):
        file.write_text(getattr(shown, "html", shown), encoding="utf-8")
        page.goto(file.as_uri())
        if hasattr(shown, "html"):
            page.wait_for_selector(READY)

    yield open_page
    assert [x for x in noise if not str(x).startswith((file.as_uri(), "data:", "blob:"))] == []


def box(page, name):
    return page.locator("#drawing").get_by_role("button", name=re.compile(f"^{re.escape(name)}, "))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def arithmetic(sentence):
    """A step's numbers, without its names, which the page takes from the call that it is in."""
    return sentence.split(" = ")[-2:]


def find(page, name):
    press(page, "/")
    page.keyboard.type(name)
    press(page, "Enter")


def test_buttons_step_and_rewind_while_the_layout_stays(page, visit, expect):
    visit(explain(used_twice()))
    expect(box(page, "c")).not_to_contain_text("value")
    page.click("#next")
    expect(page.locator("#sentence")).to_have_text("c = a*b = 2*(-3) = -6")
    expect(page.locator(".arrow.active")).to_have_count(2)
    place = box(page, "b").get_attribute("transform")
    for _ in range(5):
        page.click("#next")
    expect(page.locator("#why")).to_contain_text("Why +=? a is used more than once")
    expect(page.locator(".arrow.active")).to_have_count(1)
    expect(box(page, "a")).to_contain_text("grad -2")
    page.click("#back")
    expect(box(page, "a")).to_contain_text("grad 1")
    assert box(page, "b").get_attribute("transform") == place


def test_the_page_words_each_step_as_python_does(page, visit):
    x, w = Value(3.0), Value(-0.5)
    y = engine.dot([x, w], [w * w, x]).tanh() / x - engine.maximum(x, w) ** 2
    visit(explain(y))
    assert page.evaluate(WALK, 12) == {"sentences": list(map(str, steps(y))), "faults": []}


@pytest.mark.parametrize(
    ("screen", "smallest"), [({"width": 1280, "height": 720}, 12), (PHONE, 10)]
)
@pytest.mark.parametrize(
    "program",
    [
        mlp,
        recurrent,
        lambda: transformer(engine.dot, "e", 2),
        lambda: transformer(name="", width=2),
    ],
)
def test_every_step_can_be_reached_and_seen(page, visit, program, screen, smallest):
    variables = program()
    page.set_viewport_size(screen)
    visit(view(explain, variables))
    found = page.evaluate(WALK, smallest)
    expected = [arithmetic(str(step)) for step in view(steps, variables)]
    assert list(map(arithmetic, found["sentences"])) == expected
    assert found["faults"][:3] == []


def check_contributions(page, expect, program, weight):
    expected = [step for step in view(steps, program) if step.operand is weight]
    rows = page.locator("#contributions button")
    expect(rows).to_have_count(len(expected))
    for place, step in enumerate(expected):
        rows.nth(place).click()
        assert arithmetic(page.locator("#sentence").text_content()) == arithmetic(str(step))
    expect(page.locator("#total")).to_have_text(f"sum: {number(weight.grad)}")


def test_a_walk_to_a_weight_of_an_mlp(page, visit, expect):
    visit(view(explain, program := mlp()))
    weight = program["model"].layers[1].neurons[2].w[3]
    page.click("#to-backward")
    for name in ("model #2", "layers[1]", "neurons[2]", "w[3]"):
        box(page, name).click()
    expect(page.locator("#breadcrumb")).to_have_text("loss›model #2›layers[1]›neurons[2]")
    expect(page.locator("#inspected")).to_have_text("Gradient of model.layers[1].neurons[2].w[3]")
    check_contributions(page, expect, program, weight)
    expect(page.locator("#breadcrumb")).to_contain_text("model #1")
    press(page, "ArrowUp")
    expect(page.locator("#sentence")).to_contain_text("to in, its own parameters")
    page.locator("#breadcrumb button").first.click()
    expect(page.locator("#sentence")).to_contain_text("model #1 passes its gradient back")


def test_every_step_can_be_reached_and_seen_in_firefox(in_firefox):
    program = mlp()
    found = in_firefox(view(explain, program).html, f"return ({WALK})(12);")
    expected = [arithmetic(str(step)) for step in view(steps, program)]
    assert list(map(arithmetic, found["sentences"])) == expected and not found["faults"]


def test_a_walk_to_the_weight_of_a_recurrent_loop(page, visit, expect):
    visit(view(explain, program := recurrent()))
    expect(page.locator("#stretch")).to_contain_text("stretch 1 of")
    page.click("#later")
    expect(page.locator("#stretch")).to_contain_text("stretch 2 of")
    box(page, "w").click()
    check_contributions(page, expect, program, program["w"])


def test_a_search_for_a_weight_of_the_transformer(page, visit, expect):
    visit(view(explain, program := transformer()))
    find(page, "weights['key0'][5][2]")
    expect(page.locator("#breadcrumb")).to_contain_text("linear")
    check_contributions(page, expect, program, program["weights"]["key0"][5][2])
    expect(page.locator("#code .lit")).to_have_text(["w * x"])


def test_keys_step_over_into_and_out_and_a_reload_comes_back(page, visit, expect):
    visit(explain(two_neurons, 1.0, 0.5, -1.5, 0.1))
    press(page, "ArrowRight", "ArrowDown")
    expect(page.locator("#breadcrumb")).to_have_text("two_neurons›neuron #1")
    page.reload()
    expect(page.locator("#sentence")).to_contain_text("w*x = 0.5*1 = 0.5")
    press(page, "ArrowRight", "ArrowRight", "ArrowRight")  # runs off its end, over the next call
    expect(page.locator("#breadcrumb")).to_have_text("two_neurons")
    expect(page.locator("#sentence")).to_contain_text("neuron #2 gives")
    box(page, "neuron #1").focus()
    press(page, "Enter", "Shift+B")
    expect(page.locator("#sentence")).to_contain_text("z.grad +=")
    press(page, "ArrowUp", "End")
    expect(page.locator("#why")).to_contain_text("Done")
    page.locator("#scrubber").fill("0")
    expect(page.locator("#counter")).to_contain_text("0 /")


def test_the_code_lights_each_expression_and_a_click_selects_its_node(page, visit, expect):
    visit(explain(two_neurons, 1.0, 0.5, -1.5, 0.1, open="neuron #1"))

    def lit():
        return "".join(page.locator("#code .lit").all_text_contents())

    assert lit() == "w * x"
    press(page, "ArrowRight")
    assert lit() == "w * x + b"
    press(page, "b")
    assert lit() == "z.tanh()"
    page.locator("#code .part", has_text="+ b").click()
    expect(box(page, "z")).to_have_class(re.compile("selected"))
    box(page, "w").click()
    expect(page.locator("#inspected")).to_have_text("Gradient of w (w1)")
    press(page, "ArrowUp")
    assert lit() == "neuron(w1, x, b)"


def test_in_a_cell_the_code_stands_beside_a_picture_that_leaves_room(page, visit):
    page.set_viewport_size({"width": 930, "height": 640})
    visit(explain(neuron, 0.5, 1.0, 0.1))
    code, stage = page.locator("#code").bounding_box(), page.locator("#stage").bounding_box()
    assert code["y"] == stage["y"] and code["x"] >= stage["x"] + stage["width"]
    assert page.evaluate(WALK, 10)["faults"] == []


def test_play_runs_to_the_end(page, visit, expect):
    page.clock.install()
    visit(explain(used_twice()))
    press(page, "Shift+P")
    expect(page.locator("#play")).to_have_text("Pause")
    page.clock.run_for(20_000)
    expect(page.locator("#counter")).to_have_text("8 / 8")
    expect(page.locator("#play")).to_have_text("Play")


def guess(page, text):
    page.fill("#guess", text)
    page.press("#guess", "Enter")


def test_the_quiz_keeps_its_answers_and_a_score(page, visit, expect):
    x = Value(3.0)
    visit(explain(x * x / 2, quiz=True))
    expect(box(page, "x*x")).to_contain_text("grad ?")
    page.locator("#next").press("End")
    page.locator("#scrubber").fill("7")
    expect(page.locator("#counter")).to_have_text("4 / 7")
    assert "0.5" not in page.locator("main").text_content().replace("4.5", "")
    guess(page, "1/2/3")
    expect(page.locator("#verdict")).to_contain_text("Type one number")
    page.fill("#guess", "1/2")
    box(page, "x").click()
    page.click("#check")
    expect(page.locator("#verdict")).to_have_text("✓ Right: 1/2.")
    page.click("#next")
    expect(page.locator("#ask")).to_contain_text("counts only the left x")
    guess(page, "7")
    page.click("#next")
    guess(page, "3")
    expect(page.locator("#score")).to_have_text("Score: 2 of 3✗ x.grad was 1.5, not 7")
    page.click("#score button")
    expect(page.locator("#counter")).to_have_text("5 / 7")


def test_the_quiz_works_in_a_sandbox_and_finds_a_question_inside_boxes(page, visit, expect):
    stepper = explain(nn.MLP(2, [2, 1])([1.0, 2.0]), quiz=True)
    visit(f'<iframe sandbox="allow-scripts" height=700 srcdoc="{html.escape(stepper.html)}">')
    frame = page.frame_locator("iframe")
    frame.locator("#guess").fill("123")
    frame.locator("#guess").press("Enter")
    expect(frame.locator("#score")).to_contain_text("Score: 0 of 1")


def test_a_flag_leads_to_the_neuron_whose_relu_is_closed(page, visit, expect):
    model = nn.MLP(2, [20, 1], rng=random.Random(0))
    for unit in model.layers[0].neurons:
        unit.b.data = -9.0
    visit(explain(model([1.0, 1.0])))
    page.get_by_role("button", name="Closed ReLU × 20").click()
    expect(page.locator("#breadcrumb")).to_have_text("model›layers[0]›neurons[19]")
    expect(page.locator("#notes")).to_contain_text("Closed ReLU")
    expect(page.locator(".box.active")).to_contain_text("relu")


def test_the_page_opens_where_a_learners_engine_goes_wrong(page, visit, expect):
    theirs = build("closures", Slip("tanh", "no upstream"))
    p = theirs.Value(0.5) * theirs.Value(-1.5)
    y = p.tanh() * 3.0
    theirs.backward(y)
    visit(explain(y))
    expect(page.locator(".box.wrong")).to_contain_text("grad 1.79wrong: 0.5966")
    expect(page.locator("#notes")).to_contain_text(re.compile("0.5966.*1.79"))


def test_focus_open_and_a_teachers_ending(page, visit, expect):
    visit(view(explain, mlp(), focus="model.layers[0].neurons[1].b"))
    expect(page.locator("#sentence")).to_contain_text("b.grad +=")
    visit(
        view(explain, mlp(), open=["model #3", "layers[2]"], ending="<b>So</b>", table=[["x"], [1]])
    )
    expect(page.locator("#breadcrumb")).to_have_text("loss›model #3")
    page.click("#flags button:has-text('layers[2]')")
    expect(page.locator("#breadcrumb")).to_have_text("loss›model #1›layers[2]")
    press(page, "ArrowUp", "ArrowUp", "End")
    expect(page.locator("#why")).to_have_text("<b>So</b>")
    expect(page.locator("#epilogue td")).to_have_text("1")


def scale(page):
    return page.evaluate("document.getElementById('canvas').getScreenCTM().a")


def test_pan_zoom_and_fit(page, visit):
    visit(explain(used_twice()))
    before, fitted = box(page, "a").bounding_box(), scale(page)
    page.mouse.move(40, 200)
    page.mouse.down()
    page.mouse.move(100, 200, steps=3)
    page.mouse.up()
    assert box(page, "a").bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=1)
    press(page, "+")
    assert scale(page) == pytest.approx(1.3 * fitted)
    press(page, "0")
    assert box(page, "a").bounding_box() == pytest.approx(before)


def test_a_phone_taps_and_pinches(browser, expect, tmp_path):
    explain(two_neurons, 1.0, 0.5, -1.5, 0.1).save(tmp_path / "page.html")
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        box(page, "neuron #1").tap()
        expect(page.locator("#breadcrumb")).to_contain_text("neuron #1")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        before, session = scale(page), context.new_cdp_session(page)
        for kind, gap in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60)):
            points = [{"x": 190 + side * gap, "y": 300, "id": side + 1} for side in (-1, 1)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert scale(page) == pytest.approx(2 * before, rel=0.05)


def test_printing_shows_the_whole_picture(page, visit):
    pypdf = pytest.importorskip("pypdf")
    visit(view(explain, mlp()))
    press(page, "End")
    (sheet,) = pypdf.PdfReader(io.BytesIO(page.pdf())).pages
    assert all(text in sheet.extract_text() for text in ("41 parameters", "mean", "Done"))


LIGHT, DARK = "rgb(255, 255, 255)", "rgb(21, 25, 31)"


def test_the_theme_follows_the_system_and_the_button(page, visit, expect):
    page.emulate_media(color_scheme="dark")
    visit(explain(used_twice()))
    expect(page.locator("body")).to_have_css("background-color", DARK)
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", LIGHT)
    visit(draw(used_twice())._repr_svg_().partition('dtd">')[2])
    expect(page.locator(".graph > polygon")).to_have_css("fill", DARK)


def test_steppers_in_a_dark_notebook_follow_it_and_keep_apart(page, visit, expect):
    cells = explain(used_twice())._repr_html_() + explain(-used_twice())._repr_html_()
    visit(f'<body style="color: #eee">{cells}')
    first, second = page.frame_locator("iframe >> nth=0"), page.frame_locator("iframe >> nth=1")
    expect(first.locator("body")).to_have_css("background-color", DARK)
    first.locator("#next").click()
    expect(first.locator("#counter")).to_have_text("1 / 8")
    expect(second.locator("#counter")).to_have_text("0 / 10")
    expect(page.locator("img").first).to_be_hidden()
    page.evaluate("document.querySelector('iframe').remove()")  # as a sanitiser does
    expect(page.locator("img").first).to_be_visible()


def test_the_table_of_a_neurons_steps_fits_a_cell(page, visit):
    visit(f'<meta charset="utf-8"><body style="width: 930px">{view(steps, mlp(1))._repr_html_()}')
    assert page.locator("table").bounding_box()["width"] <= 930


def test_labels_are_text_in_the_browser(page, visit, expect):
    y = engine.sum([Value(1.0, label) for label in [*AWKWARD_LABELS, "{node}", "*a*"]])
    visit(explain(y, wide=30))
    expect(page.locator(".input .title")).to_have_text([*AWKWARD_LABELS, "{node}", "*a*"])
    assert page.evaluate(WALK, 12)["sentences"] == list(map(str, steps(y)))


# Presses buttons, boxes, code and links at random.
WANDER = """(seed) => {
  const choose = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
  const kinds = ["#controls button", "#next", "#drawing [role]", "section button", "#place button",
                 "#margin button", ".part"];
  for (let presses = 0; presses < 250; presses++) {
    const shown = [...document.querySelectorAll(choose(kinds))].filter((x) => x.checkVisibility());
    choose([...shown, null])?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    const text = document.querySelector("main").innerText;
    if (/undefined|NaN|null|\\[object/.test(text)) return text;
  }
}"""


@pytest.mark.parametrize(
    "stepper",
    [
        lambda: explain(Value(1.0)),
        lambda: explain(Value(1.0).detach() * 2, quiz=True),
        lambda: explain(lambda x, w: (x * w).sqrt() + (w - 9).relu() * 1e308, 0.0, 2.0),
        lambda: explain(lambda x: engine.where(x, x.detach(), x) * 1e308 * x, 5.0),
        lambda: view(explain, mlp(12, (10, 1), activation=engine.relu), depth=2, open="layers[0]"),
        lambda: view(explain, transformer(engine.dot, "e", 4), wide=3, quiz=True),
    ],
)
def test_no_order_of_clicks_breaks_the_page(page, visit, stepper):
    visit(stepper())
    assert page.evaluate(WANDER, 1) is None
