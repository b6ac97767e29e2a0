"""Saves two trained networks as Paddle models, on which `autoscan model` must raise no alarm.

    pip install huggingface_hub safetensors
    python benchmarks/trained_models.py FOLDER
    autoscan model FOLDER/resnet18 --target tensorrt --variant fp32,fp16
    autoscan model FOLDER/minilm --data FOLDER/sentences.npy --target tensorrt --variant fp32,fp16

They are timm's resnet18.a1_in1k and the encoder of sentence-transformers' all-MiniLM-L6-v2, from the Hugging Face Hub.
"""

import re
import sys
from pathlib import Path

import numpy as np
import paddle
from huggingface_hub import hf_hub_download
from paddle import nn
from paddle.static import InputSpec
from safetensors.numpy import load_file

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = (
    "the river rose all night and by morning the old bridge was under water .",
    "she wrote the test first , watched it fail , and then fixed the program",
)
#: Paddle's name for each part of a layer of BERT.
PARTS = {
    "attention.self.query": "self_attn.q_proj",
    "attention.self.key": "self_attn.k_proj",
    "attention.self.value": "self_attn.v_proj",
    "attention.output.dense": "self_attn.out_proj",
    "attention.output.LayerNorm": "norm1",
    "intermediate.dense": "linear1",
    "output.dense": "linear2",
    "output.LayerNorm": "norm2",
}


def save(layer, weights, shape, path):
    layer.set_state_dict({name: np.ascontiguousarray(weights[name]) for name in layer.state_dict()})
    layer.eval()
    paddle.jit.save(layer, str(path), [InputSpec(shape, "float32", "x")])


def save_resnet(folder):
    trained = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = {
        name.replace("running_mean", "_mean").replace("running_var", "_variance"): x for name, x in trained.items()
    }
    weights["fc.weight"] = weights["fc.weight"].T
    save(paddle.vision.models.resnet18(), weights, [None, 3, 224, 224], folder / "resnet18")


def save_minilm(folder):
    """It is fed two sentences' normalised embeddings: a lone layer norm needs a Paddle kernel, which Hopper lacks."""
    trained = load_file(hf_hub_download(MINILM, "model.safetensors"))
    weights = {}
    for name, x in trained.items():
        if found := re.fullmatch(r"encoder\.layer\.(\d+)\.(.+)\.(weight|bias)", name):
            weights[f"layers.{found[1]}.{PARTS[found[2]]}.{found[3]}"] = x.T
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu"), 6)
    for norm in (part for part in encoder.sublayers() if isinstance(part, nn.LayerNorm)):
        norm._epsilon = 1e-12
    save(encoder, weights, [None, None, 384], folder / "minilm")
    words = Path(hf_hub_download(MINILM, "vocab.txt")).read_text("utf-8").split("\n")
    ids = np.array([[words.index(word) for word in ("[CLS]", *text.split(), "[SEP]")] for text in SENTENCES])
    word, place, kind = (trained[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type"))
    x = word[ids] + place[: ids.shape[1]] + kind[0]
    x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
    np.save(folder / "sentences.npy", x * trained["embeddings.LayerNorm.weight"] + trained["embeddings.LayerNorm.bias"])


if __name__ == "__main__":
    save_resnet(Path(sys.argv[1]))
    save_minilm(Path(sys.argv[1]))
