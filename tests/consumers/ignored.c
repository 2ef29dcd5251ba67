/* Every way to submit a task, with the result ignored. It is compiled, never run. */
#include <tpool.h>

/* NOLINTBEGIN(clang-diagnostic-unused-result) */
int main(void)
{
    size_t taken;
    tpool_execute(NULL, NULL, NULL);                           /* warns */
    tpool_submit(NULL, NULL, NULL);                            /* warns */
    tpool_submit_with(NULL, NULL, TPOOL_REJECT_FAIL, 0, NULL); /* warns */
    tpool_submit_batch(NULL, NULL, 0, NULL, &taken);           /* warns */
    tpool_schedule(NULL, NULL, NULL, NULL);                    /* warns */
    return 0;
}
/* NOLINTEND(clang-diagnostic-unused-result) */
