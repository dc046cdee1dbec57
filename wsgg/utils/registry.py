"""Finding a model, a detector or a file format by its name."""

import importlib
from collections.abc import Callable, Sequence

from wsgg.utils.errors import UserError


class Registry[Entry]:
    """Named entries of one kind, ours and users' alike.

    An entry registers itself when its module is imported. Ours are imported on first use, so that
    a command can refuse a mistake without waiting for their libraries.
    """

    def __init__(self, kind: str, own_modules: Sequence[str]) -> None:
        self._kind, self._own_modules = kind, own_modules
        self._entries: dict[str, Entry] = {}

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A decorator. A name can be taken only once, but its owner may be run again."""

        def add(entry: Entry) -> Entry:
            taken = self._entries.get(name, entry)
            if _origin(taken) != _origin(entry):
                raise ValueError(f"the {self._kind} {name!r} is already {_origin(taken)}")
            self._entries[name] = entry
            return entry

        return add

    def entries(self) -> dict[str, Entry]:
        """All of them by name, in the order of their registration."""
        for module in self._own_modules:
            importlib.import_module(module)
        return dict(self._entries)

    def get(self, name: str) -> Entry:
        """The entry of this name. An unknown name is refused, with the known ones."""
        entries = self.entries()
        if name not in entries:
            raise UserError(
                f"there is no {self._kind} {name!r}, only {', '.join(sorted(entries))}; "
                "--imports names a module that has another"
            )
        return entries[name]


def _origin(entry: object) -> str:
    named = entry if hasattr(entry, "__qualname__") else type(entry)
    return f"{named.__module__}.{getattr(named, '__qualname__', '')}"
