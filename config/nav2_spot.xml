<!-- Nav2's own tree recovers by erasing the costmaps, which here hold all that is known of the floor, and by spinning,
     for which a long robot seldom has room. This one waits, or backs off. It suits Humble and Jazzy. -->
<root BTCPP_format="4" main_tree_to_execute="Spot">
  <BehaviorTree ID="Spot">
    <RecoveryNode number_of_retries="3">
      <PipelineSequence>
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased"/>
        </RateController>
        <FollowPath path="{path}" controller_id="FollowPath"/>
      </PipelineSequence>
      <ReactiveFallback>
        <GoalUpdated/>
        <RoundRobin>
          <Wait wait_duration="2"/>
          <BackUp backup_dist="0.3" backup_speed="0.15"/>
        </RoundRobin>
      </ReactiveFallback>
    </RecoveryNode>
  </BehaviorTree>
</root>
