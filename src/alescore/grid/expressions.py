"""Arithmetic on columns, read from text. It is never run as code."""

import ast
import re
from collections.abc import Callable

import numpy as np

from alescore.base.arrays import Floats
from alescore.base.errors import AlescoreError

_OPERATORS: dict[type, Callable[..., Floats]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "min": np.minimum,
    "max": np.maximum,
}
_MOST_CHARACTERS = 500

Lookup = Callable[[str], Floats]


def _value(node: ast.expr, lookup: Lookup) -> Floats:
    """Return the value of a node of an expression. Anything but arithmetic is refused."""
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return np.array(float(number))
        case ast.Name(id=name):
            return lookup(name)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            arguments = [operand]
        case ast.BinOp(left, how, right) | ast.Compare(left, [how], [right]) if (
            type(how) in _OPERATORS
        ):
            function = _OPERATORS[type(how)]
            arguments = [left, right]
        case ast.Call(ast.Name(name), given, []) if (
            name in _FUNCTIONS and len(given) == _FUNCTIONS[name].nin
        ):
            function = _FUNCTIONS[name]
            arguments = given
        case _:
            raise SyntaxError(f"{ast.unparse(node)!r} is not arithmetic")
    values = [_value(argument, lookup) for argument in arguments]
    with np.errstate(all="ignore"):  # a comparison with a missing value is missing too
        return np.where(np.isnan(sum(values)), np.nan, function(*values))


def evaluate(column: str, text: str, lookup: Lookup) -> Floats:
    """Return a name that is no identifier goes in backticks.

    >>> evaluate("c", "`a b` ** 2 - 1", {"a b": np.array([2.0, 3.0])}.__getitem__).tolist()
    [3.0, 8.0]
    """
    quoted = {f"_quoted{i}": name for i, name in enumerate(re.findall("`([^`]+)`", text))}
    stand_ins = iter(quoted)
    try:
        if len(text) > _MOST_CHARACTERS:
            raise SyntaxError(f"it has over {_MOST_CHARACTERS} characters")
        tree = ast.parse(re.sub("`[^`]+`", lambda _: next(stand_ins), text).strip(), mode="eval")
        return _value(tree.body, lambda name: lookup(quoted.get(name, name)))
    except (SyntaxError, OverflowError, ValueError) as error:
        if isinstance(error, AlescoreError):
            raise AlescoreError(f"In `derived` of {column!r}: {error}") from None
        raise AlescoreError(
            f"Cannot read `derived` of {column!r}: {error.args[0]}. Use columns, numbers, "
            f"+ - * / ** // %, comparisons, and {', '.join(_FUNCTIONS)}."
        ) from None
