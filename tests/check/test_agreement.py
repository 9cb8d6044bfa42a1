"""Answers in the user's terms, held to libraries that people use for them."""

import base64
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from delegate.check import figures
from delegate.check.agreement import Tally
from delegate.check.test import Terms
from delegate.graph import metadata
from tests.sources.model.nets import CODES, Net, task_metadata, with_metadata


def tallied(net, pairs, **terms):
    graph = net.graph()
    graph = graph.updated({0: graph.tensors[0].holding(np.zeros(graph.tensors[0].shape))})
    tally = Tally(graph, graph.outputs, Terms(**terms))
    for number, (wanted, got) in enumerate(pairs):
        tally.add(f"{number}.png", number, wanted, got)
    return tally.agreement()


def detections(random):
    """The reference's, and a backend's that are near them."""
    corners = random.uniform(0, 0.6, (1, 10, 2))
    boxes = np.concatenate([corners, corners + random.uniform(0.1, 0.4, corners.shape)], -1)
    classes, scores = random.integers(0, 3, (1, 10)) * 1.0, random.uniform(0, 1, (1, 10))
    others = np.where(random.random((1, 10)) < 0.1, 2 - classes, classes)
    moved = boxes + random.normal(0, 0.02, boxes.shape)
    return [boxes, classes, scores], [moved, others, scores + random.normal(0, 0.05, (1, 10))]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_objects_are_matched_as_coco_does(order):
    coco = pytest.importorskip("faster_coco_eval")
    random, net = np.random.default_rng(0), Net()
    pairs = [detections(random) for _ in range(30)]
    x = net.input([1, 8, 8, 3])
    net.outputs = [net.node("NEG", [x]) for _ in order]
    found = tallied(net, [[[each[n] for n in order] for each in pair] for pair in pairs])

    def listed(side):
        return [
            {"image_id": image, "category_id": int(kind), "score": score}
            | {"bbox": [*box[:2], *(box[2:] - box[:2])], "area": 1, "iscrowd": 0}
            for image, pair in enumerate(pairs)
            for box, kind, score in zip(*(each[0] for each in pair[side]), strict=True)
            if score >= 0.5
        ]

    truth = [each | {"id": n + 1} for n, each in enumerate(listed(0))]
    images, kinds = ([{"id": n, "name": str(n)} for n in range(count)] for count in (30, 3))
    known = coco.COCO({"images": images, "categories": kinds, "annotations": truth})
    judged = coco.COCOeval_faster(known, known.loadRes(listed(1)), "bbox", extra_calc=True)
    judged.params.iouThrs = np.array([0.5])
    judged.evaluate()
    judged.accumulate()
    overlaps = list(judged.eval["matched"].values())
    assert 0 < len(overlaps) < len(truth)
    assert (found.missed, found.extra) == (
        len(truth) - len(overlaps),
        len(listed(1)) - len(overlaps),
    )
    assert found.mean_overlap == pytest.approx(np.mean(overlaps))


def test_classes_that_are_no_whole_numbers_do_not_pass_for_scores():
    net = Net()
    x = net.input([1, 8, 8, 3])
    net.outputs = [net.node("NEG", [x]) for _ in range(3)]
    boxes, scores = np.array([[[0, 0, 1, 1.0]]]), np.array([[0.9]])
    wanted, got = ([boxes, np.array([[kind]]), scores] for kind in (1.0, 2.5))
    found = tallied(net, [(wanted, got)])
    assert (found.share, found.missed, found.extra) == (0, 1, 1)


def ending_with(*heads):
    """A model of a picture with these last operators and shapes, and an answer of it."""
    net = Net()
    x = net.input([1, 32, 32, 3])
    net.outputs = [net.node(operator, [x], shape) for operator, shape in heads]
    return net, [net.random.random(shape) for _, shape in heads]


LOGITS, FLAG = ("FULLY_CONNECTED", (1, 6)), ("LOGISTIC", (1, 1))


@pytest.mark.parametrize(
    ("heads", "labels", "kind"),
    [
        pytest.param([LOGITS], "", "classes", id="logits"),
        pytest.param([LOGITS, FLAG], "", None, id="landmarks"),
        pytest.param([LOGITS, FLAG], "ab", None, id="labels of something else"),
        pytest.param([LOGITS, FLAG], "abcdef", "classes", id="labelled logits"),
        pytest.param([LOGITS, ("SOFTMAX", (1, 4))], "", "classes", id="embedding and classes"),
        pytest.param([("CONV_2D", (1, 8, 8, 17))], "", None, id="heat maps"),
        pytest.param([("CONV_2D", (1, 8, 8, 4))], "abcd", "pixels", id="small labelled map"),
        pytest.param([("SOFTMAX", (1, 8, 8, 3)), FLAG], "", "pixels", id="small map"),
        pytest.param([("CONV_2D", (1, 32, 32, 3))], "", None, id="picture"),
    ],
)
def test_only_what_scores_classes_has_an_agreement(heads, labels, kind):
    net, answer = ending_with(*heads)
    found = tallied(net, [(answer, answer)], labels=list(labels))
    assert (found and found.kind) == kind


@pytest.mark.parametrize(("head", "named"), [(0, ("1", "0")), (1, ("c", "a"))])
def test_a_sample_agrees_only_if_every_head_does(head, named):
    net, _ = ending_with(("SOFTMAX", (1, 2)), ("SOFTMAX", (1, 3)))
    wanted = [np.array([[0.1, 0.9]]), np.array([[0.1, 0.2, 0.7]])]
    got = [scores[:, ::-1] if n == head else scores for n, scores in enumerate(wanted)]
    found = tallied(net, [(wanted, wanted), (wanted, got)], labels=list("abc"))
    [differing] = found.disagreements
    assert (found.share, (differing.expected, differing.actual)) == (0.5, named)


@pytest.mark.parametrize(
    ("got", "top1", "top5"),
    [
        ([3, 3, 1, 1, 1, 1], True, 5),
        ([4, 2, 1, 1, 1, 1], True, 5),
        ([2, 4, 1, 1, 1, 1], False, 5),
        ([3, 3, 1, 1, 0, 2], True, 4),
    ],
)
def test_the_first_of_tied_classes_is_the_best_in_every_figure(got, top1, top5):
    net, _ = ending_with(("SOFTMAX", (1, 6)))
    wanted, got = [np.array([[3, 3, 1, 1, 1, 1]]) / 10], [np.array([got]) / 10]
    row = figures.of_output(net.graph(), 0, wanted, got)
    assert (tallied(net, [(wanted, got)]).share, row.top1, row.top5) == (top1, top1, top5)


@pytest.mark.parametrize("head", [0, 1])
def test_the_pixels_of_every_map_count(head):
    net, wanted = ending_with(*[("SOFTMAX", (1, 8, 8, 2))] * 2)
    got = [1 - scores if n == head else scores for n, scores in enumerate(wanted)]
    found = tallied(net, [(wanted, got)])
    assert (found.share, found.count) == (0.5, 128)


@pytest.mark.parametrize("with_arg_max", [False, True])
def test_pixels_are_counted_as_scikit_learn_does(with_arg_max):
    metrics = pytest.importorskip("sklearn.metrics")
    random, net = np.random.default_rng(0), Net()
    net.node("ARG_MAX" if with_arg_max else "CONV_2D", [net.input([1, 16, 16, 3])])
    scores = random.normal(size=(4, 1, 16, 16, 5)) * [3, 2, 1, 1, 0.01]
    pairs = np.stack([scores, scores + random.normal(0, 0.3, scores.shape)], 1)
    given = pairs.argmax(-1) if with_arg_max else pairs
    found = tallied(net, [([wanted], [got]) for wanted, got in given], pictures=True)
    flat = [pairs[:, side].argmax(-1).ravel() for side in (0, 1)]
    assert found.share == pytest.approx(metrics.accuracy_score(*flat))
    assert found.mean_overlap == pytest.approx(metrics.jaccard_score(*flat, average="macro"))
    left, right = np.split(np.array(Image.open(io.BytesIO(base64.b64decode(found.picture)))), 2, 1)
    differing = (left[:, :320] != right[:, -320:]).any(-1).mean()
    assert differing == pytest.approx(1 - found.disagreements[0].share)


@pytest.fixture
def colours(tmp_path):
    """A classifier with its labels, and folders of pictures, of which one is mislabelled."""
    net = Net()
    means = net.node(
        "MEAN", [net.input([1, 8, 8, 3]), net.constant([1, 2])], [1, 3], "ReducerOptions"
    )
    net.node("SOFTMAX", [means], None, "SoftmaxOptions", {"beta": 1.0})
    model = with_metadata(net.save(tmp_path / "m.tflite"), metadata.NAME, task_metadata(labels="l"))
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("l", "\ufeffn01 dark red, crimson\r\ngreen\r\nblue\r\n")
    for name, colour in [
        ("Dark_Red/a", "red"),
        ("green/b", "lime"),
        ("green/c", "blue"),
        ("2/d", "blue"),
        ("other/e", "red"),
    ]:
        (path := tmp_path / f"pictures/{name}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), colour).save(path)
    return ["model", model, "--input", "pictures"]


@pytest.mark.litert
def test_a_classifier_is_given_its_accuracy(cli, faulty, colours):
    run = cli(*colours, *faulty(), "--min-agreement", 1, report=True)
    found = run.results[-1]["agreement"]
    assert (run.status, found["share"], found["count"], found["labelled"]) == (0, 1, 5, 4)
    assert found["reference_accuracy"] == found["backend_accuracy"] == 0.75
    run = cli(*colours, *faulty("zeros", operator=CODES["SOFTMAX"]), report=True)
    found = run.results[-1]["agreement"]
    assert (found["share"], found["backend_accuracy"]) == (0.4, 0.25)
    assert {(d["sample"], d["expected"]) for d in found["disagreements"]} == {
        ("pictures/green/b.png", "green"),
        ("pictures/green/c.png", "blue"),
        ("pictures/2/d.png", "blue"),
    }


@pytest.mark.litert
def test_the_gate_holds_where_a_baseline_excuses_the_verdict(cli, faulty, colours):
    arguments = [*colours, *faulty("zeros", operator=CODES["SOFTMAX"])]
    cli(*arguments, "--write-baseline", "known.txt", "--json", "run.json")
    for least, status in [("0.4", 0), ("41%", 1), ("41", 2)]:
        gate = ["--baseline", "known.txt", "--min-agreement", least]
        assert cli(*arguments, *gate).status == cli("report", "run.json", *gate).status == status


@pytest.mark.litert
def test_what_was_not_measured_does_not_pass_the_gate(cli, colours, tmp_path):
    gate = ["--backend", "builtin", "--min-agreement", 0]
    assert "needs real inputs" in cli(*colours[:2], *gate).out
    assert cli(*colours[:2], *gate).status == cli(*colours, *gate, "--id", "m/0.*").status == 1
    net = Net()
    net.node("NEG", [net.input([4])])
    assert cli("model", net.save(tmp_path / "other.tflite"), *gate).status == 1
