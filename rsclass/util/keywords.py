"""Adapt errors and log messages, which name command-line flags, to callers in Python."""

import functools
import inspect
import logging
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

from rsclass.errors import OUT_OF_MEMORY_MESSAGE, RsclassError, is_out_of_memory
from rsclass.util.paths import TEMPORARY_RASTER_NAME, TEMPORARY_RASTER_PREFIX

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("rsclass")

_KEYWORDS_BY_FLAG = {"o": "output", "param": "params"}
_TEMPORARY_RASTER = re.compile(rf"\S*{TEMPORARY_RASTER_PREFIX}\w+.{TEMPORARY_RASTER_NAME}")
_FLAG = re.compile(
    r"""
    `[^`]*`  # a quoted command, which stays unchanged
    | (?<![^\s(]) (?:
        --param \s (?P<key> (?!is\b) \w+ )
        | (?: --(?P<long> [a-z]+ (?:-[a-z]+)* ) | -(?P<short> [ko] ) )
          (?: \s (?P<value> -?\d+ (?:\.\d+)? (?:e[+-]?\d+)? | auto | all | none ) (?![,-]\d) )?
    ) (?! [\w/\\-] | \.\w )  # not the start of a file name
    """,
    re.VERBOSE,
)


def replace_flags(
    message: str, switches: Collection[str] = (), aliases: Mapping[str, str] | None = None
) -> str:
    """Rewrite each flag as a keyword: `--min-area` as `min_area`, and `-k 5` as `k=5`.

    `switches` are the boolean keywords. `aliases` maps flags to keywords with another name.
    """
    keywords = _KEYWORDS_BY_FLAG | dict(aliases or {})

    def format_keyword(match: re.Match[str]) -> str:
        if match["key"]:
            return f"`params[{match['key']!r}]`"
        if not (flag := match["long"] or match["short"]):
            return match[0]
        keyword, value = keywords.get(flag, flag.replace("-", "_")), match["value"]
        if keyword.startswith("no_") or keyword in switches:
            assignment = f"{keyword.removeprefix('no_')}={not keyword.startswith('no_')}"
            return f"`{assignment}` {value or ''}".rstrip()
        if value:
            return f"`{keyword}={repr(value) if value.isalpha() else value}`"
        return f"`{keyword}`"

    return _FLAG.sub(format_keyword, _TEMPORARY_RASTER.sub("<DataArray>", message))


def translate_messages(function: Function, aliases: Mapping[str, str] | None = None) -> Function:
    """Wrap a public function, so that its errors and log messages name its keywords.

    An error that was caused by a failed allocation is raised as MemoryError.
    """
    parameters = inspect.signature(function).parameters.values()
    switches = {parameter.name for parameter in parameters if parameter.default is False}

    @functools.wraps(function)
    def call_function(*args: Any, **kwargs: Any) -> Any:
        def translate_record(record: logging.LogRecord) -> bool:
            record.msg, record.args = replace_flags(record.getMessage(), switches, aliases), ()
            return True

        log.addFilter(translate_record)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(replace_flags(OUT_OF_MEMORY_MESSAGE)) from error
            if isinstance(error, RsclassError):
                error.args = (replace_flags(str(error), switches, aliases),)
            raise
        finally:
            log.removeFilter(translate_record)

    return cast(Function, call_function)
