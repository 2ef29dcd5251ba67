#include <ctype.h>
#include <string.h>

#include "support/probe.h"

SUITE(priorities);

static probe tasks[200];
static size_t task_count;
static journal order;
static gate held;

/* Submits a task for each mark: digits are low, small letters normal and capitals high. */
static tpool_status submit_marks(tpool *pool, const char *marks)
{
    for (; *marks; marks++, task_count++) {
        probe *task = &tasks[task_count];
        *task = (probe){.journal = &order, .mark = *marks};
        task->task.priority = isdigit(*marks)   ? TPOOL_PRIORITY_LOW
                              : isupper(*marks) ? TPOOL_PRIORITY_HIGH
                                                : TPOOL_PRIORITY_NORMAL;
        tpool_status status = submit(pool, task);
        if (status != TPOOL_OK)
            return status;
    }
    return TPOOL_OK;
}

/* Returns the marks of the tasks that ran, in order. The rest must have been discarded. */
static const char *drain(tpool *pool)
{
    open_and_free(&held, pool);
    for (size_t i = 0; i < task_count; i++)
        ASSERT_ENDS(&tasks[i], strchr(order.text, tasks[i].mark) ? TPOOL_OK : TPOOL_DISCARDED);
    return order.text;
}

Test(priorities, p09_higher_runs_first_and_each_level_keeps_its_order)
{
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 9);
    ASSERT_OK(submit_marks(pool, "1aA2bBc3C"));
    ASSERT_STATUS(submit_marks(pool, "D"), TPOOL_FULL);
    cr_assert_str_eq(drain(pool), "ABCabc123");
}

static const char *drain_under_flood(const char *waiting, const char *flood)
{
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = TPOOL_UNBOUNDED);
    ASSERT_OK(submit_marks(pool, waiting));
    for (int i = 0; i < 100; i++)
        ASSERT_OK(submit_marks(pool, flood));
    return drain(pool);
}

Test(priorities, low_gets_a_turn_after_32_normal_tasks)
{
    const char *ran = drain_under_flood("12", "n");
    ASSERT_EQ(strcspn(ran, "1"), 32);
    ASSERT_EQ(strcspn(ran, "2"), 65);
}

Test(priorities, neither_lower_level_starves_under_high_tasks)
{
    const char *ran = drain_under_flood("1a", "H");
    ASSERT_EQ(strspn(ran, "H"), 32);
    ASSERT_EQ(strspn(ran + 32, "1a"), 2);
}

static int note_plain(void *unused)
{
    (void)unused;
    journal_write(&order, '.');
    return 0;
}

Test(priorities, a_high_task_overtakes_plain_ones_already_flowing)
{
    gate midway = {0};
    tpool *pool = HELD_POOL(&midway, .max_threads = 1, .queue_capacity = TPOOL_UNBOUNDED);
    for (int i = 0; i < 8; i++)
        ASSERT_OK(tpool_execute(pool, i == 3 ? gate_task : note_plain, &held));
    gate_open(&midway);
    gate_await(&held, 1);
    ASSERT_OK(submit_marks(pool, "1H"));
    cr_assert_str_eq(drain(pool), "...H....1");
}

Test(priorities, displace_takes_the_oldest_of_the_lowest_level_below)
{
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4, .displace = true);
    ASSERT_OK(submit_marks(pool, "a12b"));
    ASSERT_STATUS(submit_marks(pool, "3"), TPOOL_FULL);
    ASSERT_OK(submit_marks(pool, "A"));
    ASSERT_EQ(counter_get(&tasks[1].dones), 1);
    ASSERT_OK(submit_marks(pool, "c"));
    ASSERT_STATUS(submit_marks(pool, "d"), TPOOL_FULL);
    ASSERT_OK(submit_marks(pool, "B"));
    cr_assert_str_eq(drain(pool), "ABbc");
}

Test(priorities, discard_oldest_never_drops_a_higher_task_for_a_lower_one)
{
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 3,
                            .reject = TPOOL_REJECT_DISCARD_OLDEST);
    ASSERT_OK(submit_marks(pool, "Aa1"));
    /* 2 drops 1, b drops 2, 3 drops itself, c drops a. */
    ASSERT_OK(submit_marks(pool, "2b3c"));
    cr_assert_str_eq(drain(pool), "Abc");
}

Test(priorities, a_timer_keeps_its_priority)
{
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 3);
    probe timer = {.task.priority = TPOOL_PRIORITY_HIGH, .journal = &order, .mark = 'T'};
    ASSERT_OK(submit_marks(pool, "ab"));
    ASSERT_OK(schedule(pool, &timer));
    EVENTUALLY(stats_of(pool).queued == 3);
    cr_assert_str_eq(drain(pool), "Tab");
    ASSERT_ENDS(&timer, TPOOL_OK);
}
