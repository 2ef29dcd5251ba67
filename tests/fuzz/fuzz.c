#include "fuzz.h"

#include <string.h>

static uint64_t case_seed;

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

void fuzz(void (*check)(rng *random))
{
    uint64_t first = from_environment("FUZZ_SEED", 1);
    uint64_t cases = from_environment("FUZZ_CASES", 20000);
    cr_assert_gt(cases, 0, "FUZZ_CASES must be a positive number");
    for (case_seed = first; case_seed - first < cases; case_seed++)
        check(&(rng){case_seed});
}

void fuzz_fail(const char *condition, const char *file, int line)
{
    cr_assert_fail("%s:%d: not %s; replay with FUZZ_SEED=%" PRIu64 " FUZZ_CASES=1", file, line,
                   condition, case_seed);
    abort();
}

static void insert(struct bytes *bytes, size_t at, const char *data, size_t size)
{
    REQUIRE(bytes->size + size < sizeof bytes->data);
    memmove(bytes->data + at + size, bytes->data + at, bytes->size - at);
    memcpy(bytes->data + at, data, size);
    bytes->size += size;
}

void bytes_add(struct bytes *bytes, const char *data, size_t size)
{
    insert(bytes, bytes->size, data, size);
}

void bytes_add_text(struct bytes *bytes, const char *text)
{
    bytes_add(bytes, text, strlen(text));
}

void mutate(rng *random, struct bytes *input, const char *const *tokens, size_t token_count)
{
    for (uint64_t edits = 1 + rng_below(random, 4); edits > 0; edits--) {
        size_t at = rng_below(random, input->size + 1);
        if (rng_one_in(random, 2)) {
            size_t cut = rng_below(random, 1 + (input->size - at < 8 ? input->size - at : 8));
            input->size -= cut;
            memmove(input->data + at, input->data + at + cut, input->size - at);
        }
        const char *token = tokens[rng_below(random, token_count)];
        if (rng_one_in(random, 2))
            insert(input, at, token, strlen(token));
        else if (rng_one_in(random, 2))
            insert(input, at, &(char){(char)rng_next(random)}, 1);
    }
}
