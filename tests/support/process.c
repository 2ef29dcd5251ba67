#include "process.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gate.h"

static long number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    ASSERT_THAT(found != NULL);
    return strtol(found + strlen(label), NULL, 10);
}

/* Adds nothing for a thread that has just ended. */
static void add_thread(thread_census *census, long thread_id, const char *prefix)
{
    char path[64], status[8192];
    snprintf(path, sizeof path, "/proc/self/task/%ld/status", thread_id);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    size_t length = fread(status, 1, sizeof status - 1, file);
    fclose(file);
    status[length] = '\0';
    if (length == 0 || strncmp(status + strlen("Name:\t"), prefix, strlen(prefix)) != 0)
        return;

    census->count++;
    census->asleep += strstr(status, "State:\tS") != NULL;
    census->switches += number_after(status, "\nvoluntary_ctxt_switches:") +
                        number_after(status, "\nnonvoluntary_ctxt_switches:");
}

long own_thread_id(void)
{
    return syscall(SYS_gettid);
}

bool stays_asleep(long thread_id)
{
    thread_census before = {0}, after = {0};
    add_thread(&before, thread_id, "");
    nap(3000000);
    add_thread(&after, thread_id, "");
    return before.asleep && after.asleep && before.switches == after.switches;
}

thread_census threads_named(const char *prefix)
{
    thread_census census = {0};
    DIR *threads = opendir("/proc/self/task");
    ASSERT_THAT(threads != NULL);
    for (struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            add_thread(&census, strtol(entry->d_name, NULL, 10), prefix);
    closedir(threads);
    return census;
}

pid_t start_child(void (*body)(void *arg), void *arg)
{
    pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
        /* A child that hangs must not outlive the test. */
        alarm((unsigned)(PATIENCE / 1000000000));
        body(arg);
        _exit(0);
    }
    return child;
}

void finish_child(pid_t child)
{
    int status;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status))
        FAIL_TEST("the child died: %s", strsignal(WTERMSIG(status)));
    ASSERT_EQ(WEXITSTATUS(status), 0);
}
