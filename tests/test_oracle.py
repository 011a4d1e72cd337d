"""Results for fixed seeds, which a reshaping of the code must keep to the bit.

`EVOLUTE_UPDATE=1 pytest tests/test_oracle.py` records them, for this machine's SIMD level.
"""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest
from conftest import ROOT

FIT = "fit --threads 2 --out model.json --generations"
UNITS = "--units m=kg,v=m/s,h=m,g=m/s^2,E=J"
RUNS = {
    "trees": f"{FIT} 25 noisy.csv",
    "restarts": f"{FIT} 130 small.csv --max-size 9 --ops /,sqrt",
    "exact": f"{FIT} 30 energy.csv",
    "large": f"{FIT} 3 large.csv",
    "linear programs": f"{FIT} 15 noisy.csv --model linear-gp --seed 3",
    "template": f"{FIT} 10 light_curves.csv --template A[band]*f(days)+c",
    "template of two holes": f"{FIT} 8 noisy.csv --template f(a,b)+k*g(c) --loss huber",
    "template without holes": f"{FIT} 3 cooling.csv --template a+b*exp(-k*minutes)",
    "units": f"{FIT} 12 energy.csv {UNITS}",
    "strict units": f"{FIT} 8 energy.csv {UNITS} --strict-units",
    "given loss": f"{FIT} 10 noisy.csv --loss absolute --start 2*a*b",
    "poisson": f"{FIT} 6 counts.csv --loss poisson",
    "rules": f"{FIT} 10 noisy.csv --rising a --require c --costs sin=3 --no-nest exp(exp) "
    "--define bump(u)=exp(-u*u) --ops /,sin,exp,abs,min,tan,log10,sinh,bump",
    "weights": f"{FIT} 8 noisy.csv --weights d",
    "two classes": f"{FIT} 10 penguins.csv --target sex",
    "three classes": f"{FIT} 8 penguins.csv --target species --balanced",
    "islands": f"{FIT} 22 noisy.csv --islands 3",
    "pocl": f"{FIT} 5 noisy.csv --device opencl",
    "pocl beside the cpu": f"{FIT} 3 noisy.csv --device cpu,opencl --repeatable",
    "mlp": f"{FIT} 3 penguins.csv --target species --model mlp",
    "knn": "fit --out model.json noisy.csv --model knn",
    "compare": "compare penguins.csv --target species --generations 2 --folds 2 "
    "--models linear,knn",
    "calibrate": "calibrate a+b*exp(-k*minutes) cooling.csv --generations 5",
    **{
        name: f"minimize (x-1)**2+10*(y-x*x)**2+sin(5*y) --var x=-2:2 --var y=-2:2 "
        f"--generations 12 --algorithm {name}"
        for name in ("auto", "cma-es", "l-shade", "pso", "ga", "fireworks")
    },
}
CLOCKS = {"seconds", "read_seconds", "profile", "yields"}


def write_tables(folder):
    rng = np.random.default_rng(0)

    def save(name, **columns):
        table = np.column_stack(list(columns.values()))
        np.savetxt(folder / name, table, "%.12g", ",", header=",".join(columns), comments="")

    for name, rows in (("noisy.csv", 600), ("small.csv", 40), ("large.csv", 30_000)):
        a, b, c, d = rng.uniform(0.5, 3, (4, rows))
        y = 2 * a * b / (1 + c) + np.sin(2 * c) + rng.normal(0, 0.05, rows)
        save(name, a=a, b=100 * b, c=c - 1, d=d, y=y)
    m, v, h, g = rng.uniform(1, 5, (4, 200))
    save("energy.csv", m=m, v=v, h=h, g=g, E=m * v * v / 2 + m * g * h)
    save("counts.csv", m=m, v=v, n=rng.poisson(np.exp(0.6 * m + 0.2 * v)))


def without_clocks(value):
    if isinstance(value, dict):
        return {key: without_clocks(inner) for key, inner in value.items() if key not in CLOCKS}
    return [without_clocks(inner) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", RUNS)
def test_the_result_is_as_recorded(evolute, name):
    shutil.copytree(ROOT / "examples", evolute.folder, dirs_exist_ok=True)
    write_tables(evolute.folder)
    result = without_clocks(evolute.json(*RUNS[name].split()))
    model = evolute.folder / "model.json"
    if model.exists():
        stored = json.dumps(without_clocks(json.loads(model.read_text())), sort_keys=True)
        result["model file"] = hashlib.sha256(stored.encode()).hexdigest()
    path = ROOT / "tests" / "oracle" / f"{name.replace(' ', '-')}.json"
    if os.environ.get("EVOLUTE_UPDATE"):
        path.write_text(json.dumps(result, sort_keys=True) + "\n")
    assert result == json.loads(path.read_text())
