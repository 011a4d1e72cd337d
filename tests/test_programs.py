"""`minimize` with a program as its objective, with choices, and with a history."""

import csv
import os
import signal
import subprocess
import time

import pytest
from conftest import BINARY, ROOT

SAMPLE = ROOT / "tests" / "optimizers" / "history-1.csv"
BOWL = """echo "$@" >> calls
echo starting
awk -v x="$1" -v kind="$2" 'BEGIN { printf "%.12g\\n", (x - 0.3)^2 + (kind == "b" ? 0 : 1) }'
"""
PROBLEM = ["--command", "./simulate {x} {kind}", "--var", "x=0:1", "--var", "kind=a|b|none"]


def script(evolute, text):
    evolute.file(f"#!/bin/sh\n{text}", "simulate")
    (evolute.folder / "simulate").chmod(0o755)


def calls(evolute):
    return (evolute.folder / "calls").read_text().splitlines()


def rows(evolute, name="runs.csv"):
    with (evolute.folder / name).open(newline="") as file:
        return list(csv.DictReader(file))


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("workers", [1, 4])
def test_a_program_is_minimised_over_a_choice_with_no_point_twice(evolute, workers):
    script(evolute, BOWL)
    found = evolute.json("minimize", *PROBLEM, "--max-evaluations", 40, "--workers", workers)
    assert found["variables"] == {"x": pytest.approx(0.3, abs=0.01), "kind": "b"}
    assert found["evaluations"] == len(set(calls(evolute))) == len(calls(evolute)) == 40


def test_workers_run_side_by_side(evolute):
    # Each call waits until three have begun.
    script(
        evolute, "echo $1 >> calls\nuntil [ $(wc -l < calls) -ge 3 ]; do sleep 0.02; done\necho 1"
    )
    words = ["--workers", 3, "--timeout", 60, "--max-evaluations", 3]
    assert not evolute.run("minimize", *PROBLEM, *words).stderr


def test_a_value_is_one_argument_and_never_reaches_a_shell(evolute):
    script(evolute, 'printf "%s\\n" "$@" >> calls\necho $#')
    label = "$(touch made); 'a' b"
    variables = ["--var", f"kind={label}|=1+1", "--var", "n[2]=3:3,int", "--var", "size=0.5|16"]
    command = "./simulate --kind={kind} {n} 'a {size}' {{n}}"
    found = evolute.json("minimize", "--command", command, *variables, "--history", "runs.csv")
    assert set(calls(evolute)) == {f"--kind={label}", "--kind==1+1", "3", "a 0.5", "a 16", "{n}"}
    assert (found["value"], found["message"]) == (5, "every point has been evaluated")
    assert not (evolute.folder / "made").exists()
    assert {row["kind"] for row in rows(evolute)} == {label, "'=1+1"}
    evolute.run("minimize", "--command", command, *variables, "--history", "runs.csv")
    assert len(calls(evolute)) == 4 * 5


def test_named_outputs_serve_constraints_and_formulas(evolute):
    script(evolute, """echo $1 >> calls\nawk -v x=$1 'BEGIN { printf "%.15g, %.15g", x, 1/x }'""")
    words = ["--command", "./simulate {x}", "--var", "x=0.1:5", "--outputs", "mass,stress"]
    words += ["--max-evaluations", 30, "--history", "runs.csv"]
    found = evolute.json("minimize", *words, "--constraint", "stress <= 0.5")
    assert found["feasible"] and found["value"] == pytest.approx(2, abs=1e-3)
    again = evolute.json("minimize", "mass + stress", *words)
    assert len(calls(evolute)) == 30
    assert again["value"] == min(float(r["mass"]) + float(r["stress"]) for r in rows(evolute))


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("echo diverged >&2; exit 3", "exit status: 3, and its last message was `diverged`"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("echo done; exit", "printed `done` as its last line, and not one number"),
        ("exit", "printed nothing"),
        ("echo nan; exit", "printed no finite number"),
        ("sleep 600 & echo $! >> children; wait", "time limit of 1 s"),
    ],
)
def test_failures_are_counted_named_and_kept(evolute, failure, cause):
    script(evolute, f'if [ "$2" = a ]; then {failure}; fi\n{BOWL}')
    words = ["--max-evaluations", 12, "--timeout", 1, "--workers", 3, "--history", "runs.csv"]
    done = evolute.run("minimize", *PROBLEM, *words)
    failed = [row for row in rows(evolute) if row["kind"] == "a"]
    assert f"{len(failed)} of 12 calls failed" in done.stderr and cause in done.stderr
    assert all(cause in row["failure"] and not row["value"] for row in failed)
    if "sleep" in failure:
        assert not any(map(is_running, (evolute.folder / "children").read_text().split()))


def test_a_program_that_never_works_ends_the_run_and_can_be_mended(evolute):
    script(evolute, "echo no licence >&2; exit 1")
    words = [*PROBLEM, "--history", "runs.csv", "--max-evaluations", 20]
    error = evolute.run("minimize", *words, status=2).stderr
    assert "failed in all of its 10 calls" in error and "no licence" in error
    script(evolute, BOWL)
    assert evolute.json("minimize", *words)["evaluations"] == len(calls(evolute)) == 20


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--command", "./missing {x}"], "`./missing` cannot be run"),
        (["--command", "simulate {x}"], "write ./simulate"),
        (["--command", "./simulate {y}"], "has {y}, and the variables are `x`"),
        (["--command", "./simulate"], "gets no variable"),
        (["--command", "./simulate '{x}"], "not closed"),
        (["--command", "./simulate {x} | tail"], "no shell"),
        (["--command", "./simulate {x}", "--workers", 0], "from 1 to"),
        (["--command", "./simulate {x}", "--outputs", "x"], "name of a variable"),
        (["x", "--var", "k=a|b,start=c"], "`c` is not among the choices"),
        (["x", "--var", "k=a|b|a"], "choice `a` twice"),
        (["x", "--var", "k=a|"], "empty"),
        (["x*k", "--var", "k=a|b"], "cannot read `k`"),
        (["x", "--history", "h.csv", "--checkpoint", "c"], "no checkpoint"),
    ],
)
def test_bad_input_is_named_before_any_call(evolute, words, cause):
    script(evolute, BOWL)
    assert cause in evolute.run("minimize", "--var", "x=0:1", *words, status=2).stderr
    assert not (evolute.folder / "calls").exists()


def test_numbers_as_choices_are_read_by_formulas(evolute):
    words = ["(d - 3.7)**2 + (x - d)**2", "--var", "d=8|1.5|4|2", "--var", "x=0:9"]
    found = evolute.json("minimize", *words, "--max-evaluations", 5000)
    assert found["x"] == [4, pytest.approx(4)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_children_and_keeps_what_was_learnt(evolute, stop):
    hang = "trap '' TERM; sleep 600 & echo $! $$ >> children; wait"
    script(evolute, f"if [ -e calls ] && [ $(wc -l < calls) -ge 5 ]; then {hang}; fi\n{BOWL}")
    words = [BINARY, "minimize", *PROBLEM, "--workers", "2", "--history", "runs.csv"]
    children = evolute.folder / "children"
    with subprocess.Popen(words, cwd=evolute.folder, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and (
            not children.exists() or len(children.read_text().split()) < 4
        ):
            time.sleep(0.02)
        os.kill(process.pid, stop)
        assert "Minimum" in process.communicate(timeout=30)[0]
    assert not any(map(is_running, children.read_text().split()))
    assert len(rows(evolute)) == len(calls(evolute)) >= 5


def test_a_rerun_goes_on_as_the_first_run_would_have(evolute):
    script(evolute, BOWL)
    words = [*PROBLEM, "--max-evaluations", 45, "--history"]
    whole = evolute.json("minimize", *words, "whole.csv")
    text = (evolute.folder / "whole.csv").read_text()
    lines = text.splitlines(keepends=True)
    evolute.file("".join(lines[:21]) + lines[21][:-16], "runs.csv")
    done = evolute.run("minimize", *words, "runs.csv")
    assert "left out line 22" in done.stderr and "went on from the 20 evaluations" in done.stderr
    assert (evolute.folder / "runs.csv").read_text() == text
    assert len(calls(evolute)) == 45 + 25
    assert evolute.json("minimize", *words, "runs.csv")["x"] == whole["x"]
    assert len(calls(evolute)) == 45 + 25


def test_a_table_of_earlier_experiments_starts_the_search(evolute):
    script(evolute, BOWL)
    typed = "kind;x;loss\r\nb;0,25;0,0025\r\na;0,5;1,04\r\nb;7;44,89\r\nnone;0,3;1\r\nb;0,9;\r\n"
    evolute.file(typed, "runs.csv")
    done = evolute.run("minimize", *PROBLEM, "--max-evaluations", 6, "--history", "runs.csv")
    assert "line 4, where `x` is 7.0, and must be from 0 to 1" in done.stderr
    assert len(calls(evolute)) == 2
    assert [row["value"] for row in rows(evolute)][:5] == ["0.0025", "1.04", "44.89", "1", ""]
    assert (evolute.folder / "runs.csv.original").read_bytes() == typed.encode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,value\n0.1,0.2,3\n", "another problem: it has the columns"),
        ("x,kind,z,value\n0.1,a,1,3\n", "another problem: it has the columns"),
        ("x,kind,value\n5,a,3\n", "another problem: no row fits"),
        ("x,kind,value,inequality_1\n0.5,a,3,1\n", "no function here gives its `inequality_1`"),
        ("x,kind,value\n0.1,a,3\n0.2,d,1\n", "line 3, column `kind`: `d` is not among the choices"),
        ("x,kind,value,failure,problem\n0.1,a,3,,v1-00000000\n", "line 2, is from another problem"),
        ("x,kind,value,failure,problem\n0.1,a,3,,v2-00000000\n", "newer format 2"),
        ("x,kind,value,failure,problem\n0.1,a,three,,\n", "`three` is not a number"),
    ],
)
def test_another_problems_history_is_refused_and_left_alone(evolute, text, cause):
    script(evolute, BOWL)
    evolute.file(text, "runs.csv")
    assert cause in evolute.run("minimize", *PROBLEM, "--history", "runs.csv", status=2).stderr
    assert (evolute.folder / "runs.csv").read_text() == text


def test_the_stored_history_opens_whole(evolute):
    script(evolute, BOWL)
    evolute.file(SAMPLE.read_text(), "runs.csv")
    stored = rows(evolute)
    found = evolute.json("minimize", *PROBLEM, "--max-evaluations", 13, "--history", "runs.csv")
    assert found["value"] <= min(float(row["value"] or "inf") for row in stored)
    assert rows(evolute)[:12] == stored and len(calls(evolute)) == 1
