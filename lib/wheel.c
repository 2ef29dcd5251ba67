#include "wheel.h"

#include <string.h>

struct wheel_place {
    unsigned level, digit;
};

static struct wheel_place place_of(const struct wheel *wheel, tpool__time due)
{
    uint64_t difference = (uint64_t)(due ^ wheel->base) | 1;
    unsigned level = (unsigned)(63 - __builtin_clzll(difference)) / WHEEL_DIGIT_BITS;
    unsigned digit = (unsigned)((uint64_t)due >> (level * WHEEL_DIGIT_BITS)) % WHEEL_BUCKETS;
    return (struct wheel_place){level, digit};
}

static struct wheel_bucket *first_bucket(struct wheel *wheel, struct wheel_place *place)
{
    for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
        if (wheel->occupied[level]) {
            *place = (struct wheel_place){level, (unsigned)__builtin_ctzll(wheel->occupied[level])};
            return &wheel->buckets[level][place->digit];
        }
    }
    return NULL;
}

static void vacate(struct wheel *wheel, struct wheel_place place)
{
    wheel->occupied[place.level] &= ~(UINT64_C(1) << place.digit);
}

void tpool__wheel_init(struct wheel *wheel, tpool__time now)
{
    wheel->base = now;
    memset(wheel->occupied, 0, sizeof wheel->occupied);
}

void tpool__wheel_insert(struct wheel *wheel, struct wheel_node *node)
{
    if (node->due < wheel->base)
        node->due = wheel->base;
    struct wheel_place place = place_of(wheel, node->due);
    struct wheel_bucket *bucket = &wheel->buckets[place.level][place.digit];
    uint64_t bit = UINT64_C(1) << place.digit;
    if (!(wheel->occupied[place.level] & bit)) {
        wheel->occupied[place.level] |= bit;
        list_init(&bucket->nodes);
        bucket->earliest = node->due;
    } else if (node->due < bucket->earliest) {
        bucket->earliest = node->due;
    }
    list_append(&bucket->nodes, &node->link);
}

void tpool__wheel_remove(struct wheel *wheel, struct wheel_node *node)
{
    if (node->link.next == node->link.previous)
        vacate(wheel, place_of(wheel, node->due));
    list_remove(&node->link);
}

struct wheel_node *tpool__wheel_first_due(struct wheel *wheel, tpool__time now)
{
    struct wheel_place place;
    struct wheel_bucket *bucket;
    while ((bucket = first_bucket(wheel, &place)) != NULL && bucket->earliest <= now) {
        if (place.level == 0)
            return CONTAINER_OF(bucket->nodes.next, struct wheel_node, link);
        wheel->base = bucket->earliest;
        vacate(wheel, place);
        LIST_FOR_EACH (link, &bucket->nodes)
            tpool__wheel_insert(wheel, CONTAINER_OF(link, struct wheel_node, link));
    }
    return NULL;
}

struct wheel_node *tpool__wheel_any(struct wheel *wheel)
{
    struct wheel_place place;
    struct wheel_bucket *bucket = first_bucket(wheel, &place);
    return bucket ? CONTAINER_OF(bucket->nodes.next, struct wheel_node, link) : NULL;
}

tpool__time tpool__wheel_next(struct wheel *wheel)
{
    struct wheel_place place;
    struct wheel_bucket *bucket = first_bucket(wheel, &place);
    return bucket ? bucket->earliest : TPOOL_FOREVER;
}
