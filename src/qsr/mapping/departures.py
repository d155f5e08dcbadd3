"""Objects that have left the map: those that turn up elsewhere, and those that a person dismissed."""

from qsr.mapping.nearby import is_same, overlap
from qsr.mapping.updater import Proposal
from qsr.scene import reasons
from qsr.scene.holding import holder, unheld
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary


def carry_over(proposal: Proposal, store: MapStore, old: SceneObject, new: SceneObject) -> None:
    """Rewrite `proposal` so that `new` is `old`, moved. Either may be in the map already, or not."""
    objects, operations = store.scene.objects, proposal.operations
    new = objects.get(new.id, new)  # The map's frame may have moved since it arrived.
    entry = {name: getattr(new, name) for name in ("center", "size", "orientation", "description")}
    if "label" in old.pinned or new.label != old.label:
        entry["description"] = old.description if old.pinned else ""
    if holder(old):
        entry["attributes"] = unheld(old.attributes)
    if evidence := proposal.evidence.pop(new.id, None) or store.evidence(new.id):
        proposal.evidence[old.id] = evidence
    merged = [op for op in operations if isinstance(op, Remove) and op.merged_into == new.id]
    operations[:] = [
        op for op in operations if op not in merged and not (isinstance(op, Add) and op.object.id == new.id)
    ]
    if old.id in objects:
        operations.append(Edit(old.id, entry, reasons.MOVED))
    else:
        operations.append(Add(old.model_copy(update=entry), reasons.MOVED))
    if new.id in objects:
        operations.append(Remove(new.id, old.id, reasons.DUPLICATE))
    operations += [Remove(op.id, old.id, op.reason) for op in merged]


def was_dismissed(store: MapStore, vocabulary: Vocabulary, seen: SceneObject) -> bool:
    """Whether a person removed such a thing from this very place."""
    return any(overlap(seen, item) > 0.25 and is_same(vocabulary, seen, item) for item in dismissed(store))


def dismissed(store: MapStore) -> list[SceneObject]:
    history = store.scene.history
    return [event.object for event in history.removals(by=PERSON)] if history else []
