"""Stand-ins for arrays. What NumPy would compute on them is written down as ONNX nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import needs_extra

_OPSETS = {"": 18, "ai.onnx.ml": 2}
_END = np.iinfo(np.int64).max


class Graph:
    """Also the ``ops`` of the network functions: the few of NumPy's that they call. Constants are folded."""

    def __init__(self) -> None:
        with needs_extra("onnx"):
            from onnx import helper, numpy_helper

        self._make, self._constant = helper, numpy_helper.from_array
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def kind(self, dtype: Any) -> int:
        return int(self._make.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def input(self, name: str, dtype: Any, length: str) -> Any:
        self.inputs.append(self._make.make_tensor_value_info(name, self.kind(dtype), [length]))
        return Value(self, name, dtype)

    def node(self, kind: str, *inputs: Any, dtype: Any = None, outputs: int = 1, **attributes: Any) -> Any:
        """``None`` is an input left out. The result has the first input's type, unless ``dtype`` says otherwise."""
        names = [f"{kind}_{len(self.nodes)}_{at}" for at in range(outputs)]
        self.nodes.append(self._make.make_node(kind, list(map(self._name, inputs)), names, **attributes))
        results = [Value(self, name, dtype or inputs[0].dtype) for name in names]
        return results[0] if outputs == 1 else results

    def _name(self, value: Any) -> str:
        if value is None or isinstance(value, Value):
            return "" if value is None else value.name
        self.constants.append(self._constant(np.asarray(value), f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)

    def model(self, name: str, result: "Value", shape: Sequence[str | int]) -> Any:
        self.nodes.append(self._make.make_node("Identity", [result.name], [name]))
        output = self._make.make_tensor_value_info(name, self.kind(result.dtype), shape)
        graph = self._make.make_graph(self.nodes, "seqembed", self.inputs, [output], self.constants)
        opsets = [self._make.make_opsetid(*opset) for opset in _OPSETS.items()]
        return self._make.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="seqembed")

    def lookup(self, text: "Value", table: dict[str, int], default: int) -> Any:
        options: dict[str, Any] = {
            "keys_strings": list(table),
            "values_int64s": list(table.values()),
            "default_int64": default,
        }
        return self.node("LabelEncoder", text, dtype=np.int64, domain="ai.onnx.ml", **options)

    def alike(self, kind: str, *operands: Any, dtype: Any = None) -> Any:
        """A node whose constant operands take the type of the first that is not constant."""
        own = next(one.dtype for one in operands if isinstance(one, Value))
        typed = (one if isinstance(one, Value) else np.asarray(one, own) for one in operands)
        return self.node(kind, *typed, dtype=dtype or own)

    def matmul(self, a: Any, b: Any) -> Any:
        return self.alike("MatMul", a, b) if isinstance(a, Value) or isinstance(b, Value) else a @ b

    def subtract(self, a: Any, b: Any) -> Any:
        return a - b

    def multiply(self, a: Any, b: Any) -> Any:
        return a * b

    def maximum(self, a: Any, b: Any) -> Any:
        return self.alike("Max", a, b)

    def clip(self, x: "Value", low: float, high: float) -> Any:
        return self.alike("Clip", x, low, high)

    def where(self, condition: "Value", a: "Value", b: Any) -> Any:
        return self.node("Where", condition, a, b if isinstance(b, Value) else np.asarray(b, a.dtype), dtype=a.dtype)

    def log(self, x: "Value") -> Any:
        return self.node("Log", x)

    def sum(self, x: "Value", axis: int) -> Any:
        return self.node("ReduceSum", x, [axis], keepdims=0)

    def max(self, x: "Value", axis: int) -> Any:
        return self.node("ReduceMax", x, [axis], keepdims=0)

    def take(self, table: Any, indices: "Value", axis: int = 0) -> Any:
        return self.node("Gather", table, indices, axis=axis)

    def reshape(self, x: Any, shape: Any) -> Any:
        return self.node("Reshape", x, shape) if isinstance(x, Value) else np.reshape(x, shape)

    def repeat(self, x: "Value", times: int, axis: int) -> Any:
        return self.node("Gather", x, np.repeat(np.arange(x.shape[-1]), times), axis=axis)

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return self.node("Concat", *parts, axis=axis)

    def split(self, x: "Value", parts: int | list[int], axis: int) -> Any:
        if isinstance(parts, int):
            return self.node("Split", x, outputs=parts, num_outputs=parts, axis=axis)
        return [self.node("Slice", x, [a], [b], [axis]) for a, b in zip([0, *parts], [*parts, _END], strict=True)]

    def columns(self, parts: Sequence["Value"]) -> "Value":
        """Vectors side by side, as a matrix that knows its width."""
        matrix: Value = self.concatenate([part[:, None] for part in parts], 1)
        matrix.shape = (-1, len(parts))
        return matrix

    def zeros_like(self, x: "Value", dtype: Any) -> Any:
        return x.astype(dtype) * 0

    def arange(self, stop: "Value") -> Any:
        return self.alike("Range", 0, stop, 1)


def _operator(kind: str, swapped: bool = False, dtype: Any = None) -> Callable[..., Any]:
    def apply(self: "Value", other: Any) -> Any:
        return self.graph.alike(kind, *((other, self) if swapped else (self, other)), dtype=dtype)

    return apply


class Value:
    __array_ufunc__ = None  # so that ``array + value`` comes here

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)
        self.shape: tuple[int, ...] = ()  # where it is known

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__, __truediv__ = _operator("Sub"), _operator("Sub", swapped=True), _operator("Div")
    __lt__, __gt__ = _operator("Less", dtype=bool), _operator("Greater", dtype=bool)

    def __floordiv__(self, divisor: float) -> Any:
        return self.graph.node("Floor", self / divisor)

    def __mod__(self, divisor: float) -> Any:
        return self - self // divisor * divisor

    def astype(self, dtype: Any) -> Any:
        return self.graph.node("Cast", self, dtype=dtype, to=self.graph.kind(dtype))

    def __getitem__(self, key: Any) -> Any:
        """Slices, whole numbers and new axes."""
        result, axis = self, 0
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, int):
                result = self.graph.node("Gather", result, part, axis=axis)
                continue
            if part is None:
                result = self.graph.node("Unsqueeze", result, [axis])
            elif part != slice(None):
                result = self.graph.node("Slice", result, [part.start or 0], [part.stop or _END], [axis])
            axis += 1
        return result
