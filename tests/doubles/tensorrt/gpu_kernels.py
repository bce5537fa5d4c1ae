"""An engine's arithmetic, by torch's kernels, on the real GPU's memory and streams. It knows the benchmarks' models."""

import functools

import onnx
import torch
from onnx import numpy_helper
from torch.nn import functional

torch.backends.cudnn.allow_tf32 = False

_OPERATORS = {
    "Add": torch.add,
    "BatchNormalization": lambda x, w, b, mean, var, epsilon, **_: functional.batch_norm(
        x, mean, var, w, b, eps=epsilon
    ),
    "Conv": lambda x, w, b=None, *, strides, pads, **_: functional.conv2d(x, w, b, strides, pads[:2]),
    "Div": torch.div,
    "Erf": torch.erf,
    "Flatten": lambda x, axis=1: x.flatten(axis),
    "Gemm": lambda x, w, b, transB=0, **_: torch.addmm(b, x, w.t() if transB else w),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, w, b, epsilon, axis: functional.layer_norm(x, w.shape, w, b, epsilon),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, strides, pads, **_: functional.max_pool2d(x, kernel_shape, strides, pads[:2]),
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Reshape": lambda x, shape, **_: x.reshape(shape),
    "Softmax": lambda x, axis: x.softmax(axis),
    "Transpose": lambda x, perm: x.permute(perm),
}


class Graph:
    """Calls torch for each node of an ONNX model."""

    def __init__(self, content, dtype, device):
        graph = onnx.load_from_string(content).graph

        def constant(tensor):
            array = numpy_helper.to_array(tensor)
            return torch.tensor(array).to(device, dtype) if array.dtype.kind == "f" else array.tolist()

        self._dtype, self._steps = dtype, []
        self._constants = {each.name: constant(each) for each in graph.initializer}
        self._outputs = [each.name for each in graph.output]
        for node in graph.node:
            options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant":
                self._constants[node.output[0]] = constant(options["value"])
            else:
                operator = functools.partial(_OPERATORS[node.op_type], **options)
                self._steps.append((operator, list(node.input), node.output[0]))

    def __call__(self, inputs):
        values = dict(self._constants)
        values.update({name: x.to(self._dtype) if x.is_floating_point() else x for name, x in inputs.items()})
        for operator, arguments, result in self._steps:
            values[result] = operator(*[values[name] for name in arguments])
        return {name: values[name] for name in self._outputs}


class _Pointer:
    def __init__(self, address, shape, dtype):
        typestr = torch.empty(0, dtype=getattr(torch, dtype)).numpy().dtype.str
        self.__cuda_array_interface__ = {"data": (address, False), "shape": shape, "typestr": typestr, "version": 2}


class Kernels:
    def __init__(self, plan, model, types):
        half = any(layer["precision"] == "fp16" for layer in plan["layers"])
        self._graph = Graph(plan["content"], torch.float16 if half else torch.float32, "cuda")
        self._inputs, self._types, self._views, self._streams = list(plan["shapes"]), types, {}, {}
        # Not on the GPU: once kernels have run on a second stream, the driver makes each one of the process slower.
        zeros = {name: torch.zeros(shape, dtype=getattr(torch, types[name])) for name, shape in plan["shapes"].items()}
        outputs = Graph(plan["content"], torch.float32, "cpu")(zeros)
        self.shapes = {name: tuple(each.shape) for name, each in dict(zeros, **outputs).items()}
        torch.cuda.synchronize()

    def enqueue(self, addresses, allocators, handle):
        if handle not in self._streams:
            self._streams[handle] = torch.cuda.ExternalStream(handle)
        torch.cuda.set_stream(self._streams[handle])
        for name, result in self._graph({name: self._view(name, addresses[name]) for name in self._inputs}).items():
            self._view(name, addresses[name]).copy_(result)
        return True

    def _view(self, name, address):
        if (name, address) not in self._views:
            pointer = _Pointer(address, self.shapes[name], self._types[name])
            self._views[name, address] = torch.as_tensor(pointer, device="cuda")
        return self._views[name, address]
