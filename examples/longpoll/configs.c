#include "longpoll/configs.h"

#include "service/json.h"
#include "service/must.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <time.h>

static struct version digest(const char *text)
{
    struct version version = {0};
    unsigned char sum[MD5_LENGTH / 2];
    size_t size = sizeof version.md5;
    if (gnutls_hash_fast(GNUTLS_DIG_MD5, text, strlen(text), sum) != 0 ||
        gnutls_hex_encode(&(gnutls_datum_t){sum, sizeof sum}, version.md5, &size) != 0)
        log_fatal("GnuTLS does not provide MD5");
    return version;
}

static long long epoch_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void config_init(struct config *config)
{
    /* Not the digest of "[]": publishing that after a restart must reach the clients. */
    *config = (struct config){digest(""), must_have(strdup("[]"))};
}

bool config_publish(struct config *config, const json_t *data)
{
    char *canonical = document_format(data, JSON_SORT_KEYS);
    struct version version = digest(canonical);
    free(canonical);
    if (strcmp(version.md5, config->version.md5) == 0)
        return false;

    /* The time must rise even within one millisecond, or if the clock is set back. */
    version.modified = epoch_milliseconds();
    if (version.modified <= config->version.modified)
        version.modified = config->version.modified + 1;
    config_free(config);
    *config = (struct config){version, document_format(data, 0)};
    return true;
}

void config_free(struct config *config)
{
    free(config->data);
}
