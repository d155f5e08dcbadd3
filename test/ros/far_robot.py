"""A robot whose clock is wrong walks through a simulated room: far_robot.py FRAMES SKEW [compressed]."""

import sys
import time
from itertools import islice

import cv2
import numpy as np
import rclpy
from rclpy.duration import Duration
from sensor_msgs.msg import CompressedImage

from qsr.sim.home import make_home
from qsr.sim.recording import FRAME_RATE, SimulatedRecording
from qsr_ros.player import COLOR, DEPTH, Player, frame_messages


def compressed(messages):
    color, depth = messages.pop(COLOR), messages.pop(DEPTH)
    bgr = np.frombuffer(color.data, np.uint8).reshape(color.height, color.width, 3)[..., ::-1]
    png = cv2.imencode(".png", np.frombuffer(depth.data, np.uint16).reshape(depth.height, depth.width))[1]
    return messages | {
        f"{COLOR}/compressed": CompressedImage(
            header=color.header,
            format="rgb8; jpeg compressed bgr8",
            data=cv2.imencode(".jpg", bgr)[1].tobytes(),
        ),
        f"{DEPTH}/compressedDepth": CompressedImage(
            header=depth.header, format="16UC1; compressedDepth png", data=bytes(12) + png.tobytes()
        ),
    }


def main(count, skew, *options):
    rclpy.init()
    player = Player()
    start = player.node.get_clock().now() + Duration(seconds=float(skew))
    for index, frame in enumerate(islice(SimulatedRecording(make_home(3, rooms=1)), int(count))):
        due = time.monotonic() + 1 / FRAME_RATE
        messages = frame_messages(frame, (start + Duration(seconds=frame.stamp)).to_msg())
        messages = compressed(messages) if options else messages
        player.publish(messages)
        while index == 0 and not all(map(player.node.count_subscribers, messages)):
            player.spin(0.5)
        player.spin(due - time.monotonic() if index else 2)
        print(index, flush=True)
    player.spin(5)


if __name__ == "__main__":
    main(*sys.argv[1:])
