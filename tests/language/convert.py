"""Converts a decoder of the Llama kind with TensorFlow's converter, and quantises it.

    python tests/language/convert.py FOLDER [WEIGHTS]

WEIGHTS is a folder with `config.json` and `model.safetensors`. Without it the model is tiny and
random. The signatures and their names are those that litert-torch gives.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_quantizer import qtyping, quantizer
from litert_lm_builder import litertlm_builder
from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice

TINY = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 250,
    "rope_theta": 10_000,
    "rms_norm_eps": 1e-5,
}


def random_weights(config):
    random, width, inner = np.random.default_rng(0), config["hidden_size"], 96
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for layer in range(config["num_hidden_layers"]):
        own = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
        own |= {f"self_attn.{name}_proj": (width, width) for name in "qo"}
        own |= {f"self_attn.{name}_proj": (width // 2, width) for name in "kv"}
        own |= {f"mlp.{name}_proj": (inner, width) for name in ("gate", "up")}
        own["mlp.down_proj"] = (width, inner)
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
    return {
        f"model.{name}.weight": np.float32(random.normal(len(shape) == 1, 0.2, shape))
        for name, shape in shapes.items()
    }


class Decoder(tf.Module):
    def __init__(self, config, weights, places):
        self.config, self.places = config, places
        self.weights = {name: tf.Variable(np.float32(values)) for name, values in weights.items()}
        self.heads, self.groups = config["num_attention_heads"], config["num_key_value_heads"]
        self.depth = config["hidden_size"] // self.heads

    def dense(self, x, name):
        return tf.matmul(x, self.weights[f"model.{name}.weight"], transpose_b=True)

    def norm(self, x, name):
        mean = tf.reduce_mean(x * x, -1, keepdims=True) + self.config["rms_norm_eps"]
        return x * tf.math.rsqrt(mean) * self.weights[f"model.{name}.weight"]

    def attention(self, x, name, rotate, start, mask, keys, values):
        q, k, v = (
            tf.reshape(self.dense(x, f"{name}.{part}_proj"), [1, x.shape[0], -1, self.depth])
            for part in "qkv"
        )
        keys = tf.ensure_shape(dynamic_update_slice(keys, rotate(k), start), keys.shape)
        values = tf.ensure_shape(dynamic_update_slice(values, v, start), values.shape)
        q, k, v = (tf.transpose(each, [0, 2, 1, 3]) for each in (rotate(q), keys, values))
        q = tf.reshape(q * self.depth**-0.5, [1, self.groups, -1, self.depth])
        scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [1, self.heads, -1, self.places])
        shares = tf.reshape(tf.nn.softmax(scores + mask), [1, self.groups, -1, self.places])
        mixed = tf.reshape(tf.matmul(shares, v), [1, self.heads, -1, self.depth])
        mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), x.shape)
        return self.dense(mixed, f"{name}.o_proj"), keys, values

    def step(self, tokens, input_pos, mask, **caches):
        rates = self.config["rope_theta"] ** -(np.arange(0, self.depth, 2) / self.depth)
        angles = tf.reshape(tf.cast(input_pos, tf.float32), [1, -1, 1, 1]) * np.float32(rates)
        cos, sin = tf.cos(angles), tf.sin(angles)

        def rotate(x):
            low, high = tf.split(x, 2, -1)
            return tf.concat([low * cos - high * sin, high * cos + low * sin], -1)

        start = tf.concat([[0], input_pos[:1], [0, 0]], 0)
        x = tf.gather(self.weights["model.embed_tokens.weight"], tf.reshape(tokens, [-1]))
        for n in range(self.config["num_hidden_layers"]):
            k, v, layer = f"kv_cache_k_{n}", f"kv_cache_v_{n}", f"layers.{n}"
            y = self.norm(x, f"{layer}.input_layernorm")
            y, caches[k], caches[v] = self.attention(
                y, f"{layer}.self_attn", rotate, start, mask, caches[k], caches[v]
            )
            y = self.norm(x := x + y, f"{layer}.post_attention_layernorm")
            gate, up = (self.dense(y, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
            x += self.dense(gate * tf.sigmoid(gate) * up, f"{layer}.mlp.down_proj")
        if tokens.shape[1] == 1:
            caches["logits"] = self.dense(self.norm(x, "norm"), "embed_tokens")[None]
        return caches

    def signature(self, length):
        cache = tf.TensorSpec([1, self.places, self.groups, self.depth])
        layers = range(self.config["num_hidden_layers"])
        return tf.function(self.step).get_concrete_function(
            tokens=tf.TensorSpec([1, length], tf.int32),
            input_pos=tf.TensorSpec([length], tf.int32),
            mask=tf.TensorSpec([1, 1, length, self.places]),
            **{f"kv_cache_{part}_{n}": cache for n in layers for part in "kv"},
        )


def convert(decoder, prefill, folder):
    signatures = {"decode": decoder.signature(1), f"prefill_{prefill}": decoder.signature(prefill)}
    tf.saved_model.save(decoder, str(folder / "saved"), signatures)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved"), [*signatures])
    (folder / "float32.tflite").write_bytes(converter.convert())
    tf.io.gfile.rmtree(str(folder / "saved"))


def quantise(folder, name, bits, granularity):
    job = quantizer.Quantizer(str(folder / "float32.tflite"))
    job.add_dynamic_config(".*", qtyping.TFLOperationName.FULLY_CONNECTED, bits, granularity)
    (folder / f"{name}.tflite").write_bytes(job.quantize().quantized_model)


def bundle(folder):
    """As LiteRT-LM's own builder writes it, with a section between two models."""
    builder, kinds = litertlm_builder.LitertLmFileBuilder(), litertlm_builder.TfLiteModelType
    (tokenizer := folder / "tokenizer.json").write_text("{}")
    builder.add_tflite_model(str(folder / "float32.tflite"), kinds.PREFILL_DECODE)
    builder.add_hf_tokenizer(str(tokenizer))
    builder.add_tflite_model(str(folder / "int8.tflite"), kinds.AUX)
    with (folder / "chat.litertlm").open("wb") as file:
        builder.build(file)


def main(folder, source=None):
    folder.mkdir(parents=True, exist_ok=True)
    if source:
        import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.
        from safetensors.numpy import load_file

        config = json.loads((source / "config.json").read_text())
        convert(Decoder(config, load_file(source / "model.safetensors"), 128), 16, folder)
    else:
        convert(Decoder(TINY, random_weights(TINY), 32), 8, folder)
    quantise(folder, "int8", 8, qtyping.QuantGranularity.CHANNELWISE)
    quantise(folder, "int4", 4, qtyping.QuantGranularity.BLOCKWISE_32)
    if not source:
        bundle(folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
