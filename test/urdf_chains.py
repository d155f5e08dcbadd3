"""Forward kinematics, link by link as the makers' URDFs have them, to judge QSR's closed forms."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

Q, H = math.pi / 2, math.pi
X, Y, Z = np.eye(3)

# Each joint's name, offset, roll-pitch-yaw and axis. Stretch 3, from base_link to link_grasp_center.
STRETCH = [
    ("", (-0.067, 0.135, 0.0284), (Q, 0, 0), Z),
    ("joint_lift", (-0.0374, 0.1666, 0), (-Q, Q, 0), Z),
    ("", (-0.2547, 0, 0), (Q, 0, -Q), Z),
    ("wrist_extension", (0, 0, 3 * 0.013 - 0.0137), (0, 0, 0), Z),
    ("joint_wrist_yaw", (0.083, -0.0308, 0), (-Q, 0, H), -Z),
    ("", (0, 0, 0), (-H, 0, -Q), Z),
    ("joint_wrist_pitch", (0, -0.0195, -0.0305), (Q, 0, H), -Z),
    ("joint_wrist_roll", (-0.0189, -0.024, 0.0196), (H, Q, 0), Z),
    ("", (0, 0, 0.021), (0, 0, -H), Z),
    ("", (0, 0, 0.23), (-Q, -Q, 0), Z),
]
STRETCH_RANGES = {
    "joint_lift": (0.0, 1.1),
    "wrist_extension": (0.0, 0.52),
    "joint_wrist_yaw": (-1.34, 4.5),
    "joint_wrist_pitch": (-Q, 0.45),
    "joint_wrist_roll": (-2.91, 2.91),
}
# Spot, from body to hand.
SPOT = [
    ("sh0", (0.292, 0, 0.188), (0, 0, 0), Z),
    ("sh1", (0, 0, 0), (0, 0, 0), Y),
    ("el0", (0.3385, 0, 0), (0, 0, 0), Y),
    ("el1", (0.4033, 0, 0.075), (0, 0, 0), X),
    ("wr0", (0, 0, 0), (0, 0, 0), Y),
    ("wr1", (0, 0, 0), (0, 0, 0), X),
    ("", (0.19557, 0, 0), (0, 0, 0), X),
]
SPOT_RANGES = {
    "sh0": (-2.61, H),
    "sh1": (-H, 0.52),
    "el0": (0, H),
    "el1": (-2.79, 2.79),
    "wr0": (-1.83, 1.83),
    "wr1": (-2.87, 2.87),
}


def pose_at(place, yaw=0.0, pitch=0.0, roll=0.0):
    """A positive pitch points x down."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", (roll, pitch, yaw)).as_matrix(), place
    return pose


def forward(chain, joints):
    pose = np.eye(4)
    for name, offset, angles, axis in chain:
        pose = pose @ pose_at(offset, *angles[::-1])
        if name in ("joint_lift", "wrist_extension"):
            pose[:3, 3] += pose[:3, :3] @ axis * joints[name]
        elif name:
            pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(axis * joints[name]).as_matrix()
    return pose


def spot_tips(degrees):
    """The face of the fixed jaw and the tip of the finger, in the hand's frame, from the gripper's meshes."""
    hinge = np.array([0.11745 - 0.19557, 0, 0.01482])
    finger = hinge + Rotation.from_euler("y", -degrees, degrees=True).apply((0.118, 0, -0.0505))
    return np.array([0.04, 0, -0.0357]), finger
