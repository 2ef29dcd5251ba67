/* The services are optional. */
#include "service_support.h"

SUITE(service_build);

Test(service_build, one_line_names_what_was_skipped)
{
    NEED_PROGRAM("make");
    unsetenv("MAKEFLAGS");
    struct process *make =
        RUN("make", "--no-print-directory", "-C", SOURCE_DIR, "PKG_CONFIG=false", "services");
    ASSERT_EXIT(make, 0);
    cr_assert_str_eq(make->out.text,
                     "Skipped longpoll-server longpoll-client relay: pkg-config did "
                     "not find libmicrohttpd libcurl jansson sqlite3 gnutls.\n");
}
