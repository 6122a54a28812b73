"""Read the code of a DAG file's tasks for what cannot have the effect that its author meant.

Only what is certain from the source alone is reported.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from daglab.explain.syntax import is_decorated, own_nodes, task_functions
from daglab.record.diagnostics import Finding

_CHANGING_METHODS = ("append", "extend", "add", "update")
_FOR_AIRFLOW = r"Airflow(Skip|Fail)?Exception"
_IN_THE_CONTEXT = r"""(params|dag_run\.conf)|\w+\['params'\]|\w+\['dag_run'\]\.conf"""


def findings(tree: ast.Module) -> Iterator[Finding]:
    """Yield the mistakes inside the functions and the commands of tasks."""
    functions = task_functions(tree)
    for node in ast.walk(tree):
        yield from _caught_skip(node)
    for function, kind in functions.items():
        yield from _not_raised(function)
        yield from _generator(function)
        yield from _unchecked_command(function)
        yield from _changed_context(function, tree)
        yield from _always_true(function, kind)
    yield from _shared_environment(tree, functions)


def shared_variables(nodes: list[ast.AST], tree: ast.Module) -> Iterator[Finding]:
    """Yield a variable of a scope that one task's function changes, and that another task or a map only reads."""
    variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    uses = {function: _outer_names(function) for function in (task_functions(tree) if variables else ())}
    expansions = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".expand")]
    expanded = {ast.unparse(keyword.value) for call in expansions for keyword in call.keywords}
    for writer, (_, changed) in uses.items():
        for name in sorted(changed & variables & expanded):
            yield Finding("shared_variable", name, writer.lineno, ".expand()")
        for name in sorted(changed & variables):
            readers = [reader.name for reader, (read, changes) in uses.items() if name in read - changes]
            yield from (Finding("shared_variable", name, writer.lineno, reader) for reader in readers[:1])


def outer_placeholders(nodes: list[ast.AST], placeholders: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a placeholder of a scope that a task's function reads from there, and does not get as an argument."""
    for function in nodes:
        if isinstance(function, ast.FunctionDef) and is_decorated(function, "task"):
            source = ast.unparse(function)
            for name in sorted(_outer_names(function)[0] & placeholders.keys()):
                kind = placeholders[name]
                # A result prints as a template, which is filled in if it lands in the command of a `@task.bash`.
                may_work = kind == "template" or (kind == "result" and "@task.bash" in source)
                if not may_work and not re.search(rf"\b{name}\.(operator|resolve|key)\b", source):
                    yield Finding("outer_placeholder", name, function.lineno, kind)


def _outer_names(function: ast.FunctionDef) -> tuple[set[str], set[str]]:
    """Return the names from outside that a function reads, and those of them that it changes."""
    read, changed, own, declared = set(), set(), set(), set()
    for node in (node for part in (function.args, *function.body) for node in ast.walk(part)):
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                declared.update(names)
            case ast.Name(name, ast.Store()) | ast.arg(name):
                own.add(name)
            case ast.Name(name):
                read.add(name)
            case ast.Subscript(ast.Name(name), ctx=ast.Store()):
                changed.add(name)
            case ast.Call(ast.Attribute(ast.Name(name), method)) if method in _CHANGING_METHODS:
                changed.add(name)
    return read - (own - declared), (changed - own) | (own & declared)


def _caught_skip(node: ast.AST) -> Iterator[Finding]:
    """Yield a `try` whose only handler catches an exception that is meant for Airflow, and does not raise it again."""
    match node:
        case ast.Try(body, [ast.ExceptHandler(None | ast.Name("Exception")) as handler]):
            raises = [part for part in ast.walk(handler) if isinstance(part, ast.Raise)]
            if any(part.exc is None or ast.unparse(part.exc) == handler.name for part in raises):
                return
            raised = [ast.unparse(part) for part in own_nodes(ast.Module(body, [])) if isinstance(part, ast.Raise)]
            for name in re.findall(r"Airflow(?:Skip|Fail)Exception", " ".join(raised))[:1]:
                yield Finding("caught", name, handler.lineno)


def _not_raised(function: ast.FunctionDef) -> Iterator[Finding]:
    for node in own_nodes(function):
        if isinstance(node, ast.Expr | ast.Return) and node.value:
            name = ast.unparse(node.value).partition("(")[0].rpartition(".")[2]
            if re.fullmatch(_FOR_AIRFLOW, name):
                yield Finding("not_raised", name, node.lineno)


def _generator(function: ast.FunctionDef) -> Iterator[Finding]:
    """Yield a task's function that yields values. To yield an asset's `Metadata` is the one use that Airflow has."""
    yields = [node for node in own_nodes(function) if isinstance(node, ast.Yield | ast.YieldFrom)]
    if yields and not re.search("Metadata|outlets", ast.unparse(function)) and len(function.decorator_list) < 2:
        yield Finding("generator", function.name, yields[0].lineno)


def _unchecked_command(function: ast.FunctionDef) -> Iterator[Finding]:
    """Yield a command whose exit code nothing looks at. To write `check=False` shows that this is meant."""
    for node in own_nodes(function):
        match node:
            case ast.Expr(ast.Call(called, _, keywords)) if not {"check", None} & {given.arg for given in keywords}:
                if ast.unparse(called) in ("os.system", "subprocess.run", "subprocess.call"):
                    yield Finding("unchecked_command", ast.unparse(called), node.lineno)


def _changed_context(function: ast.FunctionDef, tree: ast.Module) -> Iterator[Finding]:
    """Yield a key that a task sets in its params, its conf or its context, and that the file names elsewhere too."""
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    context = function.args.kwarg.arg if function.args.kwarg else None
    for node in own_nodes(function):
        match node:
            case ast.Subscript(owner, ast.Constant(str(key)), ast.Store()):
                name, whole = ast.unparse(owner), ast.unparse(tree)
                is_the_runs = re.fullmatch(_IN_THE_CONTEXT, name) and re.split(r"\W", name)[0] in parameters
                if is_the_runs or (name == context and "map_index_template" not in whole):
                    read = rf"""(\[|\.get\()\\?['"]{re.escape(key)}\\?['"]|(params|conf)\.{re.escape(key)}\b"""
                    if len(re.findall(read, whole)) > len(re.findall(read, ast.unparse(function))):
                        yield Finding("changed_context", ast.unparse(node), node.lineno)


def _always_true(function: ast.FunctionDef, kind: str) -> Iterator[Finding]:
    """Yield a sensor's or a short circuit's answer that says False and is true to Python."""
    if not re.search(r"sensor$|short_circuit$|PythonSensor|ShortCircuitOperator", kind):
        return
    for node in own_nodes(function):
        match node:
            case ast.Return(ast.Constant("False" | "false") as value):
                yield Finding("always_true", ast.unparse(value), node.lineno)
            case ast.Return(ast.Tuple(parts) | ast.List(parts) | ast.Dict(values=parts)) if node.value:
                if any(isinstance(part, ast.Constant) and part.value is False for part in parts):
                    yield Finding("always_true", ast.unparse(node.value), node.lineno)


def _shared_environment(tree: ast.Module, functions: Mapping[ast.FunctionDef, str]) -> Iterator[Finding]:
    """Yield an environment variable that one task sets, and that another only reads."""
    commands = [node for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "bash_command"]
    tasks = [(command.lineno, ast.unparse(command)) for command in commands]
    tasks += [(function.lineno, ast.unparse(function)) for function in functions]
    for line, code in tasks:
        for name in dict.fromkeys(re.findall(r"(?:export +|environ\[')(\w+)(?:=|'\] = )", code)):
            reads, sets = rf"(\$\{{?|(environ\[|environ\.get\(|getenv\()'){name}\b", rf"\b{name}(=|'\] = )"
            is_given = re.search(rf"'{name}': ", ast.unparse(tree))  # in an `env`
            if not is_given and any(re.search(reads, other) and not re.search(sets, other) for _, other in tasks):
                yield Finding("shared_environment", name, line)
