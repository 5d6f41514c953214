"""The devices that bundles are made for, and the ONNX operators that their TensorRT parses."""

from dataclasses import dataclass

# From docs/operators.md of onnx/onnx-tensorrt at release/8.2-GA and release/10.1-GA.
IN_TENSORRT_8_2 = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization
    Cast Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum
    DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten
    Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool
    Greater GreaterOrEqual HardSigmoid Identity If ImageScaler InstanceNormalization IsNaN LRN
    LSTM LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul Max
    MaxPool Mean Min Mul Neg NonMaxSuppression Not Or PRelu Pad ParametricSoftplus Pow
    QuantizeLinear RNN RandomUniform RandomUniformLike Range ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
    Reshape Resize ReverseSequence Round ScaledTanh Scan Scatter ScatterElements ScatterND Selu
    Shape Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt
    Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Unsqueeze Upsample Where
"""
ADDED_BY_10_3 = """
    CastLike DeformConv Gelu GridSample GroupNormalization HardSwish Hardmax IsInf
    LayerNormalization MeanVarianceNormalization Mish Mod NonZero OneHot RandomNormal
    RandomNormalLike Reciprocal RoiAlign Shrink Trilu Xor
"""


class ExportError(Exception):
    """Its message names the cause and the fix."""


@dataclass(frozen=True)
class Target:
    name: str
    opset: int
    tensorrt: str
    operators: frozenset[str]
    precisions: tuple[str, ...]
    highest_opset: int | None = None

    @property
    def is_jetson(self) -> bool:
        return bool(self.tensorrt)


_OLD = frozenset(IN_TENSORRT_8_2.split())
_NEW = _OLD | frozenset(ADDED_BY_10_3.split())
TARGETS = {
    target.name: target
    for target in (
        Target("onnx", 17, "", frozenset(), ("fp32",)),
        Target("jetson-orin", 17, "10.3", _NEW, ("fp32", "fp16", "int8"), 20),
        Target("jetson-tx2", 13, "8.2", _OLD, ("fp32", "fp16"), 13),
    )
}
