"""The panoptic radiance field: colour, depth, class and instance from any pose."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qsr.field.model import Field as Field
    from qsr.field.model import Rendering as Rendering
    from qsr.field.training import train_field as train_field

# Loaded on first use, as they bring torch.
_HOMES = {"Field": "model", "Rendering": "model", "train_field": "training"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'qsr.field' has no attribute {name!r}")
    return getattr(import_module(f"qsr.field.{_HOMES[name]}"), name)
