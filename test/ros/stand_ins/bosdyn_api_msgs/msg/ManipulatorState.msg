# Only the fields that QSR uses.
float64 gripper_open_percentage
bool is_gripper_holding_item
ManipulatorStateStowState stow_state
