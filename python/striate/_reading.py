"""The choices that a file does not make for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["pictures", "video", "sound", "arrays", "tables"]
Missing: TypeAlias = Literal["drop", "mean"]
Decimal: TypeAlias = Literal["point", "comma"]
Column: TypeAlias = str | int


@dataclass(kw_only=True)
class Reading:
    """The keywords of :func:`load`, as the core takes them."""

    axes: str | None = None
    variable: str | None = None
    kind: Kind | None = None
    parts: bool | None = None
    skip_unreadable: bool = False
    label: Column | None = None
    ignore: Sequence[Column] = ()
    keep: Sequence[Column] = ()
    header: bool | None = None
    missing: Missing | None = None
    decimal: Decimal | None = None

    def __post_init__(self) -> None:
        self.label = None if self.label is None else str(self.label)
        self.ignore, self.keep = _names(self.ignore), _names(self.keep)


def _names(columns: Sequence[Column]) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(column) for column in columns]
