"""The time of a convolutional network's epoch, beside PyTorch's with the same layers and batch.

PyTorch must be installed by hand. It is given inputs that are ready, no shifts to make, a fused
optimiser, and the faster of its two memory formats. Both compute in float32.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import evolute
from summary import markdown

# The shape of an example, the first layer's filters, the batch and the number of examples.
CASES = [
    ((28, 28), 16, 128, 16384),
    ((28, 28), 32, 128, 8192),
    ((32, 32, 3), 64, 128, 2048),
    ((96, 96, 3), 32, 32, 1024),
    ((1000,), 32, 32, 4096),
]
CLASSES = 10
# Both judge each epoch on this many examples.
JUDGED = 256


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values + super().forward(values)


def in_torch(layers: list[dict[str, Any]], channels: int) -> nn.Module:
    """The network as it is trained. The model file has it with each normalisation folded away."""
    units: list[nn.Module] = []
    for layer, following in zip(layers, [*layers[1:], {}], strict=True):
        if layer["kind"] == "convolution":
            padding = [side // 2 for side in layer["kernel"]]
            filters, kernel, stride = layer["filters"], layer["kernel"], layer["stride"]
            units.append(nn.Conv2d(channels, filters, kernel, stride, padding, bias=False))
            channels = filters
        elif layer["kind"] == "max-pool":
            units.append(nn.MaxPool2d(layer["size"], ceil_mode=True))
        elif layer["kind"] == "residual":
            units[-3:] = [Residual(*units[-3:])]
        elif layer["kind"] == "global-average":
            units.append(nn.AdaptiveAvgPool2d(1))
        else:
            units += [nn.Flatten(), nn.LazyLinear(layer["units"])]
            units += [nn.ReLU(inplace=True)] if layer["activation"] else []
        if layer["kind"] in ("convolution", "max-pool") and following["kind"] != "max-pool":
            units += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
    return nn.Sequential(*units)


def epoch_seconds(train: Callable[[int], float]) -> float:
    """The difference between a long fit and a short one, each the fastest of three."""

    def seconds(epochs: int) -> float:
        start = time.perf_counter()
        accuracy = train(epochs)
        assert epochs == 1 or accuracy > 1.5 / CLASSES, "the network did not learn"
        return time.perf_counter() - start

    return (min(seconds(5) for _ in range(3)) - min(seconds(1) for _ in range(3))) / 4


def measure(shape: tuple[int, ...], filters: int, batch: int, count: int, device: str) -> list[str]:
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=count)
    X = (rng.normal(size=(*shape, count)) * 1.3**y).astype(np.float32)
    X = np.ascontiguousarray(np.moveaxis(X, -1, 0))
    model = evolute.ConvClassifier(
        filters=filters, batch_size=batch, validation_fraction=0, device=device, random_state=0
    )
    ours = epoch_seconds(
        lambda epochs: model.set_params(epochs=epochs).fit(X, y).training_["score"]
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.json"))
        stored = json.loads(Path(folder, "model.json").read_text())["convolutional"]
    sides = [stored["front_end"]["input"][side] for side in ("height", "width", "channels")]
    images = torch.from_numpy(X).reshape(count, *sides).permute(0, 3, 1, 2).to(device)
    labels = torch.from_numpy(y).to(device)

    def theirs(layout: torch.memory_format) -> float:
        inputs = images.contiguous(memory_format=layout)

        def train(epochs: int) -> float:
            network = in_torch(stored["layers"], sides[2]).to(device)
            network(inputs[:batch])
            network.to(memory_format=layout)
            optimizer = torch.optim.AdamW(network.parameters(), 2e-3, fused=True)
            for _ in range(epochs):
                for first in range(0, count, batch):
                    outputs, wanted = (
                        network(inputs[first : first + batch]),
                        labels[first : first + batch],
                    )
                    optimizer.zero_grad()
                    nn.functional.cross_entropy(outputs, wanted, label_smoothing=0.1).backward()
                    optimizer.step()
                with torch.no_grad():
                    for first in range(0, JUDGED, batch):
                        network.eval()(inputs[first : first + batch])
                network.train()
            return float((outputs.argmax(dim=1) == wanted).float().mean())

        return epoch_seconds(train)

    best = min(theirs(layout) for layout in (torch.channels_last, torch.contiguous_format))
    sizes = ["x".join(map(str, shape)), str(filters), str(batch), str(count)]
    return [*sizes, f"{best:.3f}", f"{ours:.3f}", f"{best / ours:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    rows = [["Example", "Filters", "Batch", "Examples", "PyTorch, s", "Evolute, s", "Ratio"]]
    print(markdown(rows + [measure(*case, device) for case in CASES]))


if __name__ == "__main__":
    main()
