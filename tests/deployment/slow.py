"""The toy backbone with real work added, so that a server has a finite capacity."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from firstsight.manifest import graph_file
from tests import toy

# A round is a product of two 256 x 256 matrices: about a quarter of a millisecond.
PHOTO_ROUNDS, PHRASE_ROUNDS = 400, 20
# A nearly white photo takes some seconds, and a nearly black one takes for ever.
LONG, ENDLESS = toy.photo((400, 400, 400)), toy.photo((-100, -100, -100))


def prepare(folder):
    prepared = toy.prepare(folder)
    by_brightness = [
        helper.make_node("Cast", ["pixels"], ["levels"], to=TensorProto.INT64),
        helper.make_node("ReduceSum", ["levels"], ["total"], keepdims=0),
        helper.make_node("Equal", ["total", "white"], ["is_white"]),
        helper.make_node("Equal", ["total", "black"], ["is_black"]),
        helper.make_node("Where", ["is_white", "long", "usual"], ["finite"]),
        helper.make_node("Where", ["is_black", "endless", "finite"], ["rounds"]),
    ]
    numbers = {"white": 255 * 3 * toy.SIZE**2, "black": 0, "usual": PHOTO_ROUNDS, "long": 25 * PHOTO_ROUNDS}
    _add_rounds(folder / graph_file("backbone"), by_brightness, **numbers, endless=2**60)
    _add_rounds(folder / graph_file("text"), [], rounds=PHRASE_ROUNDS)
    return prepared


def _add_rounds(path, nodes, **numbers):
    """A loop of `rounds` products, whose result is an output that nothing reads."""

    def matrix(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [256, 256])

    def scalar(name, kind=TensorProto.BOOL):
        return helper.make_tensor_value_info(name, kind, [])

    body = helper.make_graph(
        [helper.make_node("MatMul", ["before", "before"], ["after"]), helper.make_node("Identity", ["go"], ["go_on"])],
        "round",
        [scalar("number", TensorProto.INT64), scalar("go"), matrix("before")],
        [scalar("go_on"), matrix("after")],
    )
    model = onnx.load(path)
    constants = {name: np.array(number, np.int64) for name, number in numbers.items()}
    constants |= {"identity": np.eye(256, dtype=np.float32), "always": np.array(True)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    model.graph.node.extend(
        [*nodes, helper.make_node("Loop", ["rounds", "always", "identity"], ["ballast"], body=body)]
    )
    model.graph.output.append(matrix("ballast"))
    onnx.save(model, path)
