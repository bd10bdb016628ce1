"""`tf.keras.layers`. Each module loads when one of its layers is first used."""

from collections.abc import Mapping
from typing import Any

from graphc.tf.keras.serialization import deserialize_keras_object, serialize_keras_object
from graphc.tf.namespaces import lazy

NAMES = {
    "feature_column.layers": "DenseFeatures",
    "keras.engine.function_layers": "SlicingOpLambda TFOpLambda",
    "keras.engine.input_layer": "Input InputLayer",
    "keras.engine.input_spec": "InputSpec",
    "keras.engine.layer": "Layer",
    "keras.engine.model": "Model",
    "keras.engine.op_layers": "AddLoss AddMetric TensorFlowOpLayer",
    "keras.engine.sequential": "Sequential",
    "keras.layers.advanced_activations": "ELU LeakyReLU PReLU ReLU Softmax ThresholdedReLU",
    "keras.layers.attention": "AdditiveAttention Attention",
    "keras.layers.convolutional": """
        Conv1D Conv2D Conv2DTranspose Conv3D Conv3DTranspose DepthwiseConv2D LocallyConnected1D
        LocallyConnected2D SeparableConv1D SeparableConv2D Convolution1D=Conv1D Convolution2D=Conv2D
        Convolution3D=Conv3D Convolution2DTranspose=Conv2DTranspose
        Convolution3DTranspose=Conv3DTranspose SeparableConvolution1D=SeparableConv1D
        SeparableConvolution2D=SeparableConv2D""",
    "keras.layers.core": "Activation ActivityRegularization Dense Embedding Masking",
    "keras.layers.lambdas": "Lambda",
    "keras.layers.merge": """
        Add Average Concatenate Dot Maximum Minimum Multiply Subtract
        add average concatenate dot maximum minimum multiply subtract""",
    "keras.layers.noise": """
        AlphaDropout Dropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D
        SpatialDropout3D""",
    "keras.layers.normalization": "BatchNormalization LayerNormalization",
    "keras.layers.pooling": " ".join(
        f"{extent}{kind}Pooling{rank}D {extent}{short}Pool{rank}D={extent}{kind}Pooling{rank}D"
        for extent in ("", "Global")
        for kind, short in [("Max", "Max"), ("Average", "Avg")]
        for rank in (1, 2, 3)
    ),
    "keras.layers.recurrent.bidirectional": "Bidirectional",
    "keras.layers.recurrent.cells": """
        AbstractRNNCell GRUCell LSTMCell PeepholeLSTMCell SimpleRNNCell StackedRNNCells""",
    "keras.layers.recurrent.convolutional": "ConvLSTM2D",
    "keras.layers.recurrent.layer": "RNN",
    "keras.layers.recurrent.standard": "CuDNNGRU CuDNNLSTM GRU LSTM SimpleRNN",
    "keras.layers.reshaping": """
        Cropping1D Cropping2D Cropping3D Flatten Permute RepeatVector Reshape UpSampling1D
        UpSampling2D UpSampling3D ZeroPadding1D ZeroPadding2D ZeroPadding3D""",
    "keras.layers.wrappers": "TimeDistributed Wrapper",
}
__getattr__ = lazy(__name__, NAMES)

serialize = serialize_keras_object


def deserialize(config: Mapping[str, Any], custom_objects: Any = None) -> Any:
    name = config["class_name"]
    classes = {
        x.partition("=")[0] for names in NAMES.values() for x in names.split() if x[0].isupper()
    }
    found = {name: __getattr__(name)} if name in classes else {}
    return deserialize_keras_object(config, found, custom_objects, "layer")
