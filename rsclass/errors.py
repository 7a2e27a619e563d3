"""Exception types. Each message is one line that names the file, the cause and the remedy."""

import errno
import logging
import re

OUT_OF_MEMORY_MESSAGE = "Out of memory. Reduce --jobs, --bands or --sample."

# Libraries that report a failed allocation with a general exception type: its name, and its texts.
_ALLOCATION_FAILURE_TEXTS = {
    "CPLE_OutOfMemoryError": ("",),
    "CPLE_AppDefinedError": ("cannot allocate", "out of memory", "no space for", "bad_alloc"),
    "ImportError": ("failed to map segment", "cannot allocate memory"),
    "OSError": ("failed to map segment",),
    "RuntimeError": ("can't start new thread", "can't allocate", "bad_alloc"),
}

# pathlib reduces the "//" of a URL to one separator. Punctuation after a query is retained.
_URL_START = r"(?:\b[a-z][a-z0-9+]+:[/\\]{1,2})"
_USER_INFO = re.compile(rf"({_URL_START})[^\s/?]*@", re.IGNORECASE)
_QUERY_END = r"\S*?(?=[:;,.)'\"]*(?:\s|$))"
_URL_QUERY = re.compile(rf"((?:{_URL_START}|/vsi)[^\s?]*)\?{_QUERY_END}", re.IGNORECASE)
_BARE_QUERY = re.compile(rf"(?<=\S)\?[\w.%-]+={_QUERY_END}")  # after a file name or request path


def redact_secrets(text: str) -> str:
    """Remove the user name, password and query string of every URL in `text`."""
    return _USER_INFO.sub(r"\1", _BARE_QUERY.sub("", _URL_QUERY.sub(r"\1", text)))


def redact_log_record(record: logging.LogRecord) -> bool:
    """A logging filter that applies `redact_secrets`."""
    record.msg, record.args = redact_secrets(record.getMessage()), ()
    return True


logging.getLogger("rsclass").addFilter(redact_log_record)


class RsclassError(Exception):
    """Base class of the errors that rsclass raises. The message never contains a URL's secrets."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class OptionError(RsclassError, ValueError):
    """A setting is out of range, or settings contradict each other."""


class SceneError(RsclassError):
    """Imagery cannot be read or used."""


class OutsideAreaError(SceneError):
    """A scene has no pixel within --aoi or --bounds."""


class OutsideDatesError(OutsideAreaError):
    """A scene was not acquired within --dates."""


class DataError(RsclassError, ValueError):
    """Rows or pixels cannot be clustered or scored."""


class TableError(RsclassError):
    """A CSV or vector file cannot be read or used."""


class ModelError(RsclassError):
    """A model file is damaged, or the model does not match the scene."""


class OutputError(RsclassError):
    """An output cannot be written, or writing it would destroy existing data."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error`, or an exception that led to it, is a failed allocation."""
    while error:
        texts = _ALLOCATION_FAILURE_TEXTS.get(type(error).__name__, ())
        if (
            isinstance(error, MemoryError)
            or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
            or any(text in str(error).lower() for text in texts)
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
