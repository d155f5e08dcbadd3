"""Stands in for message_filters: two inputs, paired as greedily as the real one pairs them."""

from rclpy.duration import Duration
from rclpy.time import Time


class SimpleFilter:
    def __init__(self):
        self._listeners = []

    def registerCallback(self, callback):
        self._listeners.append(callback)

    def signalMessage(self, *messages):
        for listener in self._listeners:
            listener(*messages)


class ApproximateTimeSynchronizer(SimpleFilter):
    def __init__(self, inputs, queue_size, slop):
        super().__init__()
        self.slop, self._size, self._held = Duration(seconds=slop), queue_size, ({}, {})
        for side, source in enumerate(inputs):
            source.registerCallback(lambda message, side=side: self._offer(side, message))

    def _offer(self, side, message):
        mine, theirs = self._held[side], self._held[1 - side]
        stamp = Time.from_msg(message.header.stamp).nanoseconds
        mine[stamp] = message
        if len(mine) > self._size:
            mine.pop(min(mine))
        partner = min(theirs, key=lambda other: abs(other - stamp), default=None)
        if stamp in mine and partner is not None and abs(partner - stamp) < self.slop.nanoseconds:
            pair = mine.pop(stamp), theirs.pop(partner)
            self.signalMessage(*(pair[::-1] if side else pair))
