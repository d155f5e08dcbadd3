"""Topics that others publish: listing them, and subscribing in whatever way their publisher needs."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.exceptions import InvalidNamespaceException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_namespace import validate_namespace

from qsr.errors import InputError

PATIENCE = 1.5
"""Seconds that something may be missing before it is reported."""

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_QUEUE = 30  # a second of images: loading a model holds the interpreter lock for about that long


def published_topics(node: Node, *packages: str) -> dict[str, str]:
    """Name and type of the topics that other nodes publish with messages of these packages."""
    own = dict(node.get_publisher_names_and_types_by_node(node.get_name(), node.get_namespace()))
    return {
        name: kinds[0]
        for name, kinds in node.get_topic_names_and_types()
        if kinds[0].partition("/")[0] in packages and name not in own and node.count_publishers(name)
    }


def resolved(node: Node, topic: str | None) -> str | None:
    """The full name of a topic that a setting gives: a relative one is in the node's namespace."""
    return topic if not topic or topic.startswith("/") else f"{node.get_namespace().rstrip('/')}/{topic}"


def checked_namespace(given: str) -> str:
    try:
        validate_namespace(namespace := "/" + given.strip("/"))
    except InvalidNamespaceException:
        raise InputError(f"{namespace!r:.60} is not a ROS namespace") from None
    return namespace


class Input:
    """A subscription that keeps its latest message and knows when it went silent.

    With `once`, one message is enough for good, and a latched one is fetched.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kind: str,
        callback: Callable[[Any], None] = lambda message: None,
        *,
        once: bool = False,
    ) -> None:
        package, _, name = kind.split("/")
        self._type = getattr(import_module(f"{package}.msg"), name)
        self._node, self.topic, self._callback, self._once = node, topic, callback, once
        self.latest: Any = None
        self._flowing_since = self._heard = time.monotonic()
        self._subscription: Any = None
        self._policies: tuple[bool, bool] | None = None
        self.match_publishers()

    @property
    def flowing_for(self) -> float:
        """Seconds between the first and the last message since the latest silence."""
        return self._heard - self._flowing_since

    @property
    def reliable(self) -> bool:
        return bool(self._policies and self._policies[0])

    def match_publishers(self) -> None:
        """Be reliable only if every publisher is.

        A reliable reader hears nothing from a best-effort camera, and a best-effort reader loses a whole
        image with any one of its fragments.
        """
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic)]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = self._once and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if not offers or (reliable, latched) == self._policies:
            return
        self.close()
        self._policies = (reliable, latched)
        qos = QoSProfile(
            depth=_QUEUE,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(self._type, self.topic, self._on_message, qos)

    def silence(self) -> str | None:
        """What to tell a person, if messages are overdue."""
        quiet = time.monotonic() - self._heard
        if quiet < PATIENCE or (self._once and self.latest is not None):
            return None
        if not self._node.count_publishers(self.topic):
            return f"{self.topic} has lost its publisher"
        return f"{self.topic} is silent: it has a publisher, but nothing arrived for {quiet:.0f} s"

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)

    def _on_message(self, message: Any) -> None:
        now = time.monotonic()
        if self.latest is None or now - self._heard > PATIENCE:
            self._flowing_since = now
        self.latest, self._heard = message, now
        self._callback(message)
