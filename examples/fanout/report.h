/* The batch step: what is done with a round's answers. */
#ifndef FANOUT_REPORT_H
#define FANOUT_REPORT_H

#include "round.h"

/* Writes a line for each URL to standard output. Returns false, with errno set, if that fails. */
bool report_answers(const struct batch *batch, bool with_bodies);

/* Logs the counts, and says whether every URL ended 2xx. */
bool report_summary(const struct batch *batch, uint64_t round_number);

#endif
