#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <inttypes.h>
#include <stddef.h>

#include "support/random.h"
#include "support/suite.h"

struct bytes {
    size_t size;
    char data[4096];
};

/* Calls check for each case, with a generator seeded for that case alone. */
void fuzz(void (*check)(rng *random));

/* Names the seed that replays the case. It is silent on success, which keeps Criterion fast. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

#define PICK(random, array) ((array)[rng_below((random), sizeof(array) / sizeof *(array))])

void bytes_add(struct bytes *bytes, const char *data, size_t size);
void bytes_add_text(struct bytes *bytes, const char *text);

/* Damages input in a few places, at times with one of the tokens. */
void mutate(rng *random, struct bytes *input, const char *const *tokens, size_t token_count);

#endif
