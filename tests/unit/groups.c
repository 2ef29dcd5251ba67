/* Waiting for, counting and cancelling sets of tasks. */
#include "support/background.h"

SUITE(groups);

Test(groups, a_wait_covers_members_in_several_pools)
{
    tpool *pools[] = {NEW_POOL(.max_threads = 1), NEW_POOL(.max_threads = 1)};
    tpool_group *group;
    ASSERT_OK(tpool_group_new(&group));
    ASSERT_OK(tpool_group_wait(group, 0));
    gate held[2] = {0};
    probe members[2];
    for (int i = 0; i < 2; i++) {
        members[i] = (probe){.task.group = group, .hold = &held[i]};
        ASSERT_OK(submit(pools[i], &members[i]));
    }
    background waiters[2];
    for (int i = 0; i < 2; i++)
        start_blocked_call(&waiters[i], call_group_wait, group);

    open_and_free(&held[0], pools[0]);
    ASSERT_STATUS(tpool_group_wait(group, TPOOL_MS(2)), TPOOL_TIMEOUT);
    ASSERT_EQ(group_stats_of(group).pending, 1);
    open_and_free(&held[1], pools[1]);
    for (int i = 0; i < 2; i++)
        ASSERT_OK(finish_call(&waiters[i]));
    ASSERT_EQ(group_stats_of(group).succeeded, 2);
    ASSERT_THAT(group_stats_of(group).first_failure.arg == NULL);
    ASSERT_ALL_END(members, TPOOL_OK);
    tpool_group_free(group);
}

Test(groups, counts_each_outcome_and_keeps_the_first_failure)
{
    gate held = {0};
    tpool *pool =
        HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4, .reject = TPOOL_REJECT_DISCARD);
    tpool_group *group = NEW_GROUP(0);
    probe members[6] = {[1].returns = 1, [2].returns = 2, [5].task.expire_after = 1};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i].task.group = group;
    submit_all(pool, members, 5);
    ASSERT_THAT(tpool_future_cancel(members[3].future));
    ASSERT_OK(submit(pool, &members[5]));
    EVENTUALLY(group_stats_of(group).expired == 1);
    open_and_free(&held, pool);

    ASSERT_STATUS(tpool_group_wait(group, 0), TPOOL_DISCARDED);
    tpool_group_stats stats = group_stats_of(group);
    ASSERT_THAT(stats.succeeded == 1 && stats.failed == 2 && stats.cancelled == 1);
    ASSERT_THAT(stats.discarded == 1 && stats.shed == 0 && stats.pending == 0);
    ASSERT_THAT(stats.first_failure.arg == &members[4]);
    ASSERT_STATUS(stats.first_failure.outcome, TPOOL_DISCARDED);
    ASSERT_THAT(stats.first_success.arg == NULL);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        ASSERT_THAT(outcome_of(&members[i]) != TPOOL_TIMEOUT);
    tpool_group_free(group);
}

static void run_member(tpool *pool, tpool_group *group, int returns, tpool_status outcome)
{
    probe member = {.task.group = group, .returns = returns};
    ASSERT_OK(submit(pool, &member));
    ASSERT_ENDS(&member, outcome);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
}

Test(groups, only_a_wait_ends_a_round_and_only_a_new_member_clears_it)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    run_member(pool, group, 5, TPOOL_FAILED);
    run_member(pool, group, 0, TPOOL_OK);
    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), TPOOL_FAILED);
    ASSERT_EQ(group_stats_of(group).first_failure.result, 5);

    tpool_group_cancel(group);
    ASSERT_STATUS(tpool_submit(pool, &(tpool_task){.group = group}, NULL), TPOOL_INVALID);
    ASSERT_EQ(group_stats_of(group).failed, 1);

    run_member(pool, group, 0, TPOOL_OK);
    ASSERT_OK(tpool_group_wait(group, PATIENCE));
    ASSERT_EQ(group_stats_of(group).succeeded, 1);
    ASSERT_EQ(group_stats_of(group).failed, 0);
    ASSERT_STATUS(group_stats_of(group).first_failure.outcome, TPOOL_OK);
    tpool_group_free(group);
    tpool_free(pool);
}

Test(groups, p01_a_refused_task_does_not_begin_a_round)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    run_member(pool, group, 0, TPOOL_OK);
    ASSERT_OK(tpool_group_wait(group, PATIENCE));
    gate held = {0};
    hold_workers(pool, &held, 1);
    probe refused = {.task.group = group};
    ASSERT_STATUS(submit(pool, &refused), TPOOL_FULL);
    ASSERT_EQ(group_stats_of(group).succeeded, 1);
    open_and_free(&held, pool);
    tpool_group_free(group);
}

static tpool_group *tree;

static int branch(void *depth)
{
    tpool_task child = {.run = branch, .arg = (void *)((intptr_t)depth - 1), .group = tree};
    for (int i = 0; depth && i < 3; i++)
        ASSERT_OK(tpool_submit(tpool_current(), &child, NULL));
    return 0;
}

Test(groups, members_may_add_members)
{
    tpool *pool = NEW_POOL(.max_threads = 3, .queue_capacity = TPOOL_UNBOUNDED);
    tree = NEW_GROUP(0);
    ASSERT_OK(
        tpool_submit(pool, &(tpool_task){.run = branch, .arg = (void *)7, .group = tree}, NULL));
    ASSERT_OK(tpool_group_wait(tree, PATIENCE));
    ASSERT_EQ(group_stats_of(tree).succeeded, 3280);
    tpool_group_free(tree);
    tpool_free(pool);
}

Test(groups, cancel_reaches_every_member_and_nothing_else)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 4);
    tpool *paused = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    tpool_lane *lane = new_lane(pool, 1, 0);
    gate held = {0};
    probe running = {.task.group = group, .hold = &held, .in_run = sleep_until_stopped};
    probe waiting[4] = {[1].task.lane = lane, [3].timer.delay = AN_HOUR};
    probe outsider = {.in_run = expect_no_stop};
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        waiting[i].task.group = group;
    ASSERT_OK(submit(pool, &running));
    gate_await(&held, 1);
    submit_all(pool, waiting, 2);
    ASSERT_OK(submit(pool, &outsider));
    tpool_pause(paused);
    ASSERT_OK(submit(paused, &waiting[2]));
    ASSERT_OK(schedule(paused, &waiting[3]));

    tpool_group_cancel(group);
    ASSERT_EQ(group_stats_of(group).cancelled, 4);
    ASSERT_ALL_END(waiting, TPOOL_CANCELLED);
    open_and_free(&held, pool);
    ASSERT_ENDS(&running, TPOOL_OK);
    ASSERT_ENDS(&outsider, TPOOL_OK);
    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), TPOOL_CANCELLED);
    tpool_group_free(group);
    tpool_lane_free(lane);
    tpool_free(paused);
}

static void retry_from_done(probe *self)
{
    probe retry = {.task.group = self->task.group};
    ASSERT_STATUS(submit(self->pool, &retry), TPOOL_CLOSED);
    ASSERT_STATUS(schedule(self->pool, &retry), TPOOL_CLOSED);
    ASSERT_UNTOUCHED(&retry);
}

Test(groups, a_cancelled_round_cancels_latecomers_until_it_ends)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    run_member(pool, group, 0, TPOOL_OK);
    tpool_group_cancel(group);

    probe late[] = {{.task.group = group, .in_done = retry_from_done},
                    {.task.group = group, .timer.delay = AN_HOUR}};
    ASSERT_OK(submit(pool, &late[0]));
    ASSERT_OK(schedule(pool, &late[1]));
    ASSERT_EQ(group_stats_of(group).cancelled, 2);
    ASSERT_ALL_END(late, TPOOL_CANCELLED);
    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), TPOOL_CANCELLED);

    run_member(pool, group, 0, TPOOL_OK);
    tpool_group_free(group);
    tpool_free(pool);
}

Test(groups, a_cancelled_round_needs_no_room_and_costs_no_other_task_its_place)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    tpool_group *group = NEW_GROUP(0);
    probe member = {.task.group = group}, outsider = {0};
    ASSERT_OK(submit(pool, &member));
    tpool_group_cancel(group);
    ASSERT_OK(submit(pool, &outsider));

    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++) {
        probe late = {.task.group = group};
        ASSERT_OK(tpool_submit_with(pool, task_of(pool, &late), policy, PATIENCE, &late.future));
        ASSERT_ENDS(&late, TPOOL_CANCELLED);
    }
    open_and_free(&held, pool);
    ASSERT_ENDS(&member, TPOOL_CANCELLED);
    ASSERT_ENDS(&outsider, TPOOL_OK);
    tpool_group_free(group);
}

/* One member runs until it is stopped. The other worker runs one that returns first, then one that
 * returns second, which must stop the group before the last two start. */
static tpool_group_stats stop_at_second(tpool_group_stop stop, int first, int second,
                                        tpool_status verdict)
{
    tpool *pool = NEW_POOL(.max_threads = 2, .queue_capacity = 4);
    tpool_group *group = NEW_GROUP(.stop = stop);
    gate held = {0};
    probe members[5] = {{.hold = &held, .in_run = sleep_until_stopped, .returns = first},
                        {.hold = &held, .returns = first},
                        {.returns = second}};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i].task.group = group;
    submit_all(pool, members, COUNT_OF(members));
    gate_await(&held, 2);
    gate_open(&held);

    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), verdict);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        ASSERT_ENDS(&members[i], i > 2                ? TPOOL_CANCELLED
                                 : members[i].returns ? TPOOL_FAILED
                                                      : TPOOL_OK);
    tpool_group_stats stats = group_stats_of(group);
    ASSERT_THAT((second ? stats.first_failure.arg : stats.first_success.arg) == &members[2]);
    tpool_group_free(group);
    tpool_free(pool);
    return stats;
}

Test(groups, can_stop_at_the_first_failure)
{
    ASSERT_EQ(stop_at_second(TPOOL_GROUP_STOP_ON_FAILURE, 0, 9, TPOOL_FAILED).succeeded, 2);
}

Test(groups, can_stop_at_the_first_success)
{
    ASSERT_EQ(stop_at_second(TPOOL_GROUP_STOP_ON_SUCCESS, 9, 0, TPOOL_OK).failed, 2);
}

Test(groups, a_race_that_nobody_wins_gives_the_first_failure)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(.stop = TPOOL_GROUP_STOP_ON_SUCCESS);
    run_member(pool, group, 1, TPOOL_FAILED);
    run_member(pool, group, 2, TPOOL_FAILED);
    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), TPOOL_FAILED);
    ASSERT_EQ(group_stats_of(group).first_failure.result, 1);
    tpool_group_free(group);
    tpool_free(pool);
}

Test(groups, a_dropped_member_is_a_failure_and_stops_any_number_of_others)
{
    enum {
        MEMBERS = 100000
    };
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = MEMBERS);
    tpool_task member = {.run = empty_task,
                         .group = NEW_GROUP(.stop = TPOOL_GROUP_STOP_ON_FAILURE)};
    for (int i = 0; i < MEMBERS; i++)
        ASSERT_OK(tpool_submit(pool, &member, NULL));
    ASSERT_OK(tpool_submit_with(pool, &member, TPOOL_REJECT_DISCARD, 0, NULL));
    ASSERT_STATUS(tpool_group_wait(member.group, PATIENCE), TPOOL_DISCARDED);
    ASSERT_EQ(group_stats_of(member.group).cancelled, MEMBERS);
    tpool_group_free(member.group);
    open_and_free(&held, pool);
}

Test(groups, an_unknown_stop_is_invalid)
{
    tpool_group *group;
    ASSERT_STATUS(tpool_group_new_with(&(tpool_group_config){.stop = (tpool_group_stop)3}, &group),
                  TPOOL_INVALID);
}
