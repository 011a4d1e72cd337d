"""The top modules of each crate form layers: none needs itself, directly or through others.

A module needs another if its code names it, in an import or in any other path from `crate` or
`super`. A name that lib.rs re-exports belongs to the module that defines it. A call of a method
that one module adds to another's type needs no import, so such calls are sought by name.
"""

import graphlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import ROOT

Graph = dict[str, dict[str, str]]
"""For each module, those that it needs, each with a place that shows it."""

NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \br(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'""",
    re.S | re.X,
)


def tokens_of(file: Path) -> list[str]:
    return [*re.findall(r"\w+|::|\S", NOT_CODE.sub(" ", file.read_text())), ";"]


def paths_at(tokens: list[str], at: int) -> tuple[list[tuple[list[str], str]], int]:
    """Reads `a::{b, c::d as e}`. Gives each path with the name that it binds, and the end."""
    if tokens[at] == "{":
        paths = []
        while tokens[at] != "}" and tokens[at + 1] != "}":
            more, at = paths_at(tokens, at + 1)
            paths += more
        return paths, at + (1 if tokens[at] == "}" else 2)
    name = tokens[at]
    if tokens[at + 1] == "::":
        rest, end = paths_at(tokens, at + 2)
        return [([name, *path], bound) for path, bound in rest], end
    if tokens[at + 1] == "as":
        return [([name], tokens[at + 2])], at + 3
    return [([name], name)], at + 1


def names_at_root(root: Path, modules: set[str]) -> dict[str, str | None]:
    """The module behind each name that lib.rs has. There is none for another crate's."""
    tokens = tokens_of(root)
    owners: dict[str, str | None] = {module: module for module in modules}
    for at, token in enumerate(tokens):
        if token == "use":
            for path, name in paths_at(tokens, at + 1)[0]:
                first = path[1] if path[0] in ("crate", "self") else path[0]
                owners.setdefault(name, first if first in modules else None)
    return owners


def named_from_root(tokens: list[str], depth: int) -> Iterator[str]:
    """The first name after the crate's root in each path of a file that lies `depth` below it."""
    braces = []
    for at, token in enumerate(tokens):
        if token == "{":
            braces.append(tokens[at - 2] == "mod")
        elif token == "}":
            braces.pop()
        elif token in ("crate", "super") and tokens[at + 1] == "::" and tokens[at - 1] != "::":
            for path, _ in paths_at(tokens, at)[0]:
                if token == "crate" or path.count("super") == depth + sum(braces):
                    yield next(name for name in path if name not in ("crate", "super"))


def functions(tokens: list[str]) -> Iterator[tuple[str | None, str]]:
    """Each function, after its type if it is an inherent method that other modules can call."""
    owner, depth = None, 0
    block = r"\bimpl (?:< [^{]*?> )?(\w+) (?:< [^{>]*> )?\{"
    function = r"(pub (?:\( crate \) )?)?(?:const )?\bfn (\w+)"
    for match in re.finditer(f"{block}|{function}|[{{}}]", " ".join(tokens)):
        if match[3]:
            yield owner if match[2] else None, match[3]
        elif match[0] == "}":
            depth -= 1
            owner = owner if depth else None
        else:
            owner = owner if depth else match[1]
            depth += 1


def graph_of(source: Path) -> Graph:
    roots = {source / "lib.rs", source / "main.rs"}
    files = {
        file.relative_to(source): tokens_of(file)
        for file in sorted(source.rglob("*.rs"))
        if file not in roots
    }
    module_of = {file: file.parts[0].removesuffix(".rs") for file in files}
    owners = names_at_root(source / "lib.rs", set(module_of.values()))
    graph: Graph = {module: {} for module in [*module_of.values(), "lib"]}
    graph["lib"] = dict.fromkeys(module_of.values(), "lib.rs")

    types, homes, methods = set(), {}, []
    for file, tokens in files.items():
        module = module_of[file]
        types |= {(module, name) for name in re.findall(r"(?:struct|enum) (\w+)", " ".join(tokens))}
        for owner, name in functions(tokens):
            homes.setdefault(name, set()).add(module)
            methods.append((module, owner, name))
    # Without the types, a call can be traced only if no other module or crate uses that name.
    others = set((ROOT / "crates").glob("*/src/**/*.rs")) - {source / file for file in files}
    foreign = {name for file in others for name in re.findall(r"fn (\w+)", file.read_text())}
    added = {
        name: module
        for module, owner, name in methods
        if owner
        and (module, owner) not in types
        and homes[name] == {module}
        and name not in foreign
    }

    for file, tokens in files.items():
        depth = len(file.parts) - (file.name == "mod.rs")
        needs = {name: owners.get(name, "lib") for name in named_from_root(tokens, depth)}
        for name in re.findall(r"(?:\.|::) (\w+) \(", " ".join(tokens)):
            needs[f"{name}()"] = added.get(name)
        for name, needed in needs.items():
            if needed and needed != module_of[file]:
                graph[module_of[file]].setdefault(needed, f"{file} has {name}")
    return graph


def cycle_in(graph: Graph) -> list[str]:
    """The places that make up one cycle, if there is any."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        modules = error.args[1][::-1]
        return [graph[module][needed] for module, needed in itertools.pairwise(modules)]
    return []


@pytest.mark.parametrize("crate", ["gp", "evolute", "cli"])
def test_the_top_modules_form_no_cycle(crate):
    cycle = cycle_in(graph_of(ROOT / "crates" / crate / "src"))
    assert not cycle, "; ".join(cycle)


@pytest.mark.parametrize(
    ("code", "is_cycle"),
    [
        ("use crate::high::High;", True),
        ("use crate::{Outside, high::{self, High}};", True),
        ("use crate::{\n    Outside,\n    Renamed,\n};", True),
        ("fn f() { let _ = '\"'; crate::Renamed::new(); }", True),
        ("use super::super::Renamed;", True),
        ("mod tests { use super::super::super::high; }", True),
        ("fn f() { crate::defined_in_lib() }", True),
        ("fn f(low: Low) { low.added_above() }", True),
        ("use super::Renamed; mod tests { use super::super::high; }", False),
        ("use crate::{Low, Outside};", False),
        ('/// [`crate::high`]\npub(crate) const A: &str = "crate::high";', False),
    ],
)
def test_a_cycle_is_found_however_it_is_written(tmp_path, code, is_cycle):
    (tmp_path / "low").mkdir()
    lib = "pub use {high::High as Renamed, low::Low, other::Outside}; fn defined_in_lib() {}"
    (tmp_path / "lib.rs").write_text(lib)
    (tmp_path / "high.rs").write_text("use crate::Low; impl Low { pub fn added_above() {} }")
    (tmp_path / "low" / "mod.rs").write_text("pub struct Low;")
    (tmp_path / "low" / "inner.rs").write_text(code)
    assert bool(cycle_in(graph_of(tmp_path))) == is_cycle
