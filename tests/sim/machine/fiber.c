/* Switches stacks. swapcontext costs a system call, so a context is used only to enter a new stack,
 * and _longjmp from then on. */
#undef _FORTIFY_SOURCE /* it forbids a jump to another stack */

#include <setjmp.h>
#include <ucontext.h>

#include "machine.h"

static struct {
    jmp_buf resume;
    bool entered;
} fibers[MAX_THREADS + 1];

static void enter(unsigned fiber)
{
    static ucontext_t context;
    CHECK(getcontext(&context) == 0);
    context.uc_stack.ss_sp = ram.stacks[fiber];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, run_threads_forever, 0);
    setcontext(&context);
}

void fiber_switch(unsigned from, unsigned to)
{
    if (from == to)
        return;
    fibers[from].entered = true;
    if (_setjmp(fibers[from].resume) != 0)
        return;
    if (fibers[to].entered)
        _longjmp(fibers[to].resume, 1);
    enter(to);
}
