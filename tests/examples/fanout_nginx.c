/* Against a real server. */
#include "fanout_harness.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/net.h"

static char folder[] = "/tmp/fanout-nginx-XXXXXX";
static struct process *nginx;

static void remove_folder(void)
{
    if (nginx)
        ASSERT_EXIT(RUN("rm", "-r", folder), 0);
}

SUITE(fanout_nginx, .fini = remove_folder);

/* ssi makes the length unknown, so nginx sends chunks or, where it may not, closes. */
#define CONFIGURATION                                                                              \
    "daemon off; master_process off; pid pid; error_log stderr;\n"                                 \
    "events {}\n"                                                                                  \
    "http {\n"                                                                                     \
    "  access_log off; root .; ssi_types *;\n"                                                     \
    "  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"                         \
    "  uwsgi_temp_path t; scgi_temp_path t;\n"                                                     \
    "  server {\n"                                                                                 \
    "    listen " LOOPBACK ":%u;\n"                                                                \
    "    location / { return 200 $uri; }\n"                                                        \
    "    location /file { }\n"                                                                     \
    "    location /chunked { ssi on; try_files /file =404; }\n"                                    \
    "    location /closed { ssi on; chunked_transfer_encoding off; try_files /file =404; }\n"      \
    "    location /empty { return 204; }\n"                                                        \
    "    location /missing { return 404 gone; }\n"                                                 \
    "    location /busy { add_header Retry-After 0 always; return 503 later; }\n"                  \
    "    location /drop { return 444; }\n"                                                         \
    "  }\n"                                                                                        \
    "}\n"

static FILE *create(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    return file;
}

static bool nginx_answers(void)
{
    if (!process_running(nginx))
        cr_assert_fail("nginx ended: %s", nginx->err.text);
    int fd = net_connect(LOOPBACK, scripted.port, net_within(PATIENCE));
    return fd >= 0 && close(fd) == 0;
}

static void start_nginx(void)
{
    NEED_PROGRAM("nginx");
    cr_assert_not_null(mkdtemp(folder));
    scripted.port = loopback_reserve_port();
    FILE *file = create("nginx.conf");
    fprintf(file, CONFIGURATION, scripted.port);
    fclose(file);
    file = create("file");
    for (int i = 0; i < 100000; i++)
        fprintf(file, "%09d\n", i);
    fclose(file);
    nginx = START("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr");
    EVENTUALLY(nginx_answers());
}

Test(fanout_nginx, every_framing_and_status_is_understood)
{
    start_nginx();
    fanout_expect(FANOUT("@/file\n@/chunked\n@/closed\n@/empty\n@/missing\n@/busy\n@/drop", NULL),
                  1,
                  "@/file\t200\t1\t*\t1000000\n"
                  "@/chunked\t200\t1\t*\t1000000\n"
                  "@/closed\t200\t1\t*\t1000000\n"
                  "@/empty\t204\t1\t*\t0\n"
                  "@/missing\t404\t1\t*\t4\n"
                  "@/busy\t503\t2\t*\t5\n"
                  "@/drop\tClosed without a response\t2\t*\t0\n");
    fanout_expect(FANOUT("@/caf\xc3\xa9", "--bodies"), 0,
                  "@/caf\xc3\xa9\t200\t1\t*\t6\t/caf\xc3\xa9\n");

    struct process *fanout = FANOUT(numbered_urls(2000), NULL);
    ASSERT_EXIT(fanout, 0);
    cr_assert_eq(count_occurrences(fanout->out.text, "\t200\t1\t"), 2000);
    cr_assert_eq(process_stop(nginx, SIGTERM), 0);
}
