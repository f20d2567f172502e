"""A user's ONNX file, brought to the form that our own networks are traced in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import onnx
import onnx_ir
import onnxscript.optimizer
import onnxscript.version_converter
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from edgeretina_runtime.errors import UsageError

from ..lint import lint
from ..specs.trace import MOST_INLINE_BYTES, OPSET, name_by_layer

IR_VERSION = 10  # ONNX Runtime 1.23, which JetPack 6 has, reads no file past 11
USABLE_OPSETS = range(13, 21)  # from the first with a scale for each channel, to TensorRT 10.3's last

ACTIVATIONS = ("Sigmoid", "Softmax", "LogSoftmax")
REARRANGING = ("Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Transpose", "Resize")
WITH_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


@dataclass(frozen=True)
class ForeignGraph:
    file: Path
    ir: onnx_ir.Model

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            model = onnx.load(file, format="protobuf")
            if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > MOST_INLINE_BYTES:
                raise ValueError("it is over 2 GB")
            ir = onnx_ir.from_proto(model)
        except Exception as error:  # protobuf, ONNX and the file system each have classes of their own
            raise UsageError(
                f"{file} cannot be read as an ONNX model: {error}. Give a file that torch.onnx.export wrote, "
                "with any .data file beside it."
            ) from error
        graph = ir.graph
        for weight in [each for each in graph.inputs if each.name in graph.initializers]:
            graph.inputs.remove(weight)
        if len(graph.inputs) != 1 or len(graph.outputs) != 1:
            raise UsageError(
                f"{file} has the inputs {[each.name for each in graph.inputs]} and the outputs "
                f"{[each.name for each in graph.outputs]}. Export it with one picture in, and one tensor out."
            )
        if any("Quant" in node.op_type or node.op_type.startswith("QLinear") for node in graph):
            raise UsageError(f"{file} is quantized already. Give its float32 form.")
        ir.ir_version = IR_VERSION
        return cls(file, ir)

    def fix_input(self, size_px: int | None) -> int:
        """Give the input a fixed shape, and return its side."""
        (view,) = self.ir.graph.inputs
        stated = [each if isinstance(each, int) and each > 0 else None for each in view.shape or [None] * 4]
        if len(stated) == 4 and stated[3] == 3 != stated[1]:
            raise UsageError(
                f"{self.file} takes the shape {view.shape}, with the channels last. Export it with the "
                "channels first, as tf2onnx does with --inputs-as-nchw and --outputs-as-nchw."
            )
        if not (side := size_px or stated[-1]):
            raise UsageError(f"{self.file} takes any size. Give --size, with the one that it was trained at.")
        wanted = [1, 3, side, side]
        fits = len(stated) == 4 and all(
            each in (None, size) for each, size in zip(stated, wanted, strict=True)
        )
        if not fits or view.dtype != onnx_ir.DataType.FLOAT:
            raise UsageError(
                f"{self.file} takes {view.dtype} of the shape {view.shape}, where a photo is float32 of "
                f"the shape {wanted}: one RGB square. Check --size, or export it again."
            )
        view.shape = onnx_ir.Shape(wanted)
        for value in (value for node in self.ir.graph for value in node.outputs):
            value.shape = None
        return side

    def remove_last_activation(self) -> str | None:
        """Removes a final sigmoid or softmax, and returns its name. Later graphs, and int8, want logits."""
        graph = self.ir.graph
        last = graph.outputs[0].producer()
        while last and last.op_type in REARRANGING and last.inputs[0]:
            last = last.inputs[0].producer()
        if not last or last.op_type not in ACTIVATIONS or not last.inputs[0]:
            return None
        last.outputs[0].replace_all_uses_with(last.inputs[0], replace_graph_outputs=True)
        return last.op_type

    def has_buried_activation(self) -> bool:
        """Whether an activation lies between the last layer with weights and the output."""
        waiting, seen = [self.ir.graph.outputs[0].producer()], set()
        while waiting:
            if (node := waiting.pop()) and node not in seen and node.op_type not in WITH_WEIGHTS:
                seen.add(node)
                waiting += node.predecessors()
        return any(node.op_type in ACTIVATIONS for node in seen)

    def model(self) -> onnx.ModelProto:
        """Optimises and lints the model. The linter's errors are clearer than ONNX Runtime's would be."""
        ir = self.ir
        try:
            if ir.opset_imports.get("") not in USABLE_OPSETS:
                onnxscript.version_converter.convert_version(ir, OPSET, fallback=True)
            onnxscript.optimizer.optimize(ir)
        except Exception as error:  # each pass has classes of its own
            raise UsageError(
                f"{self.file} is not a sound ONNX model at this size: {error.__cause__ or error}"
            ) from error
        name_by_layer(ir.graph)
        ClearMetadataAndDocStringPass()(ir)
        model = onnx_ir.to_proto(ir)
        if problems := lint(model):
            raise UsageError("\n  ".join([f"{self.file} could not run on every backend:", *problems]))
        return model

    def finished(self, sees: str, gives: str) -> onnx.ModelProto:
        """Returns the model with its input and output renamed as in its spec. Call `model` first."""
        graph = self.ir.graph
        for number, weight in enumerate(list(graph.initializers.values())):
            if weight.name in (sees, gives):
                weight.name = f"{weight.name}:{number}"
        graph.inputs[0].name, graph.outputs[0].name = sees, gives
        return onnx_ir.to_proto(self.ir)
