#include "ring.h"

static uint64_t segment_number(uint64_t position)
{
    return position / TPOOL__SEGMENT_SLOTS;
}

static struct segment **directory_entry(const struct ring *ring, uint64_t number)
{
    return &ring->directory[number & (ring->directory_size - 1)];
}

static struct slot *slot_at(const struct ring *ring, uint64_t position)
{
    struct segment *segment = *directory_entry(ring, segment_number(position));
    return &segment->slots[position % TPOOL__SEGMENT_SLOTS];
}

static uint64_t full_position(const struct ring *ring, uint32_t position)
{
    return ring->head + (uint32_t)(position - (uint32_t)ring->head);
}

/* Makes the spare the segment of the tail, which stands at a segment's start. */
static void open_spare(struct ring *ring)
{
    struct segment *segment = ring->spare;
    ring->spare = NULL;
    for (size_t i = 0; i < RING_PREFETCH_SLOTS && i < TPOOL__SEGMENT_SLOTS; i += 4)
        tpool__prefetch_write(&segment->slots[i]);
    tpool__store(&segment->slots[0].what, SLOT_EMPTY, memory_order_relaxed);
    segment->holders = 1;
    tpool__store(&segment->first, ring->tail, memory_order_relaxed);
    *directory_entry(ring, segment_number(ring->tail)) = ring->tail_segment = segment;
}

static bool allocate_spare(struct ring *ring)
{
    if (!ring->spare)
        ring->spare = tpool__alloc(sizeof(struct segment));
    return ring->spare != NULL;
}

static void retire_segments(struct ring *ring, uint64_t first_number, uint64_t end_number)
{
    for (uint64_t number = first_number; number < end_number; number++) {
        struct segment **entry = directory_entry(ring, number);
        /* A reader that slept while the head's low bits came round again must not match it. */
        tpool__store(&(*entry)->first, SEGMENT_RETIRED, memory_order_relaxed);
        tpool__ring_unpin(entry);
    }
}

static void replace_directory(struct ring *ring, struct segment **directory, size_t size)
{
    if (ring_has_grown(ring))
        tpool__dealloc(ring->directory);
    ring->directory = directory;
    ring->directory_size = size;
}

static bool grow_directory(struct ring *ring)
{
    size_t size = ring->directory_size * 2;
    struct segment **directory = tpool__alloc(size * sizeof(struct segment *));
    if (!directory)
        return false;
    for (uint64_t n = segment_number(ring->head); n <= segment_number(ring->tail); n++)
        directory[n & (size - 1)] = *directory_entry(ring, n);
    replace_directory(ring, directory, size);
    return true;
}

bool tpool__ring_init(struct ring *ring)
{
    *ring =
        (struct ring){.directory = ring->small_directory, .directory_size = RING_SMALL_DIRECTORY};
    if (!allocate_spare(ring))
        return false;
    open_spare(ring);
    return true;
}

void tpool__ring_destroy(struct ring *ring)
{
    retire_segments(ring, segment_number(ring->head), segment_number(ring->tail) + 1);
    replace_directory(ring, ring->small_directory, RING_SMALL_DIRECTORY);
    tpool__dealloc(ring->spare);
}

bool tpool__ring_reserve(struct ring *ring)
{
    if (ring_segment_room(ring) > 0)
        return true;
    if (ring->tail - ring->head >= RING_MOST_ENTRIES)
        return false;
    uint64_t segments = segment_number(ring->tail) - segment_number(ring->head) + 1;
    return (segments < ring->directory_size || grow_directory(ring)) && allocate_spare(ring);
}

uint64_t tpool__ring_push(struct ring *ring, struct entry entry)
{
    ring_push_within_segment(ring, entry);
    if (ring->tail % TPOOL__SEGMENT_SLOTS == 0)
        open_spare(ring);
    return ring->tail - 1;
}

void tpool__ring_advance(struct ring *ring, uint64_t head)
{
    TPOOL__ASSERT(head >= ring->head && head <= ring->tail);
    retire_segments(ring, segment_number(ring->head), segment_number(head));
    ring->head = head;
}

bool tpool__ring_holds(const struct ring *ring, uint32_t position, struct entry entry)
{
    uint64_t full = full_position(ring, position);
    if (full >= ring->tail)
        return false;
    struct entry found = slot_read(slot_at(ring, full));
    return found.what == entry.what && found.arg == entry.arg;
}

uintptr_t tpool__ring_peek(const struct ring *ring)
{
    return slot_read(slot_at(ring, ring->head)).what;
}

static void skip_removed(struct ring *ring)
{
    uint64_t head = ring->head;
    while (ring->removed > 0 && slot_read(slot_at(ring, head)).what == SLOT_REMOVED) {
        ring->removed--;
        head++;
    }
    tpool__ring_advance(ring, head);
}

struct entry tpool__ring_front(struct ring *ring)
{
    TPOOL__ASSERT(ring_count(ring) > 0);
    skip_removed(ring);
    return slot_read(slot_at(ring, ring->head));
}

/* The head's slot is in use and stays. Readers have never pinned the segments that this frees. */
static void close_gaps(struct ring *ring, void (*moved)(struct entry entry, uint64_t position))
{
    uint64_t to = ring->head + 1;
    for (uint64_t from = to; from < ring->tail; from++) {
        struct entry entry = slot_read(slot_at(ring, from));
        slot_write(slot_at(ring, from), (struct entry){SLOT_EMPTY, NULL});
        if (entry.what != SLOT_REMOVED) {
            slot_write(slot_at(ring, to), entry);
            moved(entry, to++);
        }
    }
    retire_segments(ring, segment_number(to) + 1, segment_number(ring->tail) + 1);
    ring->tail = to;
    ring->tail_segment = *directory_entry(ring, segment_number(to));
    ring->removed = 0;
}

void tpool__ring_remove(struct ring *ring, uint32_t position,
                        void (*moved)(struct entry entry, uint64_t position))
{
    uint64_t full = full_position(ring, position);
    if (full == ring->head) {
        tpool__ring_advance(ring, full + 1);
    } else {
        tpool__store(&slot_at(ring, full)->what, SLOT_REMOVED, memory_order_relaxed);
        ring->removed++;
    }
    skip_removed(ring);
    /* Each pass is paid for by the removals since the last one. */
    if (ring->removed > ring_count(ring) + TPOOL__SEGMENT_SLOTS)
        close_gaps(ring, moved);
}

/* The last segment of a burst lies at the top of the heap, and would keep the allocator from
 * returning everything below it. So the ring moves to a new one. */
void tpool__ring_shrink(struct ring *ring)
{
    TPOOL__ASSERT(ring_count(ring) == 0);
    skip_removed(ring);
    if (!allocate_spare(ring))
        return;
    uint64_t number = segment_number(ring->tail);
    retire_segments(ring, number, number + 1);
    replace_directory(ring, ring->small_directory, RING_SMALL_DIRECTORY);
    ring->head = ring->tail = (number + 1) * TPOOL__SEGMENT_SLOTS;
    open_spare(ring);
}

void tpool__ring_pin(struct ring *ring, struct segment **pin)
{
    struct segment *segment = *directory_entry(ring, segment_number(ring->head));
    if (*pin == segment)
        return;
    tpool__ring_unpin(pin);
    segment->holders++;
    *pin = segment;
}

void tpool__ring_unpin(struct segment **pin)
{
    if (*pin && --(*pin)->holders == 0)
        tpool__dealloc(*pin);
    *pin = NULL;
}
