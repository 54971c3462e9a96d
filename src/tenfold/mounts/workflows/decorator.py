"""The mark that makes a function a workflow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload
from weakref import WeakSet

F = TypeVar("F", bound=Callable[..., Any])

MARK = "_tenfold_workflow"
LONGEST_SECONDS = 86_400


@dataclass(frozen=True, eq=False)
class Marked:
    function: Callable[..., Any]
    risk: str
    timeout: float | None


ALL_MARKED: WeakSet[Marked] = WeakSet()  # so that one that cannot be found is reported


@overload
def workflow(function: F, /) -> F: ...
@overload
def workflow(*, risk: str = "", timeout: float | None = None) -> Callable[[F], F]: ...
def workflow(function: F | None = None, /, *, risk: str = "", timeout: float | None = None) -> F | Callable[[F], F]:
    """Show a function in the `workflows` folder to the agent. It can still be called as before.

    `risk` is shown to the model and to whoever approves a run. `timeout` is in seconds.
    """
    if not (isinstance(risk, str) and (function is None or callable(function))):
        raise TypeError('Write @workflow, or @workflow(risk="What could go wrong.")')
    if timeout is not None and not 0 < timeout <= LONGEST_SECONDS:
        raise ValueError(f"A workflow's timeout is above 0 and at most {LONGEST_SECONDS:,} seconds.")

    def mark(function: F) -> F:
        setattr(function, MARK, marked := Marked(function, risk, timeout))
        ALL_MARKED.add(marked)
        return function

    return mark if function is None else mark(function)
