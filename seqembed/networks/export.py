"""A trained network as a functional Keras model of stock layers, to save, export or build on."""

import warnings

import keras
import numpy as np
from keras import layers, ops

from .architecture import Architecture, Weights
from .engine import Tensor, Tensors
from .nas import thermometer
from .stock import lstm_layer
from .training import refuse_forked

# Keras warns that an LSTM does not pass its mask on. The layers after this one are given the mask themselves.
warnings.filterwarnings("ignore", "Layer 'nas_lstm' .* was passed an input with a mask")


def _embedding(matrix: np.ndarray, name: str, trainable: bool = True) -> layers.Layer:
    return layers.Embedding(*matrix.shape, weights=[matrix], name=name, trainable=trainable)


def _dense(x: Tensor, weights: list[np.ndarray], name: str) -> Tensor:
    layer = layers.Dense(weights[0].shape[1], use_bias=len(weights) > 1, name=name)
    x = layer(x)
    layer.set_weights(weights)
    return x


def _attribute_code(shape: Architecture, w: Weights, inputs: Tensors) -> Tensor:
    terms = []
    if shape.categories:
        rows = _embedding(w["categories"], "category_vectors")(inputs["categories"])
        terms.append(ops.sum(rows * ops.expand_dims(inputs["trust"], -1), axis=1))
    if shape.quantities:
        terms.append(_dense(thermometer(ops, inputs["quantities"]), [w["quantities"]], "quantity_vectors"))
    code = ops.relu(sum(terms[1:], terms[0]))
    for layer in range(1, shape.attribute_layers):
        code = ops.relu(_dense(code, [w[f"encoder{layer}_kernel"], w[f"encoder{layer}_bias"]], f"encoder{layer}"))
    return code


def encoder_model(shape: Architecture, w: Weights, pooling: str, freeze_items: bool) -> keras.Model:
    """From `Encoded.padded` to the sequences' vectors."""
    refuse_forked()
    inputs = {"tokens": keras.Input((None,), dtype="int32", name="tokens"), "mask": keras.Input((None,), name="mask")}
    if shape.numbers:
        inputs["levels"] = keras.Input((None, shape.numbers), name="levels")
    if shape.categories:
        inputs["categories"] = keras.Input((None,), dtype="int32", name="categories")
        inputs["trust"] = keras.Input((None,), name="trust")
    if shape.quantities:
        inputs["quantities"] = keras.Input((shape.quantities,), name="quantities")
    if shape.item_width:
        parts, kernels = [_embedding(w["items"], "item_vectors", not freeze_items)(inputs["tokens"])], [w["lstm_items"]]
    else:  # a lookup is one-hot input times the kernel, without the tokens-wide rows
        parts = [_embedding(w["lstm_items"], "item_gates")(inputs["tokens"])]
        kernels = [np.eye(4 * shape.units, dtype=np.float32)]
    if shape.numbers:
        parts.append(thermometer(ops, inputs["levels"]))
        kernels.append(w["lstm_numbers"])
    mask, first = ops.expand_dims(inputs["mask"], -1), None
    if shape.has_attributes:
        code = _attribute_code(shape, w, inputs)
        if shape.paper:
            first = [code, ops.zeros_like(code)]
        else:
            parts.append(ops.expand_dims(code, 1) * mask)
            kernels.append(w["lstm_code"])
    lstm = lstm_layer(shape.units, shape.paper, "nas_lstm")
    states, last, cell = lstm(ops.concatenate(parts, -1), initial_state=first, mask=ops.cast(inputs["mask"], "bool"))
    lstm.set_weights([np.vstack(kernels), w["lstm_recurrent"], w["lstm_bias"]])
    mean = ops.sum(states * mask, axis=1) / ops.sum(mask, axis=1)
    return keras.Model(inputs, {"cell": cell, "mean": mean, "mean+last": mean + last}[pooling], name="nas")
