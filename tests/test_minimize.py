"""The `minimize` command."""

import math
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import BINARY

ROSENBROCK = ["(1 - x)**2 + 100*(y - x**2)**2", "--var", "x=-5:5", "--var", "y=-5:5"]


def test_an_easy_problem_ends_by_itself(evolute):
    found = evolute.json("minimize", *ROSENBROCK)
    assert found["x"] == pytest.approx([1, 1], abs=1e-7)
    assert found["variables"] == dict(zip("xy", found["x"], strict=True))
    assert (found["stop"], found["success"]) == ("converged", True)
    assert "Minimum: " in evolute.run("minimize", *ROSENBROCK).stdout


@pytest.mark.parametrize(
    "formula",
    [
        "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))",
        "1e6 + sum(x**2) - a*prod(cos(x[i] / sqrt(i + 1)) for i in range(7))",
        "sum(sum(x[j] for j in range(i + 1))**2 for i in range(7))",
        "sum(x[i]*x[j]/(j - i) for i in range(7) for j in range(i + 1, 7))",
        "sum((x[i] - sum(x)/len(x))**2 * a for i in range(6, -1, -2))",
        "sum(x[(i - 3) % 7] * x[i - 1] - x[-(i // -2)] for i in range(7)) + x[-1]",
        "max(abs(x[k]) for k in range(1, 7)) + min(x) * min(a, 2.e-1) + max(x[0], sum(x))",
        "sum(a for a in range(5)) + a + sum(x[i] for i in range(0)) + prod(2 for i in range(3))",
        "sum(where(x[i] < a, x[i], i) for i in range(7))",
        "a",
    ],
)
def test_loops_mean_what_they_do_in_python(evolute, device, formula):
    variables = ["--var", "a=-1:2", "--var", "x[7]=-2:3"]
    search = ["--algorithm", "genetic", "--generations", 1, "--device", device]
    found = evolute.json("minimize", formula, *variables, *search)
    names = {"a": found["x"][0], "x": np.array(found["x"][1:]), "where": np.where}
    assert found["value"] == pytest.approx(
        eval(formula, vars(math) | {"pow": pow} | names), rel=1e-12
    )


def test_a_thousand_variables_fit_on_a_line(evolute):
    formula = "sum((x[i] - i/500)**2 for i in range(1000))"
    found = evolute.json("minimize", formula, "--var", "x[1000]=-5:5", "--max-evaluations", 8000)
    assert found["x"] == pytest.approx(np.arange(1000) / 500, abs=1e-5)


def test_kinds_of_variables_constraints_and_maximising(evolute):
    variables = ["n=0:9,int", "y=0:,start=1", "k=1e-9:1,log", "c=2"]
    words = [word for variable in variables for word in ("--var", variable)]
    limits = ["--constraint", "0 <= c*n + y <= 9.5", "--constraint", "1e6*k == n"]
    found = evolute.json(
        "minimize", "n*y", "--maximize", *words, *limits, "--max-evaluations", 50_000
    )
    assert found["x"] == pytest.approx([2, 5.5, 2e-6, 2], rel=1e-6)
    assert found["feasible"] and found["value"] == pytest.approx(11)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x", "--var", "x=0:1", "--constraint", "x >= 3"], "no feasible point"),
        (["-x", "--var", "x=start=1"], "unbounded"),
    ],
)
def test_what_is_no_solution_is_flagged(evolute, words, message):
    words = ["minimize", *words, "--max-evaluations", 20_000]
    found = evolute.json(*words)
    assert not found["success"] and message in found["message"] and found["x"][0] > 0.999
    assert message in evolute.run(*words).stderr


@pytest.mark.parametrize(("objective", "success"), [("x", False), ("(x/1e12 - 1)**2 - 1", True)])
def test_a_far_point_is_a_success_only_if_the_search_came_to_rest(evolute, objective, success):
    found = evolute.json("minimize", objective, "--var", "x=start=1", "--max-evaluations", 2000)
    assert abs(found["x"][0]) > 1e11 and found["success"] == success


@pytest.mark.parametrize("algorithm", ["swarm", "l-shade", "cma-es"])
def test_a_device_finds_the_same_points_as_the_cpu(evolute, device, algorithm):
    problem = [
        "sum((x[i] - 1)*(x[i] - 1)*(i + 1) for i in range(3))",
        "--var",
        "x[3]=-4:1.1,start=-2",
    ]
    words = [
        *problem,
        "--constraint",
        "x[0] + x[1] <= 1",
        "--algorithm",
        algorithm,
        "--population",
        70,
    ]
    cpu, other = (
        evolute.json("minimize", *words, "--max-evaluations", 3001, "--device", each)
        for each in ("cpu", device)
    )
    assert other["device"].startswith(device) and other["evaluations"] == 3001
    assert other["x"] == cpu["x"] and other["value"] == pytest.approx(2 / 3, abs=0.01)


def test_a_run_that_the_clock_stopped_can_be_repeated(evolute):
    words = ["minimize", "sum(x*sin(x*sum(x)))", "--var", "x[12]=-9:7"]
    timed = evolute.json(*words, "--time", 0.2, "--threads", 2)
    again = evolute.json(*words, "--generations", timed["generations"], "--threads", 1)
    assert timed["stop"] == "time"
    assert (again["x"], again["evaluations"]) == (timed["x"], timed["evaluations"])


def test_ctrl_c_gives_the_best_so_far():
    command = [BINARY, "minimize", *ROSENBROCK, "--time", "100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=60)[0]
    assert process.returncode == 0


def test_reports_show_the_convergence_and_the_front(evolute):
    evolute.run(
        "minimize", *ROSENBROCK, "--constraint", "x<y", "--target", 1e-6, "--report", "one.html"
    )
    page = (evolute.folder / "one.html").read_text()
    assert "Convergence" in page and "<svg" in page and "x&lt;y" in page

    words = ["x**2", "--objective", "(x - 2)**2", "--var", "x=-9:9", "--generations", 40]
    found = evolute.json("minimize", *words, "--report", "two.html")
    front = [point["x"][0] for point in found["front"]]
    assert len(front) == 100 and -0.01 < min(front) < 0.01 and 1.99 < max(front) < 2.01
    assert found["x"] == pytest.approx([1], abs=0.03)
    assert "Pareto front" in (evolute.folder / "two.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x --var x=5:1", "`x` has reversed bounds"),
        ("x --var x=nan:1", "`x` has a bound that is NaN"),
        ("x --var x=0:inf", "needs a start"),
        ("x --var x=0:1,log", "must be above 0"),
        ("x --var x=0.2:0.8,int", "no whole number"),
        ("x --var x=0:1,start=3", "outside its range"),
        ("x --var x=0:1,big", "`big` is none of"),
        ("x --var x=0:1 --var x=0:2", "given twice"),
        ("x --var x=0:1 --var x[2]=0:2", "both a variable and an array"),
        ("x+é*y --var x=0:1", "unknown name `é` (the variables are `x`) at character 3"),
        ("x[0]+*2 --var x[1]=0:1", "at character 6"),
        ("x --var x[2]=0:1", "`x` is an array"),
        ("x[2] --var x[2]=0:1", "there is no `x[2]`"),
        ("x[1//0] --var x[2]=0:1", "divides by 0"),
        ("x[0.5] --var x[2]=0:1", "expected `]`"),
        ("sum(x*y) --var x[2]=0:1 --var y[3]=0:1", "another length"),
        ("sum(x~for~i~in~range(99999999999)) --var x=0:1", "past the limit"),
        ("sum(" * 5000 + "x" + ")" * 5000 + " --var x[1]=0:1", "past the limit"),
        ("x[" + "(" * 5000 + " --var x[1]=0:1", "past the limit"),
        ("x --var x[99999999999]=0:1", "past the limit"),
        ("x --var x=0:1 --constraint x+1", "expected <=, >= or =="),
        ("x --var x=0:1 --algorithm annealing", "choose from auto, cma-es"),
        ("x --var x=0:1 --objective -x --algorithm swarm", "use nsga-ii"),
        ("x --var x=0:1 --population 99999999999", "the population must be"),
        ("x --var x=0:1 --max-evaluations 0", "above 0"),
        ("x --var x=0:1 --report no/such.html", "there is no folder"),
        ("log(x) --var x=-2:-1 --max-evaluations 500", "not finite at any of the 500 points"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_names_its_cause(evolute, words, message):
    done = evolute.run("minimize", *(word.replace("~", " ") for word in words.split()), status=2)
    assert message in done.stderr and not done.stdout


def test_a_formula_takes_a_table_of_measurements_as_its_history(evolute):
    history = evolute.file("t,y\n1,4\n5,4\n")
    words = ["--var", "t=0:10", "--max-evaluations", 30, "--history", history]
    assert "took the column `y`" in evolute.run("minimize", "(t - 3)**2", *words).stderr
