"""The page's view of a user's model."""

from itertools import pairwise

from tests.reports.samples import result, save


def node(number, verdict, error, **extra):
    deviation = {"unit": "steps", "error": error, "spread": 1, "allowed": 3}
    return result(f"m/{number}.", verdict, node=number, deviation=deviation) | extra


def whole(verdict, **extra):
    return result("m/whole", verdict, name="whole model", operator="whole model", **extra)


NODES = [
    node(0, "pass", 0),
    node(1, "wrong", 90),
    node(2, "fallback", 0),
    result("m/3.", "crash", node=3),
    node(4, "pass", 1),
]


def test_the_plot_leaves_out_nodes_that_the_backend_did_not_answer(show, tmp_path):
    page = show(save(tmp_path / "a.json", NODES))
    assert page.each(".first-bad") == ["first bad node: 1, ADD"]
    strip = page.each(".plot rect", "e.getAttribute('class')")
    assert strip == ["good", "bad", "warn", "bad", "good"]
    zero, ninety, one = page.each(".plot .error", "e.cy.baseVal.value")
    allowed = page.each(".plot .allowed", "e.getBBox().y")[0]
    assert zero > one > allowed > ninety > 0
    assert page.each(".plot .spread", "e.cy.baseVal.value") == [one] * 3
    page.press(".plot .error.bad")
    assert (page.ids(), page.each(".opened .pill")) == (["m/1."], ["wrong"])


def test_the_table_of_errors_sorts(show, tmp_path):
    page = show(save(tmp_path / "a.json", NODES))
    assert page.each(".nodes .amount") == ["0 steps", "90 steps", "1 step"]
    for heading, order in [(2, "31402"), (2, "20413"), (1, "01234"), (1, "43210")]:
        page.press(f".nodes thead th:nth-child({heading}) button")
        assert page.each(".nodes a", "e.firstChild.textContent") == list(order)


def test_a_report_with_no_plan_has_its_words_at_the_top(show, tmp_path):
    detail = "the delegate ran only 4 of 5 nodes (delegate: nodes 0-3 > TFLite: node 4)"
    page = show(save(tmp_path / "a.json", [*NODES, whole("fallback", detail=detail)]))
    assert page.each(".model .detail") == [detail]
    assert page.in_view(".model .detail")


def test_each_model_has_a_card(show, tmp_path):
    page = show(save(tmp_path / "a.json", [*NODES, node(0, "pass", 2, id="n/0.", suite="other")]))
    assert page.each(".model h3") == ["suite", "other"]
    for summary in (".shipping tr:last-child a", ".model[open] details summary"):
        page.press(summary)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    assert page.each(".nodes .amount") == ["2 steps"]


def test_the_plot_can_be_read_on_a_phone(show, tmp_path):
    page = show(save(tmp_path / "a.json", [node(n, "pass", n % 3) for n in range(120)]), width=360)
    boxes = page.each(".plot text", "e.getBoundingClientRect().toJSON()")
    assert all(box["height"] >= 12 and box["left"] >= 0 and box["right"] <= 360 for box in boxes)
    across = [box for box in boxes if box["top"] == boxes[-1]["top"]]
    assert len(across) > 4
    assert all(a["right"] < b["left"] for a, b in pairwise(across))


def test_partitions_come_first_in_the_order_of_execution(show, tmp_path):
    steps = [(True, [0, 1, 3]), (False, [2]), (True, [4])]
    plan = [{"delegated": delegated, "nodes": nodes} for delegated, nodes in steps]
    page = show(save(tmp_path / "a.json", [*NODES, whole("fallback", plan=plan)]))
    assert page.each(".partitions li, .partitions + p") == [
        "delegate nodes 0-1, 3",
        "TFLite node 2",
        "delegate node 4",
        "The delegate took 4 of 5 nodes, in 2 partitions.",
    ]
    assert page.in_view(".partitions li")


def test_nodes_of_one_number_in_two_subgraphs_stay_apart(show, tmp_path):
    inner = node(0, "wrong", 7, id="m/1/0.", subgraph=1)
    page = show(save(tmp_path / "a.json", [inner, node(0, "pass", 0), node(1, "pass", 1)]))
    assert page.each(".nodes a", "e.firstChild.textContent") == ["0", "1", "0 of subgraph 1"]
    assert page.each(".first-bad") == ["first bad node: 0 of subgraph 1, ADD"]
    assert len(set(page.each(".plot .error", "e.getAttribute('cx')"))) == 3
