#ifndef TPOOL_CONFIG_H
#define TPOOL_CONFIG_H

#include "tpool.h"

/* Copies a program's configuration, which may be NULL. False if it sets an unknown field. */
bool tpool__config_import(tpool_config *to, const tpool_config *from, size_t config_size,
                          size_t factory_size);
/* NULL, or what is wrong. */
const char *tpool__config_check(const tpool_config *config);
void tpool__config_export(tpool_config *to, size_t config_size, size_t factory_size,
                          const tpool_config *from);
void tpool__config_fill_defaults(tpool_config *config);
/* Whether every field that is fixed for a pool's life is zero in wanted, or as in current. */
bool tpool__config_keeps_fixed(const tpool_config *current, const tpool_config *wanted);
void tpool__config_copy_live(tpool_config *to, const tpool_config *from);

static inline bool is_reject_policy(tpool_reject policy)
{
    return (unsigned)policy <= TPOOL_REJECT_BLOCK;
}

#endif
