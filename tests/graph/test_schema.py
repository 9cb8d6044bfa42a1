"""The schema is LiteRT's, whichever runtime is installed."""

import json
from dataclasses import replace

import numpy as np
import pytest

from delegate.graph import reader
from delegate.graph.graph import Blocks
from tests import schema_table
from tests.sources.model.nets import Net, edited
from tests.support import ROOT


@pytest.mark.litert
def test_the_table_is_what_litert_has():
    committed = json.loads((ROOT / "delegate/graph/schema.json").read_text("utf-8"))
    assert committed == json.loads(schema_table.render()), "run python -m tests.generated"


@pytest.mark.parametrize(
    ("operator", "table", "options", "called"),
    [
        ("STABLEHLO_CASE", "StablehloCaseOptions", {"branch_subgraph_indices": (2, 1)}, [2, 1]),
        ("STABLEHLO_CUSTOM_CALL", "StablehloCustomCallOptions", {"called_computations": (2,)}, [2]),
        ("STABLEHLO_CUSTOM_CALL", "StablehloCustomCallOptions", {}, []),
        ("STABLEHLO_SORT", "StablehloSortOptions", {"comparator_subgraph_index": 1}, [1]),
        ("CALL", "CallOptions", {"subgraph": 2}, [2]),
    ],
)
def test_a_node_names_the_subgraphs_that_it_calls(tmp_path, operator, table, options, called):
    net, other = Net(), Net()
    net.node(operator, [net.input([2])], table=table, options=options)
    other.node("NEG", [other.input([2])])
    [node] = reader.read(net.save(tmp_path / "m.tflite", None, [other, other])).nodes
    assert (node.operator, node.calls, node.unsupported_reason) == (operator, called, "")


@pytest.mark.parametrize("table", ["BlockwiseQuantization", "MultiAxisQuantization"])
def test_quantisation_by_tensors_is_read_as_written(tmp_path, table):
    net = Net()
    blocks = Blocks(net.constant([[1], [2]], "float16"), -1, 4, table, (1, 4))
    weights = net.constant([0, 0], "uint8", blocks=blocks)
    net.tensors[weights] = replace(net.tensors[weights], element="int2", shape=(2, 4))
    net.node("FULLY_CONNECTED", [net.input([1, 4]), weights], [1, 2])
    path = net.save(tmp_path / "m.tflite")
    spec = reader.read(path).tensors[weights]
    assert (str(spec), spec.blocks, spec.unsupported_reason) == ("const qint2[2,4]", blocks, "")

    def read_by_litert(model, schema):
        details = model.subgraphs[0].tensors[weights].quantization.details
        assert type(details).__name__ == f"{table}T"
        assert np.array_equal(list(vars(details).values())[-1], [1, 4])

    edited(path, read_by_litert)
