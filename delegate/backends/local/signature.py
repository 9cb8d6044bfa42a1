"""Running the subgraph of another signature, by the numbers of its tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from delegate.case import Array


class SignatureInterpreter:
    """The methods of an interpreter that a run uses. The runtime's own go by tensors' names."""

    def __init__(self, interpreter: Any, subgraph: int, outputs: Sequence[int]) -> None:
        self._owner = interpreter
        self._subgraph = subgraph
        self._outputs = outputs

    @property
    def _native(self) -> Any:
        """Not kept: the runtime takes any other reference to it for a tensor in use."""
        return self._owner._interpreter

    def resize_tensor_input(self, index: int, shape: Sequence[int]) -> None:
        self._native.ResizeInputTensor(index, np.array(shape, np.int32), False, self._subgraph)

    def allocate_tensors(self) -> None:
        self._owner.allocate_tensors()  # This is what applies XNNPACK.
        self._native.AllocateTensors(self._subgraph)

    def set_tensor(self, index: int, value: Array) -> None:
        self._native.SetTensor(index, value, self._subgraph)

    def invoke(self) -> None:
        self._native.Invoke(self._subgraph)

    def tensor(self, index: int) -> Callable[[], Array]:
        return functools.partial(self._native.tensor, self._native, index, self._subgraph)

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._owner._get_tensor_details(n, self._subgraph) for n in self._outputs]
