/* Assertions that, unlike Criterion's, also work on other threads and in forked children. There a
 * failure prints its message and aborts, which fails the test as a crash. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <stdint.h>

#define FAIL_TEST(...) fail_test(__FILE__, __LINE__, __VA_ARGS__)
#define ASSERT_THAT(...) ((__VA_ARGS__) ? (void)0 : FAIL_TEST("false: %s", #__VA_ARGS__))

/* For integers. They print the value that they found. */
#define ASSERT_EQ(actual, expected) ASSERT_RELATION(actual, expected, '=', #actual)
#define ASSERT_GE(actual, least) ASSERT_RELATION(actual, least, '>', #actual)
#define ASSERT_LE(actual, most) ASSERT_RELATION(actual, most, '<', #actual)
#define ASSERT_RELATION(actual, bound, relation, text)                                             \
    assert_relation((int64_t)(actual), relation, (int64_t)(bound), text, __FILE__, __LINE__)

_Noreturn void fail_test(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void assert_relation(int64_t actual, char relation, int64_t bound, const char *expression,
                     const char *file, int line);

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
