"""What to start beside QSR. `ros2 launch` imports this with the system's Python: keep it bare."""

STRETCH_NAVIGATION = "ros2 launch stretch_nav2 navigation.launch.py map:=YOUR_MAP.yaml"
"""With the driver in navigation mode, the laser and AMCL."""
STRETCH_CAMERA = "ros2 launch stretch_core d435i_high_resolution.launch.py"

BESIDE = {"stretch": {"camera": STRETCH_CAMERA, "navigation": STRETCH_NAVIGATION}}


def start(driver: str, part: str, otherwise: str) -> str:
    """The beginning of a fix."""
    command = BESIDE.get(driver, {}).get(part)
    return f"Run '{command}'" if command else otherwise
