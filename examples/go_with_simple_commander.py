"""Ask QSR about an object, and drive to it with Nav2's simple commander.

python3 examples/go_with_simple_commander.py the red mug
"""

import sys

import rclpy
from nav2_simple_commander.robot_navigator import BasicNavigator, TaskResult
from qsr_interfaces.srv import Approach, Query
from rclpy.signals import SignalHandlerOptions


def ask(node, kind, service, **fields):
    """The reply, if it is `found`: no other may move a robot."""
    client = node.create_client(kind, service)
    if not client.wait_for_service(timeout_sec=10):
        sys.exit(f"nothing serves {service}")
    future = client.call_async(kind.Request(**fields))
    rclpy.spin_until_future_complete(node, future, timeout_sec=30)
    if (reply := future.result()) is None:
        sys.exit(f"{service} did not answer")
    if reply.status != "found":
        sys.exit(f"{reply.status}: {reply.text}")
    return reply


def main():
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # so that Ctrl-C can still cancel the goal
    # No waitUntilNav2Active(): it waits for AMCL, and may publish an initial pose.
    navigator = BasicNavigator()
    answer = ask(navigator, Query, "qsr/query", text=" ".join(sys.argv[1:]))
    # The match's centre is inside the object. These poses are beside it, and face it.
    approach = ask(navigator, Approach, "qsr/approach", id=answer.matches[0].id)
    print(approach.text)
    if not navigator.goToPose(approach.poses[0]):
        sys.exit("Nav2 rejected the goal")
    try:
        while not navigator.isTaskComplete():
            pass
    except KeyboardInterrupt:
        navigator.cancelTask()
        sys.exit("cancelled")
    if navigator.getResult() != TaskResult.SUCCEEDED:
        sys.exit("Nav2 did not get there")
    print("Nav2 reports success")


if __name__ == "__main__":
    main()
