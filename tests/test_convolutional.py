"""`fit --model cnn` on tables and on folders of images and sounds, and its exports."""

import csv
import io
import json
import shutil
import signal
import struct
import subprocess
import time
import wave
import zlib

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import BINARY, ROOT
from export_cases import tool
from PIL import Image
from scipy.io import wavfile
from test_export import STRICT_C, run

CNN = ["--model", "cnn"]
SAMPLES = ROOT / "tests"


def stripes(rng, kind, height=12, width=12):
    down, across = np.mgrid[:height, :width]
    along = down / height if kind == "level" else across / width
    waves = 70 * np.sin(20 * along + rng.uniform(0, 7)) + rng.normal(128, 15, along.shape)
    return waves.clip(0, 255).astype(np.uint8)


def tone(rng, kind, rate=8000, seconds=0.3):
    times = np.arange(int(rate * seconds)) / rate
    pitch = {"low": 300, "high": 1200}[kind] * rng.uniform(0.9, 1.1)
    return 0.4 * np.sin(2 * np.pi * pitch * times) + rng.normal(0, 0.01, len(times))


def write_wav(path, samples, rate=8000, width=2, channels=1):
    levels = (np.repeat(samples, channels) * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes((levels[:, 4 - width :] ^ (128 if width == 1 else 0)).tobytes())


def folder(evolute, name, kinds, write, count=24):
    for kind in kinds:
        (evolute.folder / name / kind).mkdir(parents=True)
        for index in range(count):
            write(evolute.folder / name / kind / f"{index:02}", kind)
    return evolute.folder / name


@pytest.fixture
def images(evolute, rng):
    def write(path, kind):
        Image.fromarray(stripes(rng, kind)).save(path.with_suffix(".png"))

    return folder(evolute, "images", ["level", "upright"], write)


@pytest.fixture
def sounds(evolute, rng):
    def write(path, kind):
        write_wav(path.with_suffix(".wav"), tone(rng, kind))

    return folder(evolute, "sounds", ["high", "low"], write)


def spectra(rng, count=200):
    places = rng.uniform(12, 28, count)
    rows = (
        5 + np.sin(np.arange(40) / 3) * 3 + np.exp(-(((np.arange(40) - places[:, None]) / 3) ** 2))
    )
    return {f"{400 + at}.5": column for at, column in enumerate(rows.T)} | {"place": places}


def as_table(evolute, examples, **more):
    columns = np.reshape(examples, (len(examples), -1)).T
    return evolute.table({f"p{at}": column for at, column in enumerate(columns)} | more)


def predicted(evolute, model, path):
    done = evolute.run("predict", model, path)
    return {row["file"]: row for row in csv.DictReader(io.StringIO(done.stdout))}, done.stderr


def test_images_of_any_size_and_kind_give_their_class(evolute, images, rng):
    (images / "level" / "notes.txt").write_text("taken at noon")
    (images / "level" / "._00.png").write_text("a file manager's")
    Image.fromarray(stripes(rng, "level", 30, 20)).convert("RGB").save(images / "level" / "big.JPG")
    words = [
        "--generations",
        40,
        "--out",
        "model.json",
        "--report",
        "page.html",
        "--shape",
        "12x12",
    ]
    done = evolute.run("fit", images, *CNN, *words)
    assert "resized 1 of 49 images" in done.stderr and "`level/notes.txt`" in done.stderr
    assert "._00" not in done.stderr and "images of 12x12 pixels" in done.stdout
    assert "Confusion matrix" in (evolute.folder / "page.html").read_text()

    new = evolute.folder / "new"
    new.mkdir()
    plain = stripes(rng, "upright")
    Image.fromarray(plain).save(new / "plain.png")
    Image.fromarray(plain.astype(np.uint16) * 257).save(new / "deep.png")
    Image.fromarray(plain).convert("RGBA").save(new / "=opaque.png")
    Image.fromarray(plain).convert("P").save(new / "misnamed.jpg", "PNG")
    Image.fromarray(plain).save(new / "more.jpg")
    (new / "more.jpg").write_bytes((new / "more.jpg").read_bytes() + b"a film follows")
    turned = Image.Exif()
    turned[0x112] = 6
    Image.fromarray(stripes(rng, "level", 48, 36)).save(new / "turned.jpeg", exif=turned)
    rows, _ = predicted(evolute, "model.json", new)
    assert [row["prediction"] for row in rows.values()] == ["upright"] * 6
    same = ["plain.png", "deep.png", "'=opaque.png", "misnamed.jpg"]
    assert len({rows[name]["p(level)"] for name in same}) == 1
    table = evolute.json("predict", "model.json", as_table(evolute, [plain]))
    assert table["probabilities"][0][0] == float(rows["plain.png"]["p(level)"])
    dark = evolute.run("predict", "model.json", as_table(evolute, [plain / 255])).stderr
    assert "very different scale" in dark


def test_sounds_of_any_rate_and_length_give_their_class(evolute, sounds, rng):
    write_wav(sounds / "low" / "short.wav", tone(rng, "low", 16000, 0.2), 16000, channels=2)
    done = evolute.run("fit", sounds, *CNN, "--generations", 40, "--out", "model.json")
    for note in ["mixed 1 of 49", "resampled 1 of 49 sounds to 8000 Hz", "padded 1 of 49"]:
        assert note in done.stderr
    assert "log-mel spectrogram of 2400 samples" in done.stdout

    new = evolute.folder / "new"
    new.mkdir()
    write_wav(new / "high 8 bits.wav", tone(rng, "high"), width=1)
    write_wav(new / "low 44100.wav", tone(rng, "low", 44100), 44100, width=3)
    write_wav(new / "high 4000.wav", tone(rng, "high", 4000), 4000, width=4)
    write_wav(new / "low late.wav", np.r_[tone(rng, "high", seconds=2) / 50, tone(rng, "low")])
    wavfile.write(new / "high float64.wav", 8000, tone(rng, "high"))
    wavfile.write(new / "low piped.wav", 8000, (tone(rng, "low") * 2**15).astype(np.int16))
    plain = (new / "low piped.wav").read_bytes()
    (new / "low piped.wav").write_bytes(
        plain[:4] + b"\xff" * 4 + plain[8:40] + b"\xff" * 4 + plain[44:]
    )
    rows, notes = predicted(evolute, "model.json", new)
    assert [row["prediction"] for row in rows.values()] == [name.split()[0] for name in rows]
    assert "cut 2 of 6 sounds to their loudest 0.300 s" in notes
    one = evolute.json("predict", "model.json", "new/low late.wav")
    assert (one["files"], one["predictions"]) == (["new/low late.wav"], ["low"])


def huge_png():
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">2I5B", 9000, 9000, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"x")


def test_bad_folders_are_refused_by_name(evolute, images, sounds, rng):
    def refusal(path, *words):
        return evolute.run("fit", path, *CNN, "--generations", 1, *words, status=2).stderr

    jpeg = io.BytesIO()
    Image.fromarray(stripes(rng, "level", 64, 64)).save(jpeg, "JPEG")
    png, wav = (images / "level/00.png").read_bytes(), (sounds / "low/00.wav").read_bytes()
    for place, name, contents, message in [
        (images / "level", "half.png", png[:100], "half.png: cannot be read"),
        (images / "level", "half.jpg", jpeg.getvalue()[:-400], "half.jpg: cannot be read"),
        (images / "level", "page.jpg", b"<html>", "page.jpg: cannot be read"),
        (images / "level", "huge.png", huge_png(), "huge.png: is 9000 pixels wide"),
        (images / "level", "sound.wav", wav, "both images and sounds"),
        (sounds / "low", "half.wav", wav[:1000], "half.wav: cannot be read"),
        (sounds / "low", "empty.wav", b"", "empty.wav: cannot be read"),
    ]:
        (place / name).write_bytes(contents)
        assert message in refusal(place.parent)
        (place / name).unlink()
    for words, message in [
        (["--shape", "144"], "is an image"),
        (["--shape", "9000x9000"], "from 1 to 4194304 values"),
        (["--target", "y"], "a folder have none"),
        (["--task", "regress"], "cannot be regressed on"),
        (["--header", "none"], "--header is only for a table"),
        (["--hidden", "8"], "only for --model mlp"),
        (["--filters", "20"], "multiple of 16"),
        (["--front-end", "log-mel"], "needs one signal"),
    ]:
        assert message in refusal(images, *words)
    assert "is a sound" in refusal(sounds, "--shape", "12x12")
    assert "two or more classes" in refusal(images / "level")
    assert "--model cnn" in evolute.run("fit", images, status=2).stderr
    (images / "round").mkdir()
    assert "no PNG, JPEG or WAV file for the class `round`" in refusal(images)
    (sounds / "low").rename(sounds / "train")
    (sounds / "high").rename(sounds / "test")
    assert "which are no classes" in refusal(sounds)


def test_a_table_of_spectra_gives_the_place_of_a_peak(evolute, rng):
    table, new = evolute.table(spectra(rng)), spectra(rng, 20)
    words = ["--generations", 60, "--out", "model.json", "--report", "page.html"]
    assert evolute.json("fit", table, *CNN, *words)["expected_r2"] > 0.99
    page = (evolute.folder / "page.html").read_text()
    assert "only rows that it did not learn from" in page and page.count("taken for") == 12
    new["410.5"][3] = np.nan
    places = new.pop("place")
    _, values = evolute.column(
        "predict", "model.json", evolute.table(dict(reversed(new.items())), "n.csv")
    )
    assert np.isnan(values[3]) and np.nanmax(abs(values - places)) < 0.7
    refusal = evolute.run("fit", table, *CNN, "--shape", "6x7", status=2).stderr
    assert "the shape 6x7 has 42 values, and data.csv has 40 inputs" in refusal


def test_a_run_ends_on_time_and_its_command_repeats_it(evolute, images):
    words = ["fit", images, *CNN, "--generations", 9, "--out"]
    evolute.run(*words, "one.json", "--threads", 1)
    evolute.run(*words, "three.json", "--threads", 3)
    assert (evolute.folder / "one.json").read_text() == (evolute.folder / "three.json").read_text()
    result = evolute.json(
        "fit", images, *CNN, "--generations", 10**9, "--time", 1, "--out", "timed.json"
    )
    assert result["stop"] == "time"
    timed = json.loads((evolute.folder / "timed.json").read_text())
    evolute.run("fit", images, *CNN, "--generations", result["generations"], "--out", "again.json")
    again = json.loads((evolute.folder / "again.json").read_text())
    is_same = timed["convolutional"] == again["convolutional"]
    assert is_same != timed["training"].get("paced", False)


def test_an_interrupted_run_resumes_to_the_same_network(evolute, images):
    words = ["fit", str(images), *CNN, "--generations", "1500"]
    command = [BINARY, *words, "--checkpoint", "kept", "--json"]
    with subprocess.Popen(command, cwd=evolute.folder, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (evolute.folder / "kept").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=120)[0])["stop"] == "interrupted"
    resumed = evolute.json(*words, "--checkpoint", "kept", "--resume")
    assert (resumed["loss"], resumed["generations"]) == (evolute.json(*words)["loss"], 1500)
    (images / "level" / "00.png").unlink()
    assert "47 examples" in evolute.run(*words, "--checkpoint", "kept", "--resume", status=2).stderr


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_gpu_trains_and_predicts_and_may_fail(evolute, rng, device):
    words = [
        "fit",
        evolute.table(spectra(rng, 40)),
        *CNN,
        "--generations",
        4,
        "--out",
        "model.json",
    ]
    on_the_cpu = evolute.json(*words)
    there = evolute.json(*words, "--device", device)
    assert there["device"].startswith(device)
    assert there["loss"] == pytest.approx(on_the_cpu["loss"], rel=1e-3)
    here, there = (
        evolute.json("predict", "model.json", "data.csv", "--device", each)
        for each in ("cpu", device)
    )
    assert there["device"].startswith(device)
    assert there["predictions"] == pytest.approx(here["predictions"], rel=1e-5)
    rescued = evolute.run(*words, "--json", fault="gpu,fail-after=150")
    assert "the CPU took over" in rescued.stderr
    assert json.loads(rescued.stdout)["loss"] == pytest.approx(on_the_cpu["loss"], rel=1e-3)
    failed = evolute.run(*words, "--device", device, fault="fail-after=150", status=1)
    assert "the device failed after epoch" in failed.stderr and "held out" in failed.stdout


def examples_and_targets(kind, rng):
    labels = np.resize(["level", "upright"], 30)
    if kind == "images":
        return np.array([[stripes(rng, label, 51, 9)] * 3 for label in labels]).transpose(
            0, 2, 3, 1
        ), labels
    if kind == "counts":
        return np.array([stripes(rng, label, 7, 9) for label in labels]), 1e9 * rng.normal(size=30)
    if kind == "sounds":
        return np.array([tone(rng, pitch) for pitch in ["low", "high"] * 15]), labels
    *columns, places = spectra(rng, 30).values()
    return np.transpose(columns), places


@pytest.mark.parametrize("kind", ["images", "counts", "sounds", "spectra"])
def test_the_exports_agree_with_predict(evolute, rng, kind):
    examples, targets = examples_and_targets(kind, rng)
    examples = examples.astype(np.float32)
    shape = "x".join(map(str, examples.shape[1:]))
    table = as_table(evolute, examples, y=targets)
    fit = evolute.json(
        "fit", table, *CNN, "--shape", shape, "--generations", 20, "--out", "model.json"
    )
    assert ("log-mel" in fit["description"]) == (kind == "sounds")
    examples[1].flat[5] = np.nan
    result = evolute.json("predict", "model.json", as_table(evolute, examples))
    expected = np.array(result.get("probabilities", result["predictions"]), float)
    assert np.isnan(expected[1]).all() and np.nanstd(expected) > 0.01
    close = {"abs": 1e-4 * np.nanmax(abs(expected)), "nan_ok": True}

    evolute.run("export", "model.json", "--to", "onnx", "--out", "model.onnx")
    onnx.checker.check_model(evolute.folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(evolute.folder / "model.onnx")
    name = "probabilities" if fit["classes"] else "prediction"
    assert session.run([name], {"X": examples})[0] == pytest.approx(expected, **close)

    evolute.run("export", "model.json", "--to", "c", "--out", "model.c")
    examples.tofile(evolute.folder / "examples")
    show = 'float p[2]; predict_proba(x, p); printf("%.9g %.9g\\n", (double)p[0], (double)p[1]);'
    value = 'printf("%.17g\\n", predict(x));'
    main = f"""#include <stdio.h>
        #include "model.c"
        int main(void) {{
            static float x[PREDICT_INPUTS];
            FILE *file = fopen("examples", "rb");
            while (fread(x, sizeof x, 1, file)) {{ {show if fit["classes"] else value} }}
        }}\n"""
    run(evolute, tool("cc"), *STRICT_C, "-fsanitize=address", evolute.file(main, "main.c"), "-lm")
    assert np.loadtxt(io.StringIO(run(evolute, "./a.out"))) == pytest.approx(expected, **close)
    run(
        evolute, tool("arm-none-eabi-gcc"), *STRICT_C, "-mcpu=cortex-m4", "-mthumb", "-c", "model.c"
    )
    needed = run(evolute, "arm-none-eabi-nm", "-uj", "model.o").split()
    assert {name for name in needed if not name.startswith("__")} <= {"expf", "logf"}


def stored_table(evolute):
    at = np.arange(12)
    rows = [np.sin(at * (1 + index % 2) + index) for index in range(40)]
    return as_table(evolute, np.round(rows, 3), y=["slow", "quick"] * 20)


def test_the_stored_model_predicts_and_damage_is_refused(evolute):
    sample, table = SAMPLES / "models" / "version-1-cnn.json", stored_table(evolute)
    assert evolute.json("predict", sample, table)["predictions"] == ["slow", "quick"] * 20
    convolution = {
        "kind": "convolution",
        "filters": 16,
        "kernel": [1, 4],
        "stride": [1, 1],
        "relu": True,
    }
    for damage in [
        lambda network: network.update(weights="AAAA"),
        lambda network: network["front_end"].update(factors=[]),
        lambda network: network["front_end"]["input"].update(width=2**62),
        lambda network: network["layers"].insert(1, convolution),
        lambda network: network["layers"].insert(1, {"kind": "normalisation"}),
        lambda network: network["layers"].insert(1, {"kind": "residual", "span": 5}),
        lambda network: network["layers"].pop(),
    ]:
        file = json.loads(sample.read_text())
        damage(file["convolutional"])
        damaged = evolute.file(json.dumps(file), "damaged.json")
        assert "damaged" in evolute.run("predict", damaged, table, status=2).stderr


def test_the_stored_checkpoint_goes_on(evolute):
    """It was interrupted in the first epochs of a very long run."""
    shutil.copy(SAMPLES / "checkpoints" / "convolutional-1.ckpt", evolute.folder / "kept")
    words = ["--checkpoint", "kept", "--resume", "--generations", 200]
    done = evolute.run("fit", stored_table(evolute), *CNN, *words, "--json")
    result = json.loads(done.stdout)
    assert (result["generations"], result["accuracy"], len(result["notes"])) == (200, 1, 1)
