"""Each op type, defined once by its lowering to the IR. Importing this registers them all."""

from graphc.ops import arrays, audio, basic, control, data, host, input, math, nn, onnx, state
