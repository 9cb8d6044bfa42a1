"""Small models of several nodes, for the tests of `model`."""

import contextlib
import os
import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
from flatbuffers import flexbuffers

from delegate.graph import packing, writer
from delegate.graph.graph import Graph, Node, Scales, TensorSpec
from delegate.graph.schema import enum

# Keeps the temporary files of the samples that tests read.
SAMPLES = contextlib.ExitStack()
CODES = enum("BuiltinOperator")
CONVOLUTION = {"padding": "SAME", "stride_w": 1, "stride_h": 1}


def scales(scale, zero_point=0, axis=0):
    scale = np.atleast_1d(np.array(scale, np.float32))
    return Scales(scale, np.full(scale.shape, zero_point, np.int64), axis)


class Net:
    def __init__(self):
        self.tensors, self.nodes, self.inputs, self.outputs = {}, [], [], []
        self.random = np.random.default_rng(7)

    def tensor(self, shape, element="float32", **more):
        self.tensors[len(self.tensors)] = TensorSpec(element, tuple(shape), **more)
        return len(self.tensors) - 1

    def input(self, shape, element="float32", **more):
        self.inputs.append(self.tensor(shape, element, **more))
        return self.inputs[-1]

    def constant(self, values, element="int32", **more):
        data = np.array(values, element)
        return self.tensor(data.shape, element, values=(data,), constant=True, **more)

    def weights(self, *shape):
        return self.constant(self.random.uniform(-1, 1, shape), "float32")

    def node(self, operator, inputs, shape=None, table=None, options=None, like=None, **more):
        """The output is like the first input, but for what is given."""
        first = self.tensors[inputs[0]]
        like = {"element": first.element, "scales": first.scales} | (like or {})
        output = self.tensor(first.shape if shape is None else shape, **like)
        number = len(self.nodes)
        self.nodes.append(
            Node(number, operator, tuple(inputs), (output,), table, options or {}, **more)
        )
        return output

    def binary(self, operator, left, right):
        return self.node(operator, [left, right], table=f"{operator.title()}Options")

    def convolution(self, x, channels):
        *outer, depth = self.tensors[x].shape
        operands = [x, self.weights(channels, 3, 3, depth), self.weights(channels)]
        return self.node("CONV_2D", operands, [*outer, channels], "Conv2DOptions", CONVOLUTION)

    def dense(self, x, units):
        rows, depth = self.tensors[x].shape
        operands = [x, self.weights(units, depth), self.weights(units)]
        return self.node("FULLY_CONNECTED", operands, [rows, units], "FullyConnectedOptions")

    def reshape(self, x, shape):
        return self.node("RESHAPE", [x, self.constant(shape)], shape, "ReshapeOptions")

    def composite(self, inputs, shape):
        """It stands for subgraph 1."""
        attributes = np.frombuffer(flexbuffers.Dumps({}), np.uint8)
        options = {
            "name": b"ours",
            "decomposition_subgraph_index": 1,
            "composite_attributes": attributes,
        }
        return self.node("STABLEHLO_COMPOSITE", inputs, shape, "StableHLOCompositeOptions", options)

    def bare(self, operator, inputs, outputs, table=None, options=None):
        """A node whose outputs are given, if it has any."""
        number = len(self.nodes)
        self.nodes.append(Node(number, operator, (*inputs,), (*outputs,), table, options or {}))

    def graph(self, outputs=None, subgraphs=()):
        outputs = outputs or self.outputs or self.nodes[-1].outputs
        others = [each.graph() for each in subgraphs]
        return Graph(self.tensors, self.nodes, self.inputs, outputs, subgraphs=others)

    def save(self, path, outputs=None, subgraphs=()):
        path.write_bytes(writer.write(self.graph(outputs, subgraphs)))
        return path


GATHER_NODE = 8


def keypoints():
    """A dozen good nodes, and a GATHER_ND of a shape that CpuAcc of Arm NN 23.08 gets wrong."""
    net = Net()
    x = net.convolution(net.input([1, 8, 8, 3]), 4)
    x = net.node("RELU", [x])
    x = net.binary("ADD", x, net.convolution(x, 4))
    pool = {"padding": "VALID", "stride_w": 2, "stride_h": 2, "filter_width": 2, "filter_height": 2}
    x = net.node("MAX_POOL_2D", [x], [1, 4, 4, 4], "Pool2DOptions", pool)
    x = net.reshape(net.dense(net.reshape(x, [1, 64]), 3), [3])
    operands = [net.input([9]), net.constant([[0], [4], [8]])]
    diagonal = net.node("GATHER_ND", operands, [3], "GatherNdOptions")
    x = net.reshape(net.binary("MUL", diagonal, x), [1, 3])
    net.binary("SUB", net.dense(x, 5), net.weights(1, 5))
    return net


def loop(path, body_of=lambda net, x: net.node("NEG", [net.node("TANH", [x])]), shape=(4,)):
    """Three times round."""
    net, condition, body = Net(), Net(), Net()
    operands = [net.constant([0]), net.input(shape)]
    results = [net.tensor([1], "int32"), net.tensor(shape)]
    options = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    net.bare("WHILE", operands, results, "WhileOptions", options)
    count, _ = condition.input([1], "int32"), condition.input(shape)
    condition.node("LESS", [count, condition.constant([3])], like={"element": "bool"})
    count, x = body.input([1], "int32"), body.input(shape)
    body.outputs = [body.binary("ADD", count, body.constant([1])), body_of(body, x)]
    return net.save(path, results[1:], [condition, body])


def signatures(path, **nets):
    """A model with a signature for each net, in which a tensor goes by its name if it has one."""
    first, *others = nets.values()

    def add(model, schema):
        model.signatureDefs = []
        for number, (key, subgraph) in enumerate(zip(nets, model.subgraphs, strict=True)):
            inputs, outputs = (
                [schema.TensorMapT(nets[key].tensors[n].name or f"t{n}", int(n)) for n in side]
                for side in (subgraph.inputs, subgraph.outputs)
            )
            model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, key, number))

    return edited(first.save(path, subgraphs=others), add)


def quantised_dense(*, bias_scale=0.01, weights_zero_point=0, sparse=False):
    net = Net()
    x = net.input([1, 64], "int8", scales=scales(0.1))
    values = net.random.integers(-20, 21, (8, 64)) * (np.arange(64) // 16 % 2 == np.c_[:8] % 2)
    weights = net.constant(values, "int8", scales=scales(0.1, weights_zero_point))
    if sparse:
        net.tensors[weights] = packing.as_sparse(net.tensors[weights])
    bias = net.constant(net.random.integers(-99, 99, 8), scales=scales(bias_scale))
    like, table = {"scales": scales(1)}, "FullyConnectedOptions"
    net.node("FULLY_CONNECTED", [x, weights, bias], [1, 8], table, None, like, version=8)
    return net


def computed_shape():
    """Its first input must be small, as it decides a shape."""
    net = Net()
    multiples = net.node("ABS", [net.input([1], "int32")])
    net.node("TANH", [net.node("TILE", [net.input([4]), multiples], table="TileOptions")])
    return net


def absurd_product():
    """As in a converted SSD: a MUL whose output was calibrated on nothing but zeros."""
    net = Net()
    x = net.input([1, 5120], "int8", scales=scales(0.05))
    x = net.binary("ADD", x, net.constant([3], "int8", scales=scales(0.05)))
    operands = [x, net.constant([77], "int8", scales=scales(1e-25))]
    x = net.node("MUL", operands, table="MulOptions", like={"scales": scales(1.2e-35)}, version=2)
    net.reshape(x, [5120])
    return net


def edited(path, edit):
    """Changes a model with LiteRT's own bindings, which know a newer schema than ours."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    edit(model, schema)
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def reproduce(folder, *arguments):
    """Runs a saved reproducer as a vendor would."""
    return subprocess.run(
        [sys.executable, os.fspath(folder / "reproduce.py"), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
    )


def with_metadata(path, name, content):
    def add(model, schema):
        model.buffers.append(schema.BufferT(np.frombuffer(content, np.uint8)))
        model.metadata = [schema.MetadataT(name, len(model.buffers) - 1)]

    return edited(path, add)


def task_metadata(*, mean=(), deviation=(), rate=0, labels=""):
    """TFLITE_METADATA for one input and one output."""
    builder = flatbuffers.Builder(0)

    def table(**fields):
        builder.StartObject(8)
        for name, value in fields.items():
            put = {
                "b": builder.PrependUint8Slot,
                "i": builder.PrependUint32Slot,
                "o": builder.PrependUOffsetTRelativeSlot,
            }
            put[name[0]](int(name[1:]), value, 0)
        return builder.EndObject()

    def listed(*tables):
        builder.StartVector(4, len(tables), 4)
        for each in reversed(tables):
            builder.PrependUOffsetTRelative(each)
        return builder.EndVector()

    numbers = [builder.CreateNumpyVector(np.float32(each)) for each in (mean, deviation)]
    units = listed(*[table(b0=1, o1=table(o0=numbers[0], o1=numbers[1]))] * bool(mean))
    inputs = listed(table(o3=table(b0=4, o1=table(i0=rate)), o4=units))
    outputs = listed(
        table(o6=listed(*[table(o0=builder.CreateString(labels), b2=2)] * bool(labels)))
    )
    builder.Finish(table(o3=listed(table(o2=inputs, o3=outputs))), b"M001")
    return bytes(builder.Output())
