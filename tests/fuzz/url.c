#include "fuzz.h"

#include <string.h>

#include "fanout/url.h"

SUITE(url_fuzz);

static size_t accepted, refused;

static bool is_one_ascii_word(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static void check_url(rng *random)
{
    static const char *const hosts[] = {"example.test", "127.0.0.1:8080", "[::1]", "[::1]:65535"};
    static const char *const paths[] = {"", "/", "?q", "/a/b?c=d#e", "/\xc3\xa9\xf0\x9f\x98\x80"};
    static const char *const tokens[] = {"\r\n", " ", "\t", ":", "/",    "#",   "@",
                                         "[",    "]", "%",  "0", "\xc3", "\xf0"};
    struct bytes rest = {0}, text = {0};
    bytes_add_text(&rest, PICK(random, hosts));
    bytes_add_text(&rest, PICK(random, paths));
    mutate(random, &rest, tokens, sizeof tokens / sizeof *tokens);
    bytes_add_text(&text, "http://");
    bytes_add(&text, rest.data, rest.size);

    struct url url;
    if (url_parse(text.data, &url)) {
        refused++;
        return;
    }
    accepted++;
    REQUIRE(strcmp(url.text, text.data) == 0 && !strpbrk(url.text, "\t\r\n"));
    REQUIRE(url.target[0] == '/' && is_one_ascii_word(url.target) && !strchr(url.target, '#'));
    REQUIRE(url.host[0] && strstr(url.authority, url.host) && is_one_ascii_word(url.authority));
    REQUIRE(url.port >= 1 && url.port <= 65535);
    url_free(&url);
}

Test(url_fuzz, an_accepted_url_cannot_break_the_request_or_the_output)
{
    fuzz(check_url);
    if (accepted + refused >= 1000)
        cr_assert(accepted > 0 && refused > 0, "%zu accepted, %zu refused", accepted, refused);
}
