"""Snapshots of what users' programs rely on. Lines may be added, but none may change or go.

`EVOLUTE_UPDATE=1 pytest tests/test_surface.py` rewrites them. Help may be reworded.
"""

import dataclasses
import html
import inspect
import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT

import evolute as package

FEW = "--generations 3"
TEMPLATE = "--template A[band]*f(days)+g(days) --define g(a)=exp(-a*a) --units days=s,flux=m"
RUNS = {
    "fit": [
        f"pendulum.csv {FEW} --model linear-gp --profile --rising length --islands 2 --out 1.json",
        f"light_curves.csv {FEW} {TEMPLATE} --out 2.json",
        f"penguins.csv {FEW} --target species --out 3.json",
        f"penguins.csv {FEW} --target species --model mlp --out 4.json",
        "penguins.csv --target body_mass_g --model knn --out 5.json",
        f"pendulum.csv {FEW} --sigma 0.01 --order length --out 6.json",
        f"light_curves.csv {FEW} --noise proportional --groups band --out 7.json",
    ],
    "select": ["1.json --size 4"],
    "refit": ["6.json 2.0*sqrt(length/gravity) pendulum.csv --out 9.json"],
    "predict": ["1.json pendulum.csv --interval 0.9", "3.json penguins.csv", "4.json penguins.csv"],
    "export": ["1.json --to c"],
    "inspect": ["penguins.csv"],
    "eval": ["length pendulum.csv"],
    "score": ["formulas.txt pendulum.csv"],
    "minimize": [f"x*x --objective x --var x=-1:1 {FEW}"],
    "calibrate": [f"a*minutes cooling.csv {FEW}"],
    "dynamics": [
        "census.csv --along year --units population=1,year=s --generations 1 --out 8.json"
    ],
    "simulate": ["8.json census.csv --band 0.9"],
    "invariant": ["predators.csv --runs island --generations 1"],
    "tour": [f"stops.csv {FEW}"],
    "compare": [f"pendulum.csv {FEW} --models linear,tree --folds 2"],
    "devices": [""],
}
# Their keys are the user's names, or are said in the docs to be free to change.
OPEN = {"parameters", "standard_errors", "variables", "holes", "profile", "yields"}
OPEN |= {"equations", "rmse", "states", "lower", "upper"}


def check(name, lines):
    path, text = ROOT / "tests" / "surface" / name, "".join(f"{line}\n" for line in lines)
    if os.environ.get("EVOLUTE_UPDATE"):
        path.write_text(text)
    assert text == path.read_text()


def fields(value, path):
    yield path
    # Whether there are rivals depends on the search, and their fields are those of the front.
    if path.endswith(".rivals"):
        return
    if isinstance(value, dict) and path.rpartition(".")[2] not in OPEN:
        for key, inner in value.items():
            yield from fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, path)


def test_the_help(evolute):
    top = evolute.run("--help").stdout
    commands = re.findall(r"^  (\w+) ", top.partition("Commands:")[2].partition("\n\n")[0], re.M)
    assert set(commands) == {*RUNS, "completions", "help"}
    pages = [top, *(evolute.run(name, "--help").stdout for name in commands if name != "help")]
    check("help.txt", (line.rstrip() for line in "\n".join(pages).splitlines()))


def test_the_json_fields(evolute):
    shutil.copytree(ROOT / "examples", evolute.folder, dirs_exist_ok=True)
    evolute.file("length\n", "formulas.txt")
    found = set()
    for command, runs in RUNS.items():
        for words in runs:
            found.update(fields(evolute.json(command, *words.split()), command))
    for model in evolute.folder.glob("*.json"):
        found.update(fields(json.loads(model.read_text()), "MODEL"))
    check("json.txt", sorted(found))


def signature(function):
    whole = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    return str(whole.replace(parameters=plain, return_annotation=whole.empty))


def test_the_python_names():
    lines = set()
    for name in package.__all__:
        thing = getattr(package, name)
        lines.add(name + ("" if dict in getattr(thing, "__mro__", ()) else signature(thing)))
        if dataclasses.is_dataclass(thing):
            lines.update(f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for owner in getattr(thing, "__mro__", ()):
            if owner.__module__.startswith("evolute"):
                for member in {*vars(owner), *inspect.get_annotations(owner)}:
                    value = getattr(thing, member, None)
                    if not re.match(r"_|set_\w+_request", member):
                        call = signature(value) if inspect.isroutine(value) else ""
                        lines.add(f"{name}.{member}{call}")
    check("python.txt", sorted(lines))


def rust_code(markup):
    """A declaration on one line, with no paths or names of arguments, which callers never write."""
    code = html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?div[^>]*>", " ", markup)))
    code = re.sub(r"\b(\w+::)+|\bpub |#\[(?!non_exhaustive)[^]]*] ?|ⓘ", "", " ".join(code.split()))
    code = re.sub(r"(?<=\() |,? (?=\))|,\s*$", "", code).strip()
    head, bracket, rest = code.partition("(")
    arguments, where, bounds = rest.partition(" where ")
    return head + bracket + re.sub(r"\b[a-z_]\w*: ", "", arguments) + where + bounds


def rust_item(name, page):
    """The declarations on an item's page of documentation, each after the name that it declares."""
    declaration = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S)[1]
    yield f"{name}: {rust_code(declaration.partition('{')[0])}"
    page = page.partition('id="blanket-implementations"')[0]
    page, _, automatic = page.partition('id="synthetic-implementations"')
    own, _, traits = page.partition('id="trait-implementations"')
    header = r'"[^>]*>.*?<(?:h\d class="code-header"|code)>(.*?)</(?:h\d|code)>'
    members = (
        r'id="(?:method|tymethod|structfield|variant|associated\w+)\.(\w+(?:\.field\.\w+)?)[-\d]*'
    )
    for member, markup in re.findall(members + header, own, re.S):
        member = member.replace(".field.", "::")
        code = re.sub(
            rf"^{member.rpartition(':')[2]}: | {member}\b(?=[(<:])", "", rust_code(markup)
        )
        yield f"{name}::{member}: {code}"
    # The compiler's other markers come and go with its version.
    markers = r'id="impl-(?:Send|Sync)-[^"]*'
    implemented = r'id="(?:impl-(?!Structural)[^"]*-for-|associatedtype\.)[^"]*'
    for pattern, part in [(implemented, own + traits), (markers, automatic)]:
        for markup in re.findall(pattern + header, part, re.S):
            yield f"{name}: {rust_code(markup)}"


def rust_signatures(folder):
    items = re.findall(r'<li><a href="(\w+\.(\w+)\.html)"', (folder / "all.html").read_text())
    lines = {line for page, name in items for line in rust_item(name, (folder / page).read_text())}
    return sorted(lines, key=lambda line: line.split(": ", 1))


def test_the_rust_signatures():
    command = "cargo doc --quiet --locked --no-deps --package evolute --target-dir target"
    env = os.environ | {"RUSTDOCFLAGS": "-D warnings"}
    subprocess.run(command.split(), cwd=ROOT, env=env, check=True)
    check("rust.txt", rust_signatures(ROOT / "target" / "doc" / "evolute"))


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "elvish", "powershell"])
def test_completions_know_the_commands_and_flags(evolute, shell):
    script = evolute.run("completions", shell).stdout
    assert all(word in script for word in ("calibrate", "checkpoint-every", "sheet"))


def test_bash_completes_a_flag(evolute):
    script = evolute.run("completions", "bash").stdout
    typed = "COMP_WORDS=(evolute fit --sep) COMP_CWORD=2; _evolute evolute --sep fit"
    command = ["bash", "-c", f'{script}\n{typed}; echo "${{COMPREPLY[@]}}"']
    assert subprocess.run(command, capture_output=True, text=True).stdout == "--separator\n"
