#include "support/selection.h"

#include "common/options.h"
#include "support/measure.h"

#include <errno.h>
#include <regex.h>
#include <string.h>

bool matches(const char *pattern, const char *name)
{
    if (!pattern)
        return true;
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        options_fail("'%s' is not a regular expression", pattern);
    bool found = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

FILE *csv_open(const char *path)
{
    FILE *csv = path ? fopen(path, "we") : NULL;
    REQUIRE(csv || !path, "cannot write %s: %s", path, strerror(errno));
    return csv;
}

void csv_close(FILE *csv)
{
    REQUIRE(!csv || (!ferror(csv) && fclose(csv) == 0), "the CSV file is incomplete");
}
