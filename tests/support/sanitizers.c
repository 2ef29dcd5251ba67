/* Linked into every Criterion suite. Left alone, a sanitizer prints its report and the suite still
 * exits 0, because Criterion counts only failed assertions and crashes. */
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

/* The sanitizers call these before they have set themselves up. */
#define DEFAULT_OPTIONS(function, options)                                                         \
    EXPORTED const char *function(void);                                                           \
    __attribute__((no_sanitize("address", "thread", "undefined"))) const char *function(void)      \
    {                                                                                              \
        return options;                                                                            \
    }

DEFAULT_OPTIONS(__asan_default_options, "abort_on_error=1:detect_stack_use_after_return=1")
DEFAULT_OPTIONS(__ubsan_default_options, "halt_on_error=1:abort_on_error=1:print_stacktrace=1")
/* A forked child may start threads, and a test's process need not linger as it exits. */
DEFAULT_OPTIONS(__tsan_default_options,
                "halt_on_error=1:abort_on_error=1:die_after_fork=0:atexit_sleep_ms=0")

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1
#endif
#endif

#if defined(__SANITIZE_THREAD__) && defined(__x86_64__)
/* Criterion 2.4 picks the address of its shared arena with rand_r, usually inside the range that
 * ThreadSanitizer reserves, and then aborts. These values lead outside it. */
EXPORTED int rand_r(unsigned *seed)
{
    return (int)(0x350000 + (++*seed & 0x3fff));
}
#endif
