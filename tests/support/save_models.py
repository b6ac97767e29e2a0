"""Saves small models in the installed wheel's own format, each with an input and what the layer makes of it."""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.static import InputSpec


class Vision(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 4, 3, padding=1), nn.BatchNorm2D(4), nn.Hardswish(), nn.MaxPool2D(2))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2D(2), nn.Flatten(), nn.Dropout(0.2), nn.Linear(16, 5))

    def forward(self, x):
        left, right = paddle.split(self.stem(x), 2, axis=1)
        x = paddle.concat([F.leaky_relu(right, 0.3), left.clip(-1, 1)], axis=1)
        x = F.interpolate(F.pad(x, [1, 0, 0, 1], value=0.5), scale_factor=2, mode="bilinear")
        x = x.reshape([paddle.shape(x)[0], 4, 2, -1])[:, :, :, 1::2]
        return F.softmax(self.head(x - x.mean(axis=[2, 3], keepdim=True)) + x.max())


class Text(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.recur = nn.Embedding(9, 8), nn.LSTM(8, 8)
        self.encode = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")

    def forward(self, x):
        positions = paddle.arange(paddle.shape(x)[1]).astype("float32").unsqueeze(-1)
        return self.recur(self.encode(self.embed(x) + positions))[0]


class Flow(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        x = self.linear(x)
        x = F.relu(x) if x.sum() > 0 else x * 2
        step = paddle.zeros([1], "int64")
        while step < 3:
            x, step = self.linear(x), step + 1
        return x


def main(folder):
    paddle.seed(0)
    random = np.random.default_rng(0)
    for layer, declared, x in (
        (Vision(), [None, 3, None, None], random.normal(size=(2, 3, 8, 6)).astype("float32")),
        (Text(), [None, None], random.integers(9, size=(2, 5))),
        (Flow(), [None, 4], random.normal(size=(2, 4)).astype("float32")),
    ):
        layer.eval()
        place = folder / type(layer).__name__.lower()
        y = layer(paddle.to_tensor(x)).numpy()
        paddle.jit.save(layer, str(place / "inference"), [InputSpec(declared, x.dtype.name, "x")])
        np.savez(place / "sample.npz", x=x, y=y)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
