"""From an instruction to steps that a critic has passed. Nothing here moves a robot."""
